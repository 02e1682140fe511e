"""Markdown within one line: emphasis, code and links. HTML is off, so `List<T>` stays as it is."""

import re
from functools import cache

from rich.segment import Segment
from rich.style import Style
lazy from markdown_it import MarkdownIt

from chatapp.safetext import visible
from chatapp.ui.text.rows import Row
from chatapp.ui.themes import Theme

_MARKUP = re.compile(r"[*_`\[~\\]")
_STYLES = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True), "a": Style(underline=True)}


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("zero").enable(["emphasis", "backticks", "strikethrough", "link", "escape"])


def inline_row(line: str, theme: Theme) -> Row:
    if not _MARKUP.search(line):
        return [Segment(line)]
    row = []
    styles = [Style.null()]
    address = ""
    for token in _parser().parseInline(line)[0].children or ():
        if token.nesting == 1:
            styles.append(styles[-1] + _STYLES[token.tag])
            address = str(token.attrs.get("href", address))
        elif token.nesting == -1:
            styles.pop()
            if token.tag == "a":
                row.append(Segment(f" ({visible(address)})", theme.palette.muted))
        elif token.type == "code_inline":
            row.append(Segment(token.content, styles[-1] + theme.raised + Style(color=theme.user)))
        else:
            row.append(Segment(token.content, styles[-1]))
    return row

"""A chat as Markdown that runs nothing and fetches nothing, wherever it is shown."""

import json
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from chatapp.chat.openai import other_keys
from chatapp.chat.parts import Thinking
from chatapp.chat.tree import RAW, Chat, Message
from chatapp.safetext import fenced, one_line

_LONGEST_PARSED = 100_000  # parsing can take seconds for this many brackets
_DEEPEST = 15  # the parser does not look into what is nested much deeper


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True  # other viewers would make a link of `javascript:`, so we must see it as one


# A table's bar ends a code span, so viewers with and without tables disagree about what is code.
_PARSERS = _Parser("commonmark"), _Parser("commonmark").enable("table")


def markdown(chat: Chat, messages: list[Message]) -> Iterator[str]:
    title = re.sub(r"[\\`*_\[\]<>&#~]", r"\\\g<0>", one_line(chat.title)) or "Untitled"
    yield f"# {title}\n"
    yield from (f"\n{block}\n" for message in messages for block in _section(message) if block)


def _section(message: Message) -> Iterator[str]:
    yield f"## {message.role.capitalize()}"
    for part in message.parts:
        if isinstance(part, Thinking) and part.opener and part.text:
            yield from ("*Thinking*", fenced(part.text))
    yield message.answer if message.role != RAW and _is_inert(message.answer) else fenced(message.answer)
    if others := other_keys(message):
        yield fenced(json.dumps(others, ensure_ascii=False, indent=2), "json")


def _is_inert(text: str) -> bool:
    """Whether the text has no HTML, image or strange link, and cannot reach into the other messages."""
    if not re.search(r"[<\[]|```|~~~", text):
        return True
    if len(text) > _LONGEST_PARSED:
        return False
    for parser in _PARSERS:
        definitions: dict[str, object] = {}
        blocks = parser.parse(f"{text}\n\n# next", definitions)
        tokens = (token for block in blocks for token in (block, *(block.children or ())))
        if definitions or blocks[-1].type != "heading_close" or any(map(_is_active, tokens)):
            return False
    return True


def _is_active(token: Token) -> bool:
    if token.type == "link_open":
        return not str(token.attrs["href"]).startswith(("https://", "http://", "mailto:", "#"))
    return token.type in ("html_block", "html_inline", "image") or token.level > _DEEPEST

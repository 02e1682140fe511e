"""A chat as Markdown that runs nothing and fetches nothing, wherever it is shown."""

import json
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from chatapp.chat.tree import RAW, Chat, Message
from chatapp.prompts.thinking import split_thinking
from chatapp.safetext import fenced, one_line

_LONGEST_PARSED = 100_000  # parsing can take seconds for this many brackets
_DEEPEST = 15  # the parser does not look into what is nested much deeper


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True  # other viewers would make a link of `javascript:`, so we must see it as one


# A table's bar ends a code span, so viewers with and without tables disagree about what is code.
_PARSERS = _Parser("commonmark"), _Parser("commonmark").enable("table")


def markdown(chat: Chat, messages: list[Message]) -> str:
    title = re.sub(r"[\\`*_\[\]<>&#~]", r"\\\g<0>", one_line(chat.title)) or "Untitled"
    return "\n\n".join([f"# {title}", *(part for message in messages for part in _section(message) if part)]) + "\n"


def _section(message: Message) -> Iterator[str]:
    yield f"## {message.role.capitalize()}"
    text = message.content
    if message.role == "assistant":
        thinking = split_thinking(text)
        if thinking.thought:
            yield from ("*Thinking*", fenced(thinking.thought))
        text = thinking.answer
    yield text if message.role != RAW and _is_inert(text) else fenced(text)
    if message.extra:
        yield fenced(json.dumps(message.extra, ensure_ascii=False, indent=2), "json")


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

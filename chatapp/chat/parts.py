"""What a message is made of. The store, the JSON export and the worker's protocol all use these types."""

from typing import Any

from msgspec import Struct

from chatapp.prompts.thinking import OPENER, split_thinking


class _Part(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="type"):
    pass


class Text(_Part, frozen=True, tag="text"):
    text: str


class Thinking(_Part, frozen=True, tag="thinking"):
    """A model's reasoning. `opener + text + closer` is exactly what it wrote, such as `<think>\\nHm.\\n</think>\\n`.

    Reasoning that came apart from the text, as OpenAI's `reasoning_content` does, has no opener.
    """

    text: str
    opener: str = ""
    closer: str = ""


class ToolCall(_Part, frozen=True, tag="tool_call"):
    name: str
    arguments: str | dict[str, Any]
    id: str | None = None


class ToolResult(_Part, frozen=True, tag="tool_result"):
    text: str
    call_id: str | None = None
    name: str | None = None


class OtherKey(_Part, frozen=True, tag="other"):
    """A key of an OpenAI message that has no part of its own. It is kept, since a chat template may read it."""

    name: str
    value: Any


type Part = Text | Thinking | ToolCall | ToolResult | OtherKey


def written(part: Part) -> str:
    """The characters that this part adds to its message's text."""
    match part:
        case Text() | ToolResult():
            return part.text
        case Thinking() if part.opener:
            return part.opener + part.text + part.closer
    return ""


def text_parts(role: str, text: str) -> tuple[Part, ...]:
    """Parts whose `written` characters, joined, are exactly `text`. Only an assistant's text can hold thinking."""
    split = split_thinking(text) if role == "assistant" else None
    if split is None or split.thought is None:
        return (Text(text),) if text else ()
    inside = text.index(OPENER) + len(OPENER)
    start = text.index(split.thought, inside)
    closer = text[start + len(split.thought) : len(text) - len(split.answer)]
    thinking = Thinking(split.thought, text[:start], closer)
    return (thinking, Text(split.answer)) if split.answer else (thinking,)

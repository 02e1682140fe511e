"""What `ask` and `prompt` are given to answer. Both read it here, so that `prompt` shows what `ask` sends."""

from dataclasses import dataclass
from typing import Any

from chatapp.cli.options import Options, piped_text
from chatapp.errors import UsageError
from chatapp.prompts import check_messages, check_tools
from chatapp.prompts.messages import OpenAIMessage, Tool


@dataclass(frozen=True)
class Question:
    settings: dict[str, Any]  # the chat's own: a system message that opens --messages is its system text
    earlier: list[OpenAIMessage]
    tools: list[Tool]
    text: str  # empty where --messages holds everything


def read_question(given: Options) -> Question:
    earlier = [] if given["messages"] is None else check_messages(given["messages"], "--messages")
    tools = [] if given["tools"] is None else check_tools(given["tools"], "--tools")
    text = _message_text(given)
    if not text and not earlier:
        raise UsageError("There is no message: give it as TEXT, pipe it in, or use --messages.")
    if len(earlier) + bool(text) > 1 and earlier[0]["role"] == "system":
        return Question({"system": earlier[0]["content"]}, earlier[1:], tools, text)
    return Question({}, earlier, tools, text)


def _message_text(given: Options) -> str:
    """Piped input, then TEXT. White space alone is no message."""
    piped = "" if given["batch"] else piped_text("utf-8-sig")
    typed = given["text"] or ""
    text = "\n\n".join((piped.rstrip("\r\n"), typed)) if piped.strip() and typed else typed or piped
    return text if text.strip() else ""

"""What `ask` and `prompt` are given to answer. Both read it here, so that `prompt` shows what `ask` sends."""

from chatapp import limits
from chatapp.chat.openai import from_openai
from chatapp.chat.tree import Chat, Message
from chatapp.cli.options import Options, piped_text
from chatapp.errors import UsageError
from chatapp.prompts import check_messages, check_tools, tools_beside
from chatapp.session.turn import Turn


def asked_turn(chat: Chat, given: Options) -> Turn:
    """Add the messages of --messages to the chat, and give the turn that follows them."""
    earlier = [] if given["messages"] is None else check_messages(given["messages"], "--messages")
    tools = tools_beside(given["messages"], "--messages")
    if tools and given["tools"] is not None:
        raise UsageError("--messages has tools of its own, so --tools would replace them: give them in one place.")
    text = _message_text(given)
    limits.check_message(text)
    if not text and not earlier:
        raise UsageError("There is no message: give it as TEXT, pipe it in, or use --messages.")
    if len(earlier) + bool(text) > 1 and earlier[0]["role"] == "system":
        chat.settings["system"] = from_openai(earlier.pop(0)).content
    for message in earlier:
        chat.append(from_openai(message))
    question = Message.of("user", text, chat.leaf) if text else None
    tools = tools if given["tools"] is None else check_tools(given["tools"], "--tools")
    return Turn(chat.leaf, question, given["prefill"] or "", tools=tools)


def _message_text(given: Options) -> str:
    """The piped input followed by TEXT. White space alone counts as no message."""
    piped = "" if given["batch"] else piped_text("utf-8-sig")
    typed = given["text"] or ""
    text = "\n\n".join((piped.rstrip("\r\n"), typed)) if piped.strip() and typed else typed or piped
    return text if text.strip() else ""

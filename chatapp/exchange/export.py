"""A chat as Markdown, JSON or HTML. It needs no store, so a chat can be exported when it cannot be saved."""

from typing import Any, Literal

from chatapp.chat.tree import Chat, Message
from chatapp.safetext import well_formed
from chatapp.store.records import dump, to_json
from chatapp.tokens import label
lazy from chatapp.exchange.markdown import markdown
lazy from chatapp.exchange.page import page

type Kind = Literal["md", "json", "html"]
FORMAT, VERSION = "chatapp", 1
# They name this machine's files and resources, which a chat from elsewhere must not steer.
_LOCAL_SETTINGS = ("template", "threads", "gpu_layers", "cache_mb")


def export_chat(chat: Chat, kind: Kind) -> str:
    """JSON has every branch; Markdown and HTML have the current one."""
    if kind == "md":
        return well_formed(markdown(chat, transcript(chat)))
    if kind == "html":
        return page(chat, transcript(chat))
    return _json(chat)


def transcript(chat: Chat) -> list[Message]:
    """The current branch, after the system text if there is one."""
    system = chat.settings.get("system")
    return [Message("system", system), *chat.branch()] if system else chat.branch()


def portable(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _LOCAL_SETTINGS}


def _json(chat: Chat) -> str:
    fields = {name: getattr(chat, name) for name in ("id", "title", "created", "raw", "draft", "reply_start", "leaf")}
    head = dump({"format": FORMAT, "version": VERSION, **fields, "settings": portable(chat.settings)})
    # One message a line, so that only one message's tokens are JSON values at a time.
    messages = ",\n".join(dump(_message(message)) for message in chat.messages.values())
    return f'{head.removesuffix("}")},"messages":[\n{messages}\n]}}\n'


def _message(message: Message) -> dict[str, Any]:
    fields = {name: getattr(message, name) for name in ("id", "parent", "role", "content", "created")}
    if message.extra:
        fields["extra"] = message.extra
    if message.reply:
        fields["reply"] = to_json(message.reply, label) | {"settings": portable(message.reply.settings)}
    return fields

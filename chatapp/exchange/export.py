"""A chat as Markdown, JSON or HTML. It needs no store, so a chat can be exported when it cannot be saved."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict, replace

from chatapp.chat.openai import from_openai
from chatapp.chat.tree import Chat, Message
from chatapp.exchange.replies import as_json, token_json
from chatapp.safetext import well_formed
from chatapp.store.packing import streamed
from chatapp.store.values import dump
lazy from chatapp.exchange.markdown import markdown
lazy from chatapp.exchange.page import page

FORMAT, VERSION = "chatapp", 2
TOKEN_LISTS = ("typed", "tokens")
# They name this machine's files and resources, which a chat from elsewhere must not steer.
_LOCAL_SETTINGS = ("template", "threads", "gpu_layers", "cache_mb")


def export_chat(chat: Chat, kind: str) -> Iterator[str]:
    """The file's text, piece by piece. JSON has every branch; Markdown and HTML have the current one."""
    if kind == "json":
        return _json(chat)
    return map(well_formed, (markdown if kind == "md" else page)(chat, transcript(chat)))


def transcript(chat: Chat) -> list[Message]:
    """The current branch, after the system text if there is one."""
    system = chat.settings.get("system")
    return [Message.of("system", system), *chat.branch()] if system else chat.branch()


def portable(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _LOCAL_SETTINGS}


def _json(chat: Chat) -> Iterator[str]:
    fields = {name: getattr(chat, name) for name in ("id", "title", "created", "raw", "leaf")}
    fields |= {"draft": chat.draft.text, "reply_start": chat.draft.reply_start, "edits": chat.draft.edits}
    yield _opened({"format": FORMAT, "version": VERSION, **fields, "settings": portable(chat.settings)})
    yield ',"messages":['
    for number, message in enumerate(chat.messages.values()):
        fields = {name: getattr(message, name) for name in ("id", "parent", "role", "content", "created")}
        are_implied = message.parts == from_openai({"role": message.role, "content": message.content}).parts
        yield f"{',' if number else ''}\n{_opened(fields if are_implied else fields | {'parts': message.parts})}"
        if reply := message.reply:
            fields = asdict(replace(reply, settings=portable(reply.settings)))
            yield ',"reply":' + _opened({name: as_json(fields[name]) for name in fields if name not in TOKEN_LISTS})
            for name in TOKEN_LISTS:
                yield f',"{name}":['
                yield from ("," * bool(i) + dump(token_json(token)) for i, token in enumerate(streamed(fields[name])))
                yield "]"
        yield "}}" if reply else "}"
    yield "\n]}\n"


def _opened(fields: dict[str, Any]) -> str:
    """A JSON object without its closing brace, so that more keys can follow."""
    return dump(fields)[:-1]

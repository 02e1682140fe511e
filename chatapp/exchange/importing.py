"""Reads chats from our own JSON export, or from lists of messages in the OpenAI shape. Nothing is trusted."""

import re
from pathlib import Path
from typing import Any, get_args

from chatapp import limits
from chatapp.chat.reply import Finish, GivenPrompt, Reply, Seconds, Usage
from chatapp.chat.settings import Settings, parse_settings, setting_name
from chatapp.chat.tree import RAW, Chat, Message, title_from
from chatapp.errors import ChatappError
from chatapp.exchange.export import FORMAT, VERSION, portable
from chatapp.inputs import key_name, parse_json, read_text
from chatapp.prompts.messages import ROLES, check_messages
from chatapp.store.packing import PackedTokens, frames
from chatapp.store.records import read_amount, read_count, read_healing, read_tokens
from chatapp.store.shapes import ShapeError, listed, mapping, number, one_of, optional, record, switch, text, whole


def read_chats(path: Path) -> list[Chat]:
    """The file holds one chat, or a list of chats."""
    source = read_text(path, limits.IMPORT_BYTES)
    if sum(map(source.count, ",[{")) > limits.IMPORT_VALUES:
        raise _too_many(path, limits.IMPORT_VALUES, "JSON values")
    value = parse_json(source, str(path))
    several = isinstance(value, list) and bool(value) and _messages(value[0]) is not None
    items = value if several else [value]
    if sum(len(_messages(item) or [item]) for item in items) > limits.IMPORT_MESSAGES:
        raise _too_many(path, limits.IMPORT_MESSAGES, "messages")
    return [_chat(item, f"{path}, chat {i}" if several else str(path)) for i, item in enumerate(items, 1)]


def _too_many(path: Path, limit: int, things: str) -> ChatappError:
    return ChatappError(f"{path} has more than the limit of {limit:,} {things}: import it in parts.")


def _get(value: Any, name: str) -> Any:
    pairs = value.items() if isinstance(value, dict) else ()
    return next((item for key, item in pairs if key_name(key) == name), None)


def _messages(value: Any) -> list[Any] | None:
    messages = _get(value, "messages") if isinstance(value, dict) else value
    return messages if isinstance(messages, list) else None


def _chat(value: Any, name: str) -> Chat:
    try:
        # Read as OpenAI messages, an export of ours would silently become one branch.
        if str(_get(value, "format")).strip().lower() != FORMAT and _get(value, "leaf") is None:
            return _openai_chat(value, name)
        if type(version := _get(value, "version")) is int and version > VERSION:
            raise ChatappError(f"{name} is from a newer chatapp: upgrade to import it.")
        chat: Chat = _read_chat(value)
    except ShapeError as error:
        raise ChatappError(f"{name}: {error}.") from None
    return chat


def _openai_chat(value: Any, name: str) -> Chat:
    messages = check_messages(value, name)
    if not messages:
        raise ChatappError(f"{name} has no messages.")
    chat = Chat()
    if messages[0]["role"] == "system":
        chat.settings["system"] = text(messages.pop(0)["content"])
    for message in messages:
        chat.add(Message(message.pop("role"), text(message.pop("content")), chat.leaf, extra=message))
    texts = [_get(value, "title"), *(each.content for each in sorted(chat.branch(), key=lambda m: m.role != "user"))]
    chat.title = title_from(next((each for each in texts if isinstance(each, str) and each.strip()), ""))
    return chat


def _bounded_text(value: Any) -> str:
    if len(checked := text(value)) > limits.MESSAGE_CHARACTERS:
        raise ShapeError(f"is longer than the limit of {limits.MESSAGE_CHARACTERS:,} characters")
    return checked


def _chat_id(value: Any) -> str:
    # The id names the folder of the chat's KV snapshots.
    if not re.fullmatch("[0-9a-f]{12}", chat_id := text(value).lower()):
        raise ShapeError("must be 12 hexadecimal digits")
    return chat_id


def _settings(value: Any) -> dict[str, Any]:
    defaults = Settings()
    try:
        names = {key: setting_name(key) for key in mapping(value)}
        unset = {key for key, name in names.items() if value[key] is None and getattr(defaults, name) is None}
        parsed = parse_settings({key: item for key, item in value.items() if key not in unset})
    except ChatappError as error:
        raise ShapeError(f"has a wrong setting. {str(error).removesuffix('.')}") from None
    return portable({name: parsed.get(name) for name in names.values()})


def _span(value: Any) -> tuple[int, int]:
    span = listed(read_count)(value)
    if len(span) != 2 or span[0] > span[1]:
        raise ShapeError("must be a start and an end")
    return span[0], span[1]


def _packed_tokens(value: Any) -> PackedTokens:
    tokens = read_tokens(value)
    return PackedTokens(frames(tokens), len(tokens))


def _build_message(role: str, content: str, **fields: Any) -> Message:
    message = Message(role, content, **fields)
    if message.reply and role not in ("assistant", RAW):
        raise ShapeError(f"cannot be part of a {role} message", ".reply")
    if message.reply and not content.startswith(message.reply.start):
        raise ShapeError("must be how the content begins", ".reply.start")
    if any(key_name(key) in ("role", "content") for key in message.extra):
        raise ShapeError("cannot hold a role or content", ".extra")
    try:
        check_messages([message.extra | {"role": "assistant", "content": ""}], "")
    except ChatappError:
        raise ShapeError("must be the other keys of an OpenAI message", ".extra") from None
    return message


def _build_chat(format: str, version: int, messages: tuple[Message, ...], **fields: Any) -> Chat:
    chat = Chat(**fields)
    for i, message in enumerate(messages):
        if message.id in chat.messages:
            raise ShapeError("is that of an earlier message", f"messages[{i}].id")
        if message.parent is not None and message.parent not in chat.messages:
            raise ShapeError("must be the id of an earlier message", f"messages[{i}].parent")
        chat.add(message)
    chat.leaf = fields.get("leaf", chat.leaf)
    if chat.leaf is not None and chat.leaf not in chat.messages:
        raise ShapeError("must be the id of a message", "leaf")
    return chat


_time = number(0, 3e10)  # as far as every system's calendar goes
_read_reply = record(
    Reply,
    model=_bounded_text,
    vocabulary=_bounded_text,
    settings=_settings,
    seed=read_count,
    start=text,
    typed=read_tokens,
    tokens=_packed_tokens,
    healing=optional(read_healing),
    prompt=record(GivenPrompt, text=text, controls=listed(_span), cached=read_count, shared=read_count),
    usage=record(Usage, prompt=read_count, cached=read_count, generated=read_count, dropped_turns=read_count),
    seconds=record(Seconds, first_token=optional(read_amount), total=read_amount),
    finish=optional(one_of(*get_args(Finish.__value__))),
    error=optional(_bounded_text),
)
_read_message = record(
    _build_message,
    ("id", "parent", "role", "content"),
    id=read_count,
    parent=optional(read_count),
    role=one_of(*ROLES, RAW),
    content=_bounded_text,
    created=_time,
    extra=mapping,
    reply=optional(_read_reply),
)
_read_chat = record(
    _build_chat,
    ("format", "version", "messages"),
    format=text,
    version=whole(1, VERSION),
    id=_chat_id,
    title=_bounded_text,
    created=_time,
    raw=switch,
    draft=_bounded_text,
    reply_start=_bounded_text,
    leaf=optional(read_count),
    settings=_settings,
    messages=listed(_read_message),
)

"""Reads chats from our own JSON export, or from lists of messages in the OpenAI shape."""

import io
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from chatapp import limits
from chatapp.chat.openai import from_openai
from chatapp.chat.tree import Chat, title_from
from chatapp.errors import ChatappError
from chatapp.exchange.export import FORMAT, VERSION
from chatapp.exchange.json_stream import JsonStream
from chatapp.exchange.own_format import ShapeError, exported_chat, read_message
from chatapp.inputs import key_name, opened
from chatapp.prompts.messages import check_messages


def read_chats(path: Path) -> list[Chat]:
    """The file holds one chat, or a list of chats."""
    with opened(path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
        stream = JsonStream(text, str(path))
        value = _read(stream, str(path), count(), is_top=True)
        if stream.peek():
            raise stream.invalid("Extra data")
    if isinstance(value, list) and value and isinstance(_get(value[0], "messages", value[0]), list):
        return [_chat(item, f"{path}, chat {number}") for number, item in enumerate(value, 1)]
    return [_chat(value, str(path))]


def _read(stream: JsonStream, name: str, counter: Iterator[int], is_top: bool = False) -> Any:
    """Read a chat or a list as JSON values, but pack the tokens of our own export as they arrive."""

    def indexes() -> Iterator[int]:
        for index in stream.entries():
            if next(counter) == limits.IMPORT_MESSAGES:
                raise ChatappError(f"{name} passes the limit of {limits.IMPORT_MESSAGES:,} messages in a file.")
            yield index

    if stream.peek() == "[":
        return [_read(stream, f"{name}, chat {i + 1}", counter) if is_top else stream.value() for i in indexes()]
    if stream.peek() != "{":
        return stream.value()
    fields: dict[str, Any] = {}
    for key in stream.entries():
        if key_name(key) != "messages" or stream.peek() != "[" or not _is_ours(fields, name):
            fields[key] = _read(stream, name, counter) if stream.peek() == "[" else stream.value()
            continue
        try:
            fields[key] = [read_message(stream, f"messages[{index}]") for index in indexes()]
        except ShapeError as error:
            raise ChatappError(f"{name}: {error}.") from None
    return fields


def _get(value: Any, name: str, default: Any = None) -> Any:
    pairs = value.items() if isinstance(value, dict) else ()
    return next((item for key, item in pairs if key_name(key) == name), default)


def _is_ours(value: Any, name: str) -> bool:
    # `leaf` counts too, because an export that was read as OpenAI messages would silently become one branch.
    is_ours = str(_get(value, "format")).strip().lower() == FORMAT or _get(value, "leaf") is not None
    if is_ours and type(version := _get(value, "version")) is int and version > VERSION:
        raise ChatappError(f"{name} is from a newer chatapp: upgrade to import it.")
    return is_ours


def _chat(value: Any, name: str) -> Chat:
    if _is_ours(value, name):
        try:
            return exported_chat(value)
        except ShapeError as error:
            raise ChatappError(f"{name}: {error}.") from None
    if not (messages := [from_openai(message) for message in check_messages(value, name)]):
        raise ChatappError(f"{name} has no messages.")
    chat = Chat(settings={"system": messages.pop(0).content} if messages[0].role == "system" else {})
    for message in messages:
        chat.append(message)
    texts = [_get(value, "title"), *(each.content for each in sorted(messages, key=lambda m: m.role != "user"))]
    chat.title = title_from(next((each for each in texts if isinstance(each, str) and each.strip()), ""))
    return chat

"""Checks a chat from our own JSON export, of version 1 or 2. Nothing in it is trusted."""

import time
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from chatapp.chat.openai import from_openai, other_keys
from chatapp.chat.parts import Part
from chatapp.chat.reply import Reply, Token
from chatapp.chat.settings import Settings, parse_settings, setting_name
from chatapp.chat.tree import RAW, Chat, Draft, Message
from chatapp.errors import ChatappError
from chatapp.exchange.export import TOKEN_LISTS, portable
from chatapp.exchange.json_stream import JsonStream
from chatapp.exchange.replies import LOWEST_LOGPROB
from chatapp.inputs import key_name
from chatapp.prompts.messages import ROLES, check_messages
from chatapp.safetext import one_line, well_formed
from chatapp.store.listing import Time
from chatapp.store.packing import PackedTokens


class ShapeError(Exception):
    """Its message starts with the key that is wrong, such as `messages[2].role`."""


class _Hex(bytes):
    pass


class _Token(Struct, forbid_unknown_fields=True):
    id: Annotated[int, Meta(gt=-(2**31), lt=2**31)] | None
    hex: _Hex
    label: str = ""
    logprob: Annotated[float, Meta(ge=LOWEST_LOGPROB, le=0)] | None = None
    top: tuple[_Token, ...] = ()

    def token(self) -> Token:
        return Token(self.id, bytes(self.hex), self.logprob, tuple(map(_Token.token, self.top)) if self.top else ())


class _Message(Struct, forbid_unknown_fields=True):
    id: int
    parent: int | None
    role: str
    content: str
    created: Time = msgspec.field(default_factory=time.time)
    parts: tuple[Part, ...] | None = None
    extra: dict[str, Any] | None = None  # version 1 had the other OpenAI keys here, and no parts
    reply: Reply | None = None


class _Chat(Struct, forbid_unknown_fields=True):
    format: str
    version: Literal[1, 2]
    messages: list[Any]
    # The id names the folder of the chat's KV snapshots.
    id: Annotated[str, Meta(pattern="^[0-9a-f]{12}\\Z")] = msgspec.field(default_factory=lambda: Chat().id)
    title: str = ""
    created: Time = msgspec.field(default_factory=time.time)
    raw: bool = False
    leaf: int | msgspec.UnsetType | None = msgspec.UNSET
    draft: str = ""
    reply_start: str = ""
    edits: dict[int, str] = {}
    settings: dict[str, Any] = {}


def read_message(stream: JsonStream, where: str, inner: str = "reply") -> Any:
    """A message as JSON values. Its reply's tokens are most of the file, so each is packed as soon as it is read."""
    if stream.peek() != "{":
        return stream.value()
    fields = {}
    for key in stream.entries():
        if key_name(key) == inner:
            fields[key] = read_message(stream, f"{where}.{key}", "")
        elif not inner and key_name(key) in TOKEN_LISTS and stream.peek() == "[":
            fields[key] = _packed((stream.value() for _ in stream.entries()), f"{where}.{key}")
        else:
            fields[key] = stream.value()
    return fields


def exported_chat(value: Any) -> Chat:
    own = _converted(_tidied(value, ""), _Chat, "")
    draft = Draft(own.draft, own.reply_start, own.edits)
    chat = Chat(own.title, "", own.settings, draft, own.raw, created=own.created, id=own.id)
    for index, item in enumerate(own.messages):
        message = _message(item, where := f"messages[{index}]")
        _require(message.id not in chat.messages, f"{where}.id is that of an earlier message")
        _require(message.parent is None or message.parent in chat.messages, f"{where}.parent must be an earlier id")
        chat.add(message)
    chat.leaf = chat.leaf if own.leaf is msgspec.UNSET else own.leaf
    _require(chat.leaf is None or chat.leaf in chat.messages, "leaf must be the id of a message")
    return chat


def _message(value: Any, where: str) -> Message:
    reply = value.get("reply") if isinstance(value, dict) else None
    # msgspec would unpack these to check them again.
    packed = {name: reply.pop(name) for name in TOKEN_LISTS if isinstance(reply, dict) and name in reply}
    own = _converted(value, _Message, where)
    _require(own.role in (*ROLES, RAW), f"{where}.role must be {', '.join(ROLES)} or {RAW}")
    message = Message(own.role, own.parts or (), own.parent, own.reply, own.created, own.id)
    _require(not (own.parts and own.extra), f"{where} cannot have both parts and extra")
    others = own.extra or other_keys(message)
    try:
        _require(not {"role", "content"} & set(map(key_name, others)), "")
        (checked,) = check_messages([others | {"role": "assistant", "content": ""}], "")
    except ChatappError, ShapeError:
        raise ShapeError(f"{where}.{'extra' if own.extra else 'parts'} must be as in an OpenAI message") from None
    if own.parts is None:
        message.parts = from_openai(checked | {"role": own.role, "content": own.content}).parts
    _require(message.content == own.content, f"{where}.parts must spell the content")
    if own.reply:
        _require(message.is_reply, f"{where}.reply cannot be part of a {own.role} message")
        _require(own.content.startswith(own.reply.start), f"{where}.reply.start must be how the content begins")
        message.reply = msgspec.structs.replace(own.reply, **packed)
    return message


def _tidied(value: Any, where: str, name: str = "") -> Any:
    """The value of the key `name` as msgspec reads it: with lower-case keys, and with bytes and tokens decoded."""
    match name, value:
        case ("extra" | "arguments" | "value" | "edits", _) | ("tokens" | "typed", PackedTokens()):
            return value
        case "tokens" | "typed", _:
            return _packed(_converted(value, list[Any], where), where)
        case "settings", dict():
            return _settings(value, where)
        case "backed_over" | "top" | "chosen" | "unhealed", dict():
            return _token(value, where)
        case "remainder", _:
            return bytes(_converted(value, _Hex, where))
        case "role" | "finish" | "type" | "id", str():
            return value.strip().lower() if name != "id" or where == "id" else value
        case _, dict():
            return {key: _tidied(item, f"{where}.{key}".lstrip("."), key) for key, item in _keyed(value, where).items()}
        case _, list():
            return [_tidied(item, f"{where}[{index}]", name) for index, item in enumerate(value)]
        case _, int() | float():
            _require(0 <= value <= 2**53, f"{where} must be a number from 0 to {2**53:,}")
    return well_formed(value) if isinstance(value, str) else value


def _keyed(value: dict[str, Any], where: str) -> dict[str, Any]:
    keyed = {well_formed(key_name(key)): item for key, item in value.items()}
    _require(len(keyed) == len(value), f"{where or 'it'} has a repeated key")
    return keyed


def _packed(values: Iterable[Any], where: str) -> PackedTokens:
    return PackedTokens.of(_token(value, f"{where}[{index}]") for index, value in enumerate(values))


def _token(value: Any, where: str) -> Token:
    try:
        return _converted(value, _Token, where).token()
    except ShapeError:
        # Looking at the letter case of every key would make an import much slower, so it is the second try.
        if isinstance(value, dict) and isinstance((value := _keyed(value, where)).get("top"), list):
            value["top"] = [_keyed(each, where) if isinstance(each, dict) else each for each in value["top"]]
        return _converted(value, _Token, where).token()


def _settings(value: dict[str, Any], where: str) -> dict[str, Any]:
    try:
        names = {key: setting_name(key) for key in value}
        unset = {key for key, name in names.items() if value[key] is None and getattr(Settings, name) is None}
        parsed = parse_settings({key: item for key, item in value.items() if key not in unset})
    except ChatappError as error:
        raise ShapeError(f"{where} has a wrong setting. {str(error).removesuffix('.')}") from None
    return portable({name: parsed.get(name) for name in names.values()})


def _converted[T](value: Any, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(value, kind, str_keys=True, dec_hook=lambda _, text: _Hex.fromhex(text))
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        problem, _, inside = str(error).partition(" - at `$")
        place = (where + inside.removesuffix("`")).lstrip(".")
        raise ShapeError(one_line(f"{place}: {problem}" if place else problem)[:300]) from None


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ShapeError(one_line(problem))

"""Converts messages to and from the OpenAI shape, which chat templates and other programs use."""

from collections.abc import Iterable, Iterator
from typing import Any

from chatapp.chat.parts import OtherKey, Part, Thinking, ToolCall, ToolResult, text_parts
from chatapp.chat.tree import Message
from chatapp.prompts.messages import OpenAIMessage
from chatapp.safetext import well_formed


def to_openai(message: Message) -> OpenAIMessage:
    return {"role": message.role, "content": message.content} | other_keys(message)


def other_keys(message: Message) -> dict[str, Any]:
    """The keys that the message has in the OpenAI shape, apart from `role` and `content`."""
    keys: dict[str, Any] = {}
    for part in message.parts:
        match part:
            case Thinking(opener=""):
                keys["reasoning_content"] = part.text
            case ToolCall():
                keys.setdefault("tool_calls", []).append(_call_json(part))
            case ToolResult():
                keys |= _given(tool_call_id=part.call_id, name=part.name)
            case OtherKey():
                keys[part.name] = part.value
    return keys


def from_openai(message: OpenAIMessage) -> Message:
    """`message` must have passed `check_messages`. `to_openai` gives it back with every key."""
    keys = dict(message)
    role, content = keys.pop("role"), well_formed(keys.pop("content"))
    return Message(role, tuple(_parts(role, content, keys)))


def reworded(message: Message, text: str) -> Message:
    """A new sibling of the message with another text. It keeps any tool calls and other keys."""
    sibling = from_openai(to_openai(message) | {"content": text})
    sibling.parent = message.parent
    return sibling


def _parts(role: str, content: str, keys: dict[str, Any]) -> Iterator[Part]:
    def take_text(key: str) -> str | None:
        return keys.pop(key) if isinstance(keys.get(key), str) else None

    if (reasoning := take_text("reasoning_content")) is not None:
        yield Thinking(reasoning)
    if role == "tool":
        yield ToolResult(content, take_text("tool_call_id"), take_text("name"))
    else:
        yield from text_parts(role, content)
    if calls := _typed_calls(keys.get("tool_calls") or ()):
        del keys["tool_calls"]
        yield from calls
    yield from (OtherKey(name, value) for name, value in keys.items())


def _typed_calls(calls: Iterable[Any]) -> list[ToolCall]:
    """Empty if any call has a key or a value that `ToolCall` would lose. The caller then keeps them as they are."""
    typed = []
    for call in calls:
        match call:
            case {"function": {"name": str(name), "arguments": str() | dict() as arguments}}:
                typed.append(ToolCall(name, arguments, call["id"] if isinstance(call.get("id"), str) else None))
    return typed if list(map(_call_json, typed)) == calls else []


def _call_json(call: ToolCall) -> dict[str, Any]:
    return _given(id=call.id, type="function", function={"name": call.name, "arguments": call.arguments})


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}

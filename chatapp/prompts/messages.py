"""Checks messages and tools in the OpenAI shape."""

from typing import Any

from chatapp import limits
from chatapp.errors import ChatappError
from chatapp.inputs import key_name

type OpenAIMessage = dict[str, Any]
type Tool = dict[str, Any]

# `ipython` and `function` are what Llama 3.1 and older OpenAI clients call a tool's result.
ROLES = ("system", "user", "assistant", "tool", "ipython", "function")
_KNOWN_KEYS = frozenset(
    {"messages", "system", "tools", "functions", "role", "content", "type", "text", "tool_calls", "tool_call_id"}
    | {"function", "name", "arguments", "description", "parameters", "input_schema"}
)


def check_messages(value: Any, name: str) -> list[OpenAIMessage]:
    """Check a list of messages, or a request body that has one. `name` is what errors call the value.

    Each message gets a lower-case role and a string as its content. A body's `system` becomes the first message.
    """
    items = _listed(value, "messages", name, '{"role": "user", "content": "Hello"}')
    messages = [_message(item, f"{name}, message {number}") for number, item in enumerate(items, 1)]
    given = _object(value, name).get("system") if isinstance(value, dict) else None
    system = _message({"role": "system", "content": given}, f'{name}, "system"')["content"]
    has_system = bool(messages) and messages[0]["role"] == "system"
    if system and has_system and messages[0]["content"] not in (system, ""):
        raise ChatappError(f'{name} has both a top-level "system" and a different system message: remove one.')
    return [{"role": "system", "content": system}, *messages[has_system:]] if system else messages


def check_tools(value: Any, name: str) -> list[Tool]:
    """Check a list of tool definitions. Bare functions are accepted, and Anthropic's shape becomes OpenAI's."""
    items = _listed(value, "tools", name, '{"type": "function", "function": {"name": "search"}}')
    return [_tool(item, f"{name}, tool {number}") for number, item in enumerate(items, 1)]


def tools_beside(value: Any, name: str) -> list[Tool]:
    """Check and return the top-level `tools` (or older `functions`) of a request body. A plain list has none."""
    body = _object(value, name) if isinstance(value, dict) else {}
    return check_tools(body.get("tools") or body.get("functions") or [], f'{name}, "tools"')


def _listed(value: Any, key: str, name: str, example: str) -> list[Any]:
    items = _object(value, name).get(key) if isinstance(value, dict) else value
    if not isinstance(items, (list, tuple)):
        raise ChatappError(f'{name} must be a list such as [{example}], or an object with that list as "{key}".')
    return list(items)


def _object(value: Any, where: str) -> dict[str, Any]:
    """Copy a JSON object, and normalize the keys that we know: `Tool-Calls` becomes `tool_calls`."""
    if not isinstance(value, dict):
        raise ChatappError(f"{where} must be an object, not {_shown(value)}.")
    copy = {}
    for typed, item in value.items():
        key = key_name(typed) if key_name(typed) in _KNOWN_KEYS else typed
        if key in copy:
            raise ChatappError(f'{where} has "{key}" twice.')
        copy[key] = item
    return copy


def _shown(value: Any) -> str:
    return {dict: "an object", list: "a list", type(None): "null"}.get(type(value)) or repr(value)[:40]


def _wrong(holder: dict[str, Any], key: str, where: str, expected: str) -> ChatappError:
    found = f"not {_shown(holder[key])}" if key in holder else "and it is missing"
    return ChatappError(f'{where}: "{key}" must be {expected}, {found}.')


def _message(item: Any, where: str) -> OpenAIMessage:
    message = _object(item, where)
    role = str(message.get("role")).strip().lower()
    if role not in (*ROLES, "developer"):
        raise _wrong(message, "role", where, "system, user, assistant or tool")
    message["role"] = "system" if role == "developer" else role
    if (calls := message.get("tool_calls")) is not None:
        if not isinstance(calls, list):
            raise _wrong(message, "tool_calls", where, "a list")
        message["tool_calls"] = [_tool(call, f"{where}, tool call {number}") for number, call in enumerate(calls, 1)]
    message["content"] = _content(message, where)
    try:
        limits.check_message(message["content"])
    except ChatappError as error:
        raise ChatappError(f"{where}: {error}") from None
    return message


def _content(message: OpenAIMessage, where: str) -> str:
    content = message.get("content")
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(_part_text(part, f"{where}, part {number}") for number, part in enumerate(content, 1))
    if content is None and ("content" in message or message.get("tool_calls")):
        return ""
    raise _wrong(message, "content", where, "a string, null or a list of text parts")


def _part_text(item: Any, where: str) -> str:
    part = _object(item, where)
    if str(part.get("type", "text")).lower() not in ("text", "input_text", "output_text"):
        raise _wrong(part, "type", where, '"text", the only kind that chatapp reads')
    if not isinstance(text := part.get("text"), str):
        raise _wrong(part, "text", where, "a string")
    return text


def _tool(item: Any, where: str) -> Tool:
    """Check a tool definition or a tool call. Both wrap a function that has a name."""
    tool = function = _object(item, where)
    if "input_schema" in tool:
        function = {key: tool[key] for key in ("name", "description") if key in tool}
        tool = {"type": "function", "function": function | {"parameters": tool["input_schema"]}}
    if "function" in tool:
        tool["function"] = function = _object(tool["function"], f'{where}: "function"')
    if not isinstance(function.get("name"), str) or not function["name"]:
        raise _wrong(function, "name", where, "the function's name")
    for key, kinds, expected in (
        ("description", (str,), "a string"),
        ("parameters", (dict,), "an object"),
        ("arguments", (str, dict), "an object or a string of JSON"),
    ):
        if function.get(key) is not None and not isinstance(function[key], kinds):
            raise _wrong(function, key, where, expected)
    return tool

"""Rewrites a conversation into the shapes that templates expect. No function here changes its argument."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from chatapp.prompts.messages import OpenAIMessage

# The names under which templates look for a message's thinking, in the order that transformers prefers.
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")


def tidied(messages: Sequence[OpenAIMessage]) -> list[OpenAIMessage]:
    """Drop null values and empty replies, and copy any thinking to the keys that templates read."""
    kept = []
    for given in messages:
        message = {key: value for key, value in given.items() if value is not None}
        message.setdefault("content", "")
        thought = next((message[key] for key in REASONING_KEYS if key in message), None)
        if thought is not None:
            message = {"thinking": thought, **message, "reasoning_content": thought}
        if message["role"] != "assistant" or message["content"] or message.get("tool_calls") or thought:
            kept.append(message)
    return kept


def fallbacks(messages: list[OpenAIMessage]) -> Iterator[list[OpenAIMessage]]:
    """Yield the forms to try on a template: unchanged, with alternating roles, then with thinking in every reply."""
    yield messages
    yield (alternating := _merged(messages))
    yield [{"reasoning_content": ""} | turn if turn["role"] == "assistant" else turn for turn in alternating]


def _merged(messages: list[OpenAIMessage]) -> list[OpenAIMessage]:
    """Join neighbouring messages of the same role. Tool calls and their results stay apart."""
    turns: list[list[OpenAIMessage]] = []
    for message in messages:
        last = turns[-1][-1] if turns else {}
        spoken = message["role"] in ("system", "user", "assistant") and not last.get("tool_calls")
        if spoken and last.get("role") == message["role"]:
            turns[-1].append(message)
        else:
            turns.append([message])
    return [turn[-1] | {"content": _joined([message["content"] for message in turn])} for turn in turns]


def folded(messages: list[OpenAIMessage]) -> list[OpenAIMessage]:
    """Move each system message to the start of the user turn after it. With no such turn, it becomes a user turn."""
    turns = []
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "system":
            waiting.append(message["content"])
            continue
        if message["role"] == "user":
            message = message | {"content": _joined([*waiting, message["content"]])}
        elif any(waiting):
            turns.append({"role": "user", "content": _joined(waiting)})
        turns.append(message)
        waiting = []
    return [*turns, {"role": "user", "content": _joined(waiting)}] if any(waiting) else turns


def with_parsed_arguments(message: OpenAIMessage) -> OpenAIMessage:
    """OpenAI's tool calls hold their arguments as a string of JSON, and most templates want the object."""
    if not message.get("tool_calls"):
        return message
    calls = [
        call | {"function": _parsed(call["function"])} if "function" in call else _parsed(call)
        for call in message["tool_calls"]
    ]
    return message | {"tool_calls": calls}


def _parsed(function: dict[str, Any]) -> dict[str, Any]:
    if isinstance(function.get("arguments"), str):
        # A model may have written arguments that are not JSON. They stay as they are.
        with suppress(ValueError, RecursionError):
            return function | {"arguments": json.loads(function["arguments"] or "{}")}
    return function


def _joined(texts: list[str]) -> str:
    return "\n\n".join(filter(None, texts))

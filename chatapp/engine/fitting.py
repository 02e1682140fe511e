"""Leaves out the oldest turns of a chat that has outgrown the context."""

from collections.abc import Callable, Sequence
from typing import Any

from chatapp.errors import ChatappError

Messages = Sequence[dict[str, Any]]

# Beyond this many bytes for each token of room, rendering the whole chat first would only waste time.
_HOPELESS_BYTES_A_TOKEN = 8


def prompt_room(context: int, max_tokens: int | None) -> int:
    return context - min(max_tokens or context, context // 4)


def check_fits(size: int, room: int, context: int) -> None:
    if size > room:
        raise ChatappError(
            f"The prompt has {size:,} tokens, and the limit is {room:,} in a context of {context:,}: "
            "shorten it, or raise the context setting."
        )


def fit(messages: Messages, room: int, size_of: Callable[[Messages], int]) -> tuple[Messages, int]:
    """The messages to keep, and how many turns were left out. The system text and the last turn always stay.

    The chat may only begin at marks about a quarter of the room apart, counted from its start. So its beginning,
    and with it the cache, stays put for several turns, and is the same after a restart.
    """
    system_count = next((i for i, message in enumerate(messages) if message["role"] != "system"), len(messages))
    marks = [(0, system_count)]
    turn = passed = marked = 0
    last_turn = marks[0]
    for index in range(system_count, len(messages)):
        if index > system_count and messages[index]["role"] == "user":
            turn += 1
            last_turn = (turn, index)
            if passed - marked >= room:
                marks.append(last_turn)
                marked = passed
        passed += len((messages[index]["content"] or "").encode(errors="replace")) + 16
    if last_turn == marks[0] or (passed < room * _HOPELESS_BYTES_A_TOKEN and size_of(messages) <= room):
        return messages, 0

    def kept_from(index: int) -> Messages:
        return [*messages[:system_count], *messages[index:]]

    dropped, first = last_turn
    for mark_turn, index in reversed(marks):
        if size_of(kept_from(index)) > room:
            break
        dropped, first = mark_turn, index
    return kept_from(first), dropped

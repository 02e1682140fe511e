"""Leaves out the oldest turns of a chat that has outgrown the context."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from chatapp.errors import ChatappError

type Messages = Sequence[dict[str, Any]]

# A chat with more bytes than this for each token of room cannot fit, so it is never rendered whole.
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

    The kept part begins at a mark. Marks are about a quarter of the room apart, counted from the chat's start. So the
    prompt keeps its beginning, and with it the KV cache, for several turns and after a restart.
    """
    system_count = next((i for i, message in enumerate(messages) if message["role"] != "system"), len(messages))
    turns = [system_count]  # the index of each turn's first message
    marks = [0]  # the turns at which the kept part may begin
    passed = marked = 0
    for index in range(system_count, len(messages)):
        if index > system_count and messages[index]["role"] == "user":
            turns.append(index)
            if passed - marked >= room:
                marks.append(len(turns) - 1)
                marked = passed
        passed += len(messages[index]["content"].encode(errors="replace")) + 16
    if len(turns) == 1 or (passed < room * _HOPELESS_BYTES_A_TOKEN and size_of(messages) <= room):
        return messages, 0

    def kept_from(turn: int) -> Messages:
        return [*messages[:system_count], *messages[turns[turn] :]]

    def fits(turn: int) -> bool:
        return size_of(kept_from(turn)) <= room

    # With a long system text or message, even the last mark may not fit. Then any later turn will do.
    starts = marks if fits(marks[-1]) else range(marks[-1], len(turns))
    dropped = min(takewhile(fits, reversed(starts)), default=len(turns) - 1)
    return kept_from(dropped), dropped

"""Says what the engine is busy with."""

import time

from msgspec.structs import replace

from chatapp.chat.reply import Seconds
from chatapp.engine.events import Loading
from chatapp.safetext import one_line
from chatapp.session.manager import Session
from chatapp.session.turn import Turn
from chatapp.views.figures import bar, summary

_BAR_WIDTH = 20
# A shorter wait is over before a progress bar could be read.
_NOTICEABLE_TOKENS = 64


def progress(done: int, total: int) -> str:
    return f"{bar(done / total, _BAR_WIDTH):░<{_BAR_WIDTH}} {done / total:.0%}" if total else ""


def loading_text(status: Loading) -> str:
    return f"{one_line(status.what) or 'Loading the model…'} {progress(status.done, status.total)}".strip()


class Activity:
    """Writes the status line under a reply that has not finished."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._first_seen: tuple[Turn, float, int] | None = None

    def of(self, turn: Turn) -> str:
        status, count = self._session.model.status, len(turn.reply.tokens)
        if isinstance(status, Loading):
            return "waiting for the model…"
        if not turn.generated:
            reading = turn.reading
            if reading and reading.total - reading.cached > _NOTICEABLE_TOKENS:
                return f"reading {reading.total:,} tokens {progress(reading.done, reading.total)}"
            return "…"
        if self._first_seen is None or self._first_seen[0] is not turn:
            self._first_seen = (turn, time.monotonic(), count)
        _, since, first_count = self._first_seen
        usage = replace(turn.reply.usage, generated=count - first_count + 1)
        return summary(replace(turn.reply, usage=usage, seconds=Seconds(0, time.monotonic() - since)), is_live=True)

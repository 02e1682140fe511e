"""Reads ahead and saves while the user types. It runs on the front end's asyncio loop."""

import asyncio
from collections.abc import Callable

from chatapp.session.commands import split_command
from chatapp.session.manager import Session
from chatapp.session.turn import Turn

_UNSAVED_KEYS = 20


class TypingPause:
    def __init__(self, session: Session, on_pause: Callable[[], None] = lambda: None) -> None:
        self._session = session
        self._on_pause = on_pause
        self._timer: asyncio.TimerHandle | None = None
        self._keys = 0

    def key(self, text: str, turn: Turn | None = None) -> None:
        """Call this after each change to a field that holds `text`. `turn` is what Enter would send from an editor."""
        self.cancel()
        self._keys += 1
        if self._keys % _UNSAVED_KEYS == 0:
            self._session.save()
        self._read_ahead(turn, settled=False)
        # The end of a sentence is often the end of the message.
        seconds = 0.02 if text.endswith(("?", ".", "!", "？", "。")) else 0.3
        self._timer = asyncio.get_running_loop().call_later(seconds, self._paused, turn)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _paused(self, turn: Turn | None) -> None:
        self._read_ahead(turn, settled=True)
        self._session.save()
        self._on_pause()

    def _read_ahead(self, turn: Turn | None, settled: bool) -> None:
        text, chat = self._session.draft.text, self._session.chat
        if turn and (turn.parent is None or turn.parent in chat.messages):  # The chat may have changed in the pause.
            self._session.read_ahead(settled, turn)
        elif text != "/" and not split_command(text)[1]:
            self._session.read_ahead(settled)

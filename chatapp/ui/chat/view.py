"""The chat screen's widgets, kept in step with the session. What the keys do is in `chat_screen`."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen

from chatapp.chat.tree import Message
from chatapp.engine.events import Finished, Generated, Reading
from chatapp.errors import ChatappError, explain
from chatapp.session.manager import POLL_SECONDS, Session
from chatapp.ui.bars import banner, completion_row, header_row, hint_row
from chatapp.ui.canvas import Label, theme_of
from chatapp.ui.chat.composer import Composer
from chatapp.ui.chat.finder import Finder
from chatapp.ui.chat.notice import Notice
from chatapp.ui.chat.transcript import Transcript
from chatapp.ui.frames import Frames
from chatapp.ui.inspector.panel import Inspector, Typing
from chatapp.ui.text.rows import Row

WIDE_COLUMNS = 110
_TALL_ROWS = 28
# While a reply streams, the panels are drawn less often than its text: they cost more, and are read more slowly.
_PANEL_SECONDS = 0.18


class ChatView(Screen[None]):
    AUTO_FOCUS = "#draft"

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.frames = Frames(self, self._frame)
        self.transcript = Transcript(session)
        self.composer = Composer(session, self.frames.request, self.submit)
        self.inspector = Inspector(session)
        self.finder = Finder(session, self.transcript, self.composer.draft)
        self.notice = Notice(session)
        self.wants_inspector: bool | None = None  # until the user decides, the width does
        self._header = Label(self._header_rows, "header")
        self._hints = Label(self._hint_rows, "hints")
        self._chat = session.chat
        self._panels_drawn = 0.0
        self.takes_keys = asyncio.Event()

    def submit(self) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        self._fit(*self.app.size)
        yield self._header
        with Container(id="body"):
            yield Vertical(self.transcript, self.notice, self.finder, self.composer, id="chat")
            yield self.inspector
        yield self._hints

    def on_mount(self) -> None:
        self.session.connection.wake = self._wake
        self.set_focus(self.composer.draft)
        self.sync()
        self.takes_keys.set()
        self.call_after_refresh(self.session.connection.ensure_current)

    def on_resize(self, event: events.Resize) -> None:
        self._fit(*event.size)
        self.frames.request()

    def on_descendant_focus(self) -> None:
        if self.composer in (self.focused.ancestors if self.focused else ()) and not self.composer.editing:
            self.transcript.selected = None
        if self.finder.display and self.focused is not self.finder:
            self.finder.close()
        self.frames.request(urgent=True)

    def show_inspector(self, tab: str | None = None, *, shown: bool = True) -> None:
        self.wants_inspector = self.inspector.display = shown
        self.inspector.open_tab(tab or self.inspector.tab)

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Around anything that the user does: a failure becomes a notice, and the screen catches up."""
        self.notice.say()
        try:
            yield
        except (ChatappError, OSError) as error:
            self.notice.say(explain(error), is_error=True)
        self.sync()
        self.frames.request()

    def sync(self) -> None:
        if self.session.chat is not self._chat:
            self._chat, self.transcript.selected = self.session.chat, None
            self.composer.edit(None)
            self.composer.is_typing = self._chat.raw and not self._chat.messages
            self.transcript.reload()
            self.transcript.follow()
        self.set_class(self.session.chat.raw, "-raw")
        self.transcript.reload()
        self.composer.sync()
        self._redraw()

    def _fit(self, width: int, height: int) -> None:
        self.set_class(width < WIDE_COLUMNS, "-narrow")
        self.set_class(height < _TALL_ROWS, "-short")
        self.inspector.display = width >= WIDE_COLUMNS if self.wants_inspector is None else self.wants_inspector

    def _wake(self, event: object) -> None:
        """Called on the engine's thread. The user is waiting for a reply's first token and for its end."""
        turn = self.session.turn
        is_first = isinstance(event, Generated) and turn is not None and not turn.reply.tokens
        self.frames.request(urgent=is_first or isinstance(event, Finished))

    def _frame(self) -> None:
        session, turn = self.session, self.session.turn
        is_first = turn is not None and not turn.reply.tokens
        arrived = session.poll()
        if turn and turn.reply.error and (turn.is_refused or session.chat.raw):
            self.notice.say(turn.reply.error, is_error=True)
        if session.chat.raw or not all(isinstance(event, (Generated, Reading)) for event in arrived):
            self.sync()
        else:
            self.transcript.redraw()
            if is_first or not arrived or time.monotonic() - self._panels_drawn >= _PANEL_SECONDS:
                self._redraw()
        if session.turn:
            self.frames.schedule(POLL_SECONDS)

    def _redraw(self) -> None:
        self._panels_drawn = time.monotonic()
        self.inspector.show(self._subject())
        for part in (self._header, self.notice, self._hints):
            part.redraw()

    def _subject(self) -> Message | Typing | None:
        composer, session = self.composer, self.session
        has_text = bool(composer.editing or session.draft.strip() or session.reply_start)
        is_command = session.draft.startswith("/") and not session.chat.raw and not composer.editing
        if composer.is_typing and has_text and not is_command and (composer.editing or not self.transcript.selected):
            return Typing(composer.pieces)
        return self.transcript.selected or next(reversed(self.transcript.messages), None)

    def _header_rows(self, width: int) -> list[Row]:
        last = next(reversed(self.transcript.messages), None)
        theme, is_typing = theme_of(self), isinstance(self.inspector.subject, Typing)
        return [banner(header_row(self.session, last, is_typing, width, theme), width, theme)]

    def _hint_rows(self, width: int) -> list[Row]:
        theme, mode = theme_of(self), self._mode()
        return [
            (completion_row(self.session, theme) if mode in ("draft", "busy") else None) or hint_row(mode, width, theme)
        ]

    def _mode(self) -> str:
        focused = self.focused
        if focused is self.transcript:
            return "message"
        if focused is self.inspector.tokens and self.inspector.tokens.alternative is not None:
            return "alternatives"
        if focused is not None and focused is not self.composer.draft and focused.id:
            return focused.id
        return "busy" if self.session.turn else "raw" if self.session.chat.raw else "draft"

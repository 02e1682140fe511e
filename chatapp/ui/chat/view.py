"""The chat screen's widgets, kept in step with the session."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen

from chatapp.chat.tree import Message
from chatapp.engine.events import Failed, Finished, Generated, Reading
from chatapp.errors import explain
from chatapp.session.manager import POLL_SECONDS, Session
from chatapp.session.turn import State, Turn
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


class ChatView:
    def __init__(self, screen: Screen[None], session: Session, on_submit: Callable[[], None]) -> None:
        self.screen, self.session = screen, session
        self.frames = Frames(screen, self._frame)
        self.transcript = Transcript(session)
        self.composer = Composer(session, self.frames.request, on_submit)
        self.inspector = Inspector(session)
        self.finder = Finder(self.transcript, self.composer.draft)
        self.notice = Notice(session)
        self._wants_inspector: bool | None = None  # until the user decides, the width does
        self._header = Label(self._header_rows, "header")
        self._hints = Label(self._hint_rows, "hints")
        self._chat: object = None
        self._panels_drawn = 0.0

    def compose(self) -> ComposeResult:
        yield self._header
        with Container(id="body"):
            yield Vertical(self.transcript, self.notice, self.finder, self.composer, id="chat")
            yield self.inspector
        yield self._hints

    def fit(self, width: int, height: int) -> None:
        self.screen.set_class(width < WIDE_COLUMNS, "-narrow")
        self.screen.set_class(height < _TALL_ROWS, "-short")
        self.inspector.display = width >= WIDE_COLUMNS if self._wants_inspector is None else self._wants_inspector

    def show_inspector(self, tab: str | None = None, *, shown: bool = True) -> None:
        self._wants_inspector = self.inspector.display = shown
        self.inspector.open_tab(tab or self.inspector.tab)

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Wrap anything that the user does in this: a failure becomes a notice, and the screen catches up."""
        self.notice.say()
        try:
            yield
        except Exception as error:
            self.notice.say(explain(error), is_error=True)
        self.sync()
        self.frames.request()

    def run(self, turn: Turn) -> None:
        self.session.run(turn)
        self.follow_reply()

    def follow_reply(self) -> None:
        """Scroll to the reply that has just been asked for, and move any selection to it."""
        self.transcript.follow()
        if self.screen.focused is self.composer.start:
            self.screen.set_focus(self.composer.draft)
        if self.transcript.selected:
            self.transcript.selected = self.transcript.messages[-1]

    def sync(self) -> None:
        if self.session.chat is not self._chat:
            self._enter_chat()
        self.transcript.reload()
        self.composer.sync()
        self._redraw()

    def refresh(self) -> None:
        """Show what other windows and commands have added to the chat."""
        if self.session.refresh():
            self.sync()
        elif (last := next(reversed(self.transcript.messages), None)) and last.reply and not last.reply.finish:
            self.transcript.redraw()  # The window that was writing it may have died.

    def wake(self, event: object) -> None:
        """Called on the engine's thread. The user is waiting for a reply's first token and for its end."""
        turn = self.session.turn
        is_first = isinstance(event, Generated) and turn is not None and not turn.reply.tokens
        self.frames.request(urgent=is_first or isinstance(event, Finished))

    def _enter_chat(self) -> None:
        session = self.session
        self._chat, self.transcript.selected = session.chat, None
        self.transcript.display = session.mode.has_transcript
        self.screen.set_class(not self.transcript.display, "-text-only")
        self.composer.reset()
        self.transcript.follow()

    def _frame(self) -> None:
        session, turn = self.session, self.session.turn
        is_first = turn is not None and not turn.reply.tokens
        arrived = session.poll()
        if session.turn:
            self.frames.schedule(POLL_SECONDS)
        # A transcript shows the error under its reply, and the notice shows that of an engine that is still down.
        if turn and turn.reply.error and (turn.state is State.REFUSED or not self.transcript.display):
            self.notice.say(turn.reply.error, is_error=True)
        elif not isinstance(session.model.status, Failed):
            for failure in (event for event in arrived if isinstance(event, Failed) and not turn):
                self.notice.say(failure.reason, is_error=True)
        if not self.transcript.display or not all(isinstance(event, (Generated, Reading)) for event in arrived):
            self.sync()
        else:
            self.transcript.redraw()
            if is_first or not arrived or time.monotonic() - self._panels_drawn >= _PANEL_SECONDS:
                self._redraw()

    def _redraw(self) -> None:
        self._panels_drawn = time.monotonic()
        self.inspector.show(self._subject())
        for part in (self._header, self.notice, self._hints):
            part.redraw()

    def _subject(self) -> Message | Typing | None:
        composer, selected = self.composer, self.transcript.selected
        if composer.has_text_to_preview and (composer.editing or not selected):
            return Typing(composer.pieces)
        return selected or next(reversed(self.transcript.messages), None)

    def _header_rows(self, width: int) -> list[Row]:
        last = next(reversed(self.transcript.messages), None)
        theme, is_typing = theme_of(self.screen), isinstance(self.inspector.subject, Typing)
        return [banner(header_row(self.session, last, is_typing, width, theme), width, theme)]

    def _hint_rows(self, width: int) -> list[Row]:
        theme, focused, tokens = theme_of(self.screen), self.screen.focused, self.inspector.tokens
        if focused is tokens and tokens.alternative is not None:
            return [hint_row("alternatives", width, theme)]
        if focused is not None and focused is not self.composer.draft and focused.id:
            return [hint_row(focused.id, width, theme)]
        place = "busy" if self.session.turn else self.session.mode.name
        return [completion_row(self.session, theme) or hint_row(place, width, theme)]

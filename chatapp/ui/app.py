"""The Textual app: its theme, its input, and its dealings with the terminal."""

import asyncio
import os
import select
import signal
import sys
import threading

from textual import events
from textual.app import App, SuspendNotSupported
from textual.screen import Screen

from chatapp import limits
from chatapp.errors import ChatappError, explain
from chatapp.session.manager import Session
from chatapp.ui.canvas import Canvas, key
from chatapp.ui.chat.external_editor import edited_outside
from chatapp.ui.chat.screen import ChatScreen
from chatapp.ui.field import Field
from chatapp.ui.recovery import Recovers
from chatapp.ui.terminal_input import correct_input
from chatapp.ui.themes import built_in_theme, last_theme_name, load_theme, remember_theme

# Textual asks the terminal to report every key, which breaks input methods. Shift+Enter only needs this level.
_DISAMBIGUATE_KEYS_ONLY = "\x1b[=1;1u"


class ChatApp(Recovers, App[None], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    TITLE = "chatapp"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [key("ctrl+q", "quit")]  # noqa: RUF012

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.failure: BaseException | None = None
        self._theme_problem = ""
        try:
            self.colours = load_theme(session.sources.config.theme or last_theme_name())
        except ChatappError as error:
            self.colours, self._theme_problem = built_in_theme(), str(error)
        self._apply_theme()

    def get_default_screen(self) -> Screen[None]:
        self.chat = ChatScreen(self.session)
        return self.chat

    def on_mount(self) -> None:
        self._ask_for_keys()
        if self._theme_problem:
            self.chat.call_after_refresh(self.chat.view.notice.say, self._theme_problem, is_error=True)
        if sys.platform != "win32" and not self.is_headless:
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGTERM, self.exit)
            loop.add_signal_handler(signal.SIGHUP, self._hang_up)
            threading.Thread(target=_signal_when_terminal_closes, daemon=True).start()

    async def on_event(self, event: events.Event) -> None:
        """Put typed text straight into the focused field. If it were queued, a later key could overtake it."""
        if not isinstance(event, (events.Key, events.Paste)) or event.is_forwarded:
            await super().on_event(event)
            return
        await self.chat.takes_keys.wait()
        if isinstance(event, events.Paste) and self.screen is self.chat and not isinstance(self.focused, Field):
            self.chat.set_focus(self.chat.view.composer.field)
        if not isinstance(field := self.focused, Field):
            await super().on_event(event)
            self.chat.view.frames.request()
        elif isinstance(event, events.Paste):
            self._paste(field, event.text)
        elif event.is_printable and event.character:
            field.take(event.character)
        else:
            await super().on_event(event)

    def report(self, error: Exception) -> None:
        self.chat.view.notice.say(explain(error), is_error=True)

    def use_theme(self, name: str) -> None:
        self.colours = load_theme(name)
        self._apply_theme()
        remember_theme(self.colours.name)
        for canvas in self.chat.query(Canvas):
            canvas.redraw()
        self.chat.refresh()

    def edit_outside(self, text: str) -> str:
        try:
            with self.suspend():
                # Textual does not take the terminal back if the block raises.
                try:
                    return edited_outside(text)
                except Exception as error:
                    problem = error
            raise problem
        except SuspendNotSupported:
            raise ChatappError("This terminal cannot be handed to an editor.") from None
        finally:
            self._ask_for_keys()

    def _paste(self, field: Field, text: str) -> None:
        try:
            limits.check_message(text)
        except ChatappError as error:
            self.chat.view.notice.say(str(error), is_error=True)
        else:
            field.take(text)

    def _apply_theme(self) -> None:
        theme = self.colours.for_textual()
        self.register_theme(theme)
        self.theme = theme.name

    def _ask_for_keys(self) -> None:
        if self._driver:
            self._driver.write(_DISAMBIGUATE_KEYS_ONLY)

    def _hang_up(self) -> None:
        """The terminal is gone, so there is nothing to restore, and writing to it would fail."""
        self.session.close()
        os._exit(128 + signal.SIGHUP)

    def _fatal_error(self) -> None:
        """For a fault inside Textual. Its own traceback would show the chat, in the local variables."""
        self.failure = self._exception
        self.panic()


def _signal_when_terminal_closes() -> None:
    """Send SIGHUP ourselves. Only a controlling terminal does, and Textual would read a closed one for ever."""
    watcher = select.poll()
    watcher.register(0, select.POLLHUP)
    if watcher.poll()[0][1] & select.POLLHUP:
        os.kill(os.getpid(), signal.SIGHUP)


def run_app(session: Session) -> int:
    # Textual prefers these variables to the terminal's real size, and so would miss every resize.
    for name in ("COLUMNS", "LINES"):
        os.environ.pop(name, None)
    app = ChatApp(session)
    correct_input(sys.modules[app.driver_class.__module__])
    app.run()
    if app.failure:
        raise app.failure
    return app.return_code or 0

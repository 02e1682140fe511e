"""The REPL's input on a terminal: line editing, history and completion."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.shortcuts import CompleteStyle

from chatapp.cli.output import notice
from chatapp.cli.repl.lines import whole_message
from chatapp.errors import ChatappError
from chatapp.session.commands import completions, is_command
from chatapp.session.manager import Session, pause_after


def _prompt_session(**options: Any) -> PromptSession[str]:
    # Asking the terminal where its cursor is only serves menus, and confuses screen readers.
    os.environ["PROMPT_TOOLKIT_NO_CPR"] = "1"
    return PromptSession(**options)


def plain_prompt(question: str) -> str:
    return _prompt_session().prompt(question)


class _Commands(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        return (Completion(line, -len(document.text)) for line in completions(self._session, document.text))


class TerminalLines:
    """While the user types, the engine reads ahead."""

    def __init__(self, session: Session) -> None:
        keys = KeyBindings()
        keys.add("c-j")(lambda event: event.current_buffer.insert_text("\n"))
        sent: list[str] = []
        with suppress(ChatappError):
            sent = session.saver.store.sent_texts()
        prompt = _prompt_session(
            history=InMemoryHistory(sent[::-1]),
            completer=_Commands(session),
            complete_style=CompleteStyle.READLINE_LIKE,
            complete_while_typing=False,
            key_bindings=keys,
        )
        prompt.default_buffer.on_text_changed += lambda buffer: self._typed(buffer.text)
        self._prompt = prompt
        self._session = session
        self._is_drafting = False
        self._pause: asyncio.TimerHandle | None = None

    def read(self) -> str | None:
        session = self._session
        self._is_drafting = True
        if session.chat.raw and session.draft:
            notice("Enter completes this text. Ctrl+C clears it, for a command.")
        first = self.answer("raw> " if session.chat.raw else ">>> ", session.draft)
        self._is_drafting = False
        if first is None:
            return None
        session.draft = ""
        try:
            return whole_message(first, lambda: self._prompt.prompt("... "))
        except KeyboardInterrupt, EOFError:
            return ""

    def answer(self, question: str, suggestion: str = "") -> str | None:
        try:
            return self._prompt.prompt(question, default=suggestion)
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None

    def refused(self) -> None:
        """The next prompt offers it for editing."""

    def _typed(self, text: str) -> None:
        if not self._is_drafting or not self._prompt.app.is_running or is_command(text) or text == "/":
            return
        self._session.draft = text
        self._session.poll()
        self._session.read_ahead(settled=False)
        if self._pause:
            self._pause.cancel()
        self._pause = asyncio.get_running_loop().call_later(pause_after(text), self._paused)

    def _paused(self) -> None:
        self._session.read_ahead()
        self._session.save()

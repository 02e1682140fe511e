"""The REPL's input on a terminal: line editing, history and completion."""

import os
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import DummyHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.shortcuts import CompleteStyle

from chatapp.cli.output import notice
from chatapp.cli.repl.lines import whole_message
from chatapp.session.commands import as_message, completions, split_command
from chatapp.session.manager import Session
from chatapp.session.typing_pause import TypingPause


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
        return (Completion(line, -len(document.lines[-1])) for line in completions(self._session, document.text))


class _History(DummyHistory):
    """Asks the session at each prompt, so that the lines of a deleted chat are gone at once."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.lines: list[str] = []

    async def load(self) -> AsyncGenerator[str]:
        self.lines = self._session.chats.history()
        for line in self.lines:
            yield line


class TerminalLines:
    """While the user types, the engine reads ahead."""

    def __init__(self, session: Session) -> None:
        keys = KeyBindings()
        keys.add("c-j")(lambda event: event.current_buffer.insert_text("\n"))
        self._history = _History(session)
        self._prompt = _prompt_session(
            history=self._history,
            completer=_Commands(session),
            complete_style=CompleteStyle.READLINE_LIKE,
            complete_while_typing=False,
            key_bindings=keys,
        )
        self._prompt.default_buffer.on_text_changed += self._typed
        self._session = session
        self._is_drafting = False
        self._pause = TypingPause(session)

    def read(self) -> tuple[str, str] | None:
        draft, is_raw = self._session.draft, not self._session.mode.has_transcript
        if is_raw and draft.text:
            notice("Enter completes this text. Ctrl+C clears it, for a command.")
        self._is_drafting = True
        first = self.answer("raw> " if is_raw else ">>> ", draft.text)
        self._is_drafting = False
        if first is None:
            return None
        try:
            draft.text = whole_message(first, lambda: self._prompt.prompt("... "))
        except KeyboardInterrupt, EOFError:
            draft.text = ""
        kept, command = split_command(draft.text)
        if command or not kept.strip():
            draft.clear(keeping=kept if command else "")
            return "", command
        return as_message(kept), ""

    def answer(self, question: str, suggestion: str = "") -> str | None:
        try:
            return self._prompt.prompt(question, default=suggestion)
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None

    def refused(self) -> None:
        """The next prompt offers it for editing."""

    def _typed(self, buffer: Buffer) -> None:
        if not self._is_drafting or not self._prompt.app.is_running:
            return
        draft, lines = self._session.draft, ["", *self._history.lines]
        # The buffer numbers the history from its oldest line, and the line being typed comes last.
        if (shown := lines[max(0, len(lines) - 1 - buffer.working_index)]) != draft.recalled:
            draft.recall(shown)
        draft.text = buffer.text
        self._session.poll()
        self._pause.key(buffer.text)

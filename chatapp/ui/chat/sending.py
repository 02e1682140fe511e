"""What the keys do to the draft: send it, clear it, begin the reply, edit it elsewhere."""

import time
from collections.abc import Callable

from chatapp.chat.tree import Chat
from chatapp.errors import ChatappError
from chatapp.session import steering
from chatapp.session.commands import as_message, split_command, using_command
from chatapp.session.turn import Turn
from chatapp.ui.chat.view import ChatView
from chatapp.ui.chat.welcome import EXAMPLE
from chatapp.ui.field import Field
from chatapp.ui.host import host

_SECOND_PRESS_SECONDS = 2


class Sending:
    def __init__(self, view: ChatView, run_command: Callable[[str], None]) -> None:
        self._view, self._session, self._run_command = view, view.session, run_command
        self._interrupted_at = 0.0

    def submit(self) -> None:
        view, session, draft = self._view, self._session, self._session.draft
        if turn := view.composer.edited_turn():
            view.run(turn)
            view.composer.finish_edit()
        elif split_command(draft.text)[1]:
            with using_command(session) as command:
                self._run_command(command)
        elif draft.text.strip() or not view.transcript.display:
            session.send_draft(as_message(draft.text) if view.transcript.display else draft.text)
            view.follow_reply()
        elif draft.reply_start and session.chat.messages:
            # With no new message, the reply start redoes the last reply.
            last, start = session.last(), draft.reply_start
            view.run(steering.edited(last, start) if last.is_reply else Turn(last.id, start=start))
            draft.reply_start = ""
        elif draft.reply_start:
            view.screen.set_focus(view.composer.draft)
            raise ChatappError("Type a message for this reply to answer.")

    def escape(self) -> None:
        """Undo the innermost state: a list of alternatives, a reply being written, the inspector's focus, an edit."""
        view = self._view
        if view.inspector.tokens.close_alternatives():
            return
        if self._session.turn and view.screen.focused is not view.finder:
            self._session.stop()
        elif view.inspector.has_focus_within and view.transcript.selected:
            view.screen.set_focus(view.transcript)
        else:
            if view.composer.editing and view.composer.editing.id in self._session.draft.edits:
                view.notice.say("Nothing was changed. Edit that message again to get your text back.")
            view.composer.edit(None)
            view.transcript.selected = None

    def interrupt(self) -> None:
        view, screen = self._view, self._view.screen
        field = screen.focused if isinstance(screen.focused, Field) else view.composer.field
        if self._session.turn:
            self._session.stop()
        elif field is view.finder:
            screen.set_focus(view.composer.field)
        elif field.value:
            screen.set_focus(field)
            field.value = ""
            view.notice.say("Cleared. Ctrl+Z brings it back.")
        elif time.monotonic() - self._interrupted_at < _SECOND_PRESS_SECONDS:
            screen.app.exit()
        else:
            self._interrupted_at = time.monotonic()
            view.notice.say("Press Ctrl+C again to quit.")

    def begin_reply(self) -> None:
        view, composer = self._view, self._view.composer
        if view.transcript.display and not composer.editing:
            composer.add_class("-has-start")
            view.screen.set_focus(composer.draft if view.screen.focused is composer.start else composer.start)
            view.inspector.open_tab("healing")

    def example(self) -> None:
        if self._session.chat.messages or not self._view.transcript.display:
            self._session.open(Chat())
        self._session.send(*EXAMPLE)
        self._view.show_inspector("healing")

    def edit_outside(self) -> None:
        field = self._view.composer.field
        self._session.require_idle()
        field.value = host(field).edit_outside(field.value)

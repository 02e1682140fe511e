"""The chat screen's keys, and what they and the slash commands do."""

import asyncio
import time
from copy import copy
from typing import ClassVar, Protocol, cast

from textual.binding import Binding, BindingType

from chatapp.chat.tree import Chat
from chatapp.errors import ChatappError, explain
from chatapp.exchange.files import export_to
from chatapp.session import steering
from chatapp.session.commands import Show, SlashCommand, as_message, is_command, run_command
from chatapp.session.turn import Turn
from chatapp.store.chats import ChatSummary
from chatapp.ui.canvas import key
from chatapp.ui.chat.composer import Editor
from chatapp.ui.chat.draft import Draft
from chatapp.ui.chat.steering_actions import SteeringActions
from chatapp.ui.chat.transcript import Transcript
from chatapp.ui.chat.welcome import EXAMPLE
from chatapp.ui.dialogs import menus
from chatapp.ui.dialogs.basic import Reader
from chatapp.ui.dialogs.help import help_lines
from chatapp.ui.field import Field
from chatapp.ui.inspector.panel import Inspector, PromptPage
from chatapp.ui.inspector.tokens_pane import TokensPane
from chatapp.views.reference import setting_lines
lazy from chatapp.ui.workbench.screen import Bench, Workbench

_SECOND_PRESS_SECONDS = 2
# With no argument these open something, so the palette does not ask for one.
_OPEN_A_VIEW = ("set", "edit", "heal", "model", "theme", "workbench", "chats")


class _Host(Protocol):
    def use_theme(self, name: str) -> None: ...
    def edit_outside(self, text: str) -> str: ...


class ChatScreen(SteeringActions):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "escape", "Stop the reply, or go back to the draft", "esc"),
        key("ctrl+c", "interrupt", "Stop the reply; else clear the draft; twice on an empty one quits"),
        key("shift+tab", "select_last", "Select the last message"),
        key("pageup", "page(-1)", "Scroll the chat", "pgup, pgdn"),
        key("pagedown", "page(1)"),
        key("f1", "command('/help')", "Help"),
        key("f2", "toggle_inspector", "Inspector on and off"),
        key("f3", "reply_start", "Begin the reply yourself"),
        key("f4", "next_tab", "The inspector's next tab"),
        key("f5", "example", "Run a healing example"),
        key("f6", "command('/workbench')", "Token workbench"),
        key("ctrl+r", "command('/regen')", "Regenerate"),
        key("ctrl+n", "command('/new')", "New chat"),
        key("ctrl+o", "command('/chats')", "Chats and search"),
        key("ctrl+f", "find", "Find in this chat"),
        key("ctrl+l", "command('/model')", "Models"),
        key("ctrl+g", "edit_outside", "Edit the draft in $EDITOR"),
        key("ctrl+t", "toggle_thinking", "Fold and unfold thinking"),
        key("ctrl+p", "palette", "Command palette"),
        key("ctrl+q", "app.quit", "Quit"),
    ]

    _interrupted_at = 0.0
    _bench: Bench | None = None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The inspector, the editor and raw text have their own uses for these keys."""
        if action == "select_last":
            return not self.inspector.has_focus_within
        if action == "page":
            return not (self.inspector.has_focus_within or self.composer.editing or self.session.chat.raw)
        return True

    # The draft

    def submit(self) -> None:
        session, composer = self.session, self.composer
        text = session.draft
        with self.acting():
            if turn := composer.edited_turn():
                self._run(turn)
                composer.finish_edit()
            elif is_command(text):
                self._run_typed_command(text)
            elif text.strip() or session.chat.raw:
                session.send_draft(text if session.chat.raw else as_message(text))
                composer.draft.remember(text)
                self._watch_reply()
            elif session.reply_start and session.chat.messages:
                # With no new message, the reply start redoes the last reply.
                last = session.last()
                start = session.reply_start
                self._run(steering.edited(last, start) if steering.is_reply(last) else Turn(last.id, start=start))
                session.reply_start = ""
            elif session.reply_start:
                self.set_focus(composer.draft)
                raise ChatappError("Type a message for this reply to answer.")

    def action_escape(self) -> None:
        if self.inspector.tokens.close_alternatives():
            self.frames.request()
        elif self.session.turn and self.focused is not self.finder:
            with self.acting():
                self.session.stop()
        elif self.inspector.has_focus_within and self.transcript.selected:
            self.set_focus(self.transcript)
        else:
            with self.acting():
                if self.composer.has_changes:
                    self.notice.say("Nothing was changed. Edit that message again to get your text back.")
                self.composer.edit(None)
                self.transcript.selected = None

    def action_interrupt(self) -> None:
        field = self.focused if isinstance(self.focused, Field) else self.composer.field
        with self.acting():
            if self.session.turn:
                self.session.stop()
            elif field is self.finder:
                self.set_focus(self.composer.field)
            elif field.value:
                self.set_focus(field)
                field.value = ""
                self.notice.say("Cleared. Ctrl+Z brings it back.")
            elif time.monotonic() - self._interrupted_at < _SECOND_PRESS_SECONDS:
                self.app.exit()
            else:
                self._interrupted_at = time.monotonic()
                self.notice.say("Press Ctrl+C again to quit.")

    def action_reply_start(self) -> None:
        composer = self.composer
        if not (self.session.chat.raw or composer.editing):
            composer.add_class("-has-start")
            self.set_focus(composer.draft if self.focused is composer.start else composer.start)
            self.inspector.open_tab("healing")

    def action_example(self) -> None:
        with self.acting():
            if self.session.chat.messages or self.session.chat.raw:
                self.session.open(Chat())
            self.session.send(*EXAMPLE)
            self.show_inspector("healing")

    def action_edit_outside(self) -> None:
        field = self.composer.field
        with self.acting():
            self.session.require_idle()
            field.value = cast(_Host, self.app).edit_outside(field.value)

    def action_keep_edit(self) -> None:
        with self.acting():
            if self.composer.editing:
                self.session.rewrite(self.composer.editing, self.composer.editor.value)
                self.composer.finish_edit()

    # The chat

    def action_select_last(self) -> None:
        if self.transcript.messages and not self.session.chat.raw and not self.composer.editing:
            self.transcript.select(self.transcript.messages[-1])
            self.transcript.follow()
            self.set_focus(self.transcript)
        elif self.inspector.display:
            self.set_focus(self.inspector.pane)

    def action_page(self, count: int) -> None:
        self.transcript.action_scroll_pages(count)

    def action_find(self) -> None:
        self.finder.open()

    def action_toggle_thinking(self) -> None:
        self.transcript.shows_thinking = not self.transcript.shows_thinking
        self.transcript.redraw()

    # Commands and menus

    def action_command(self, text: str) -> None:
        with self.acting():
            self._run_command(text)

    def action_palette(self) -> None:
        def chosen(entry: Binding | SlashCommand) -> None:
            if isinstance(entry, Binding):
                self.call_later(self.run_action, entry.action)
            elif not entry.arguments or entry.name in _OPEN_A_VIEW:
                self.action_command(f"/{entry.name}")
            else:
                self.app.push_screen(menus.arguments_question(entry, self.action_command))

        self.app.push_screen(menus.palette_menu([each for each in self.BINDINGS if isinstance(each, Binding)], chosen))

    def _run_typed_command(self, text: str) -> None:
        self.session.draft = ""
        try:
            self._run_command(text)
        except ChatappError:
            self.session.draft = text
            raise
        self.composer.draft.remember(text)

    def _run_command(self, text: str) -> None:
        turn = self.session.turn
        outcome = run_command(self.session, text)
        if isinstance(outcome, Show):
            self._show(outcome)
        elif outcome:
            self.notice.say(outcome)
        if self.session.turn not in (turn, None):
            self._watch_reply()

    def _export(self, name: str) -> None:
        """A long chat takes seconds, so a thread writes a copy of it. Quitting waits for that thread."""
        chat = copy(self.session.chat)
        chat.messages = dict(chat.messages)

        async def export() -> None:
            try:
                self.notice.say(await asyncio.to_thread(export_to, chat, name))
            except (ChatappError, OSError) as error:
                self.notice.say(explain(error), is_error=True)

        self.notice.say("Exporting…", fades=False)
        self.run_worker(export())

    def _show(self, request: Show) -> None:
        session, push = self.session, self.app.push_screen
        match request.view:
            case "tokens" | "healing" | "prompt":
                self.show_inspector(request.view)
            case "help":
                push(Reader("Help", lambda palette: help_lines(_HELP_SECTIONS, palette)))
            case "settings":
                push(Reader("Settings: /set NAME VALUE changes one", lambda palette: setting_lines(session, palette)))
            case "edit":
                self._edit(next(each for each in session.messages() if str(each.id) == request.argument))
            case "chats":
                push(menus.ChatsMenu(session, self.acting, request.argument, self._open_found))
            case "models":
                push(menus.models_menu(session, lambda name: self.action_command(f"/model {name}")))
            case "theme" if request.argument:
                cast(_Host, self.app).use_theme(request.argument)
            case "theme":
                push(menus.themes_menu(lambda name: self.action_command(f"/theme {name}")))
            case "workbench":
                self._bench = self._bench or Bench([session.connection.choice.tokenizer or "", ""])
                push(Workbench(session, self._bench, request.argument))
            case "delete":
                push(menus.deletion(session, session.chat.id, session.chat.title, self.acting, self.sync))
            case "export":
                self._export(request.argument)
            case "exit":
                self.app.exit()

    def _open_found(self, found: ChatSummary, query: str) -> None:
        with self.acting():
            self.session.open_saved(found.id, found.message_id)
        message = self.session.chat.messages.get(found.message_id or -1)
        if message and not self.session.chat.raw:
            self.finder.open(query, message)


_HELP_SECTIONS = {
    "In the draft": Draft.BINDINGS,
    "Anywhere": ChatScreen.BINDINGS,
    "On a message": Transcript.BINDINGS,
    "In the editor": Editor.BINDINGS,
    "In the inspector": [*TokensPane.BINDINGS, *Inspector.BINDINGS, *PromptPage.BINDINGS],
}

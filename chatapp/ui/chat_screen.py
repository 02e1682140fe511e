"""What each key and command does on the chat screen."""

import time
from typing import ClassVar, Protocol, cast

from textual.binding import Binding, BindingType

from chatapp.chat.tree import Chat, Message
from chatapp.errors import ChatappError
from chatapp.prompts.thinking import split_thinking
from chatapp.session import steering
from chatapp.session.commands import Show, SlashCommand, as_message, is_command, run_command
from chatapp.session.turn import Turn
from chatapp.store.chats import ChatSummary
from chatapp.ui import menus
from chatapp.ui.canvas import key
from chatapp.ui.chat_view import ChatView
from chatapp.ui.composer import Editor
from chatapp.ui.dialogs import Reader
from chatapp.ui.draft import Draft
from chatapp.ui.help import help_lines
from chatapp.ui.inspector import Inspector, PromptPage
from chatapp.ui.markdown import code_blocks
from chatapp.ui.tokens_pane import TokensPane
from chatapp.ui.transcript import Transcript
from chatapp.ui.welcome import EXAMPLE
from chatapp.views.reference import setting_lines

_SECOND_PRESS_SECONDS = 2


class _Host(Protocol):
    def use_theme(self, name: str) -> None: ...
    def edit_outside(self, text: str) -> str: ...


class ChatScreen(ChatView):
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
                composer.edit(None)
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
                self.composer.edit(None)
                self.transcript.selected = None

    def action_interrupt(self) -> None:
        field = self.composer.start if self.focused is self.composer.start else self.composer.field
        with self.acting():
            if self.session.turn:
                self.session.stop()
            elif field.value:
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
                self.composer.edit(None)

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

    # The selected message

    def on_transcript_selected(self, event: Transcript.Selected) -> None:
        message = self.transcript.selected
        self.sync()
        if message and message.reply and event.offset is not None:
            self.show_inspector("tokens")
            self.inspector.tokens.point_at(len(message.content[: event.offset].encode()), message.content.encode())

    def action_edit(self) -> None:
        with self.acting():
            self._edit(self._selected())

    def action_continue(self) -> None:
        with self.acting():
            self._run(steering.continued(self._selected(), self.session.vocabulary))

    def action_regenerate_selected(self) -> None:
        with self.acting():
            self._run(steering.regenerated(self._selected()))

    def action_branch(self, step: int) -> None:
        with self.acting():
            self.session.switch_branch(self._selected(), step)
        if self.transcript.selected:
            self.transcript.reveal(self.transcript.selected)

    def action_copy(self, block: int = 0) -> None:
        with self.acting():
            message = self._selected()
            text = split_thinking(message.content).answer if message.role == "assistant" else message.content
            blocks = code_blocks(text)
            if block > len(blocks):
                raise ChatappError(f"This message has no code block {block}.")
            self.app.copy_to_clipboard(blocks[block - 1] if block else text)
            self.notice.say(f"Copied code block {block}." if block else "Copied.")

    def _selected(self) -> Message:
        return self.transcript.selected or self.session.last()

    def _edit(self, message: Message) -> None:
        self.session.require_idle()
        self.composer.edit(message)
        if steering.is_reply(message):
            self.inspector.open_tab("healing")

    def _run(self, turn: Turn) -> None:
        self.session.run(turn)
        self._watch_reply()

    def _watch_reply(self) -> None:
        self.transcript.reload()
        self.transcript.follow()
        if self.focused is self.composer.start:
            self.set_focus(self.composer.draft)
        if self.transcript.selected:
            self.transcript.selected = self.transcript.messages[-1]

    # The inspector

    def action_toggle_inspector(self) -> None:
        if self.inspector.has_focus_within:
            self.set_focus(self.composer.field)
        self.show_inspector(shown=not self.inspector.display)

    def action_next_tab(self) -> None:
        if self.inspector.display:
            self.inspector.action_step(1)
        self.show_inspector()

    def action_inspect(self) -> None:
        self.sync()
        self.show_inspector("tokens")
        self.set_focus(self.inspector.pane)
        self.inspector.tokens.point_at(0, b"")

    def on_tokens_pane_picked(self, event: TokensPane.Picked) -> None:
        with self.acting():
            if isinstance(message := self.inspector.subject, Message):
                self._run(steering.picked(message, event.index, event.alternative, self.session.vocabulary))
                self.set_focus(self.composer.draft if self.session.chat.raw else self.transcript)

    def action_open_prompt_raw(self) -> None:
        with self.acting():
            if (text := self.inspector.prompt_text()) is None:
                raise ChatappError("There is no prompt yet: type a message first.")
            self.session.open(Chat(raw=True, draft=text, settings=self.session.chat.settings | {"special": True}))
            self.notice.say("Raw mode, with control spellings read as control tokens. Ctrl+N goes back to chat.")

    # Commands and menus

    def action_command(self, text: str) -> None:
        with self.acting():
            self._run_command(text)

    def action_palette(self) -> None:
        def chosen(entry: Binding | SlashCommand) -> None:
            if isinstance(entry, Binding):
                self.call_later(self.run_action, entry.action)
            elif entry.arguments[:1] in ("", "["):
                self.action_command(f"/{entry.name}")
            else:
                self.composer.draft.value = f"/{entry.name} {self.session.draft}"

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
                push(menus.models_menu(lambda name: self.action_command(f"/model {name}")))
            case "theme" if request.argument:
                cast(_Host, self.app).use_theme(request.argument)
            case "theme":
                push(menus.themes_menu(lambda name: self.action_command(f"/theme {name}")))
            case "workbench":
                from chatapp.ui.workbench import Workbench

                push(Workbench(session, request.argument))
            case "delete":
                push(menus.deletion(session, session.chat.id, session.chat.title, self.acting, self.sync))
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

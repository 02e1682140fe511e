"""The chat screen: declares its keys, and hands each to the object that acts on it."""

import asyncio
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from chatapp.session.manager import Session
from chatapp.ui.canvas import key
from chatapp.ui.chat.commands import Commands
from chatapp.ui.chat.sending import Sending
from chatapp.ui.chat.steering import Steering
from chatapp.ui.chat.transcript import Transcript
from chatapp.ui.chat.view import ChatView
from chatapp.ui.inspector.tokens_pane import TokensPane
from chatapp.ui.recovery import Recovers

_REFRESH_SECONDS = 1


class ChatScreen(Recovers, Screen[None]):
    AUTO_FOCUS = "#draft"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "sending('escape')", "Stop the reply, or go back to the draft", "esc"),
        key("ctrl+c", "sending('interrupt')", "Stop the reply; else clear the draft; twice on an empty one quits"),
        key("shift+tab", "select_last", "Select the last message"),
        key("pageup", "page(-1)", "Scroll the chat", "pgup, pgdn"),
        key("pagedown", "page(1)"),
        key("f1", "command('/help')", "Help"),
        key("f2", "toggle_inspector", "Inspector on and off"),
        key("f3", "sending('begin_reply')", "Begin the reply yourself"),
        key("f4", "next_tab", "The inspector's next tab"),
        key("f5", "sending('example')", "Run a healing example"),
        key("f6", "command('/workbench')", "Token workbench"),
        key("ctrl+r", "command('/regen')", "Regenerate"),
        key("ctrl+n", "command('/new')", "New chat"),
        key("ctrl+o", "command('/chats')", "Chats and search"),
        key("ctrl+f", "find", "Find in this chat"),
        key("ctrl+l", "command('/model')", "Models"),
        key("ctrl+g", "sending('edit_outside')", "Edit the draft in $EDITOR"),
        key("ctrl+t", "toggle_thinking", "Fold and unfold thinking"),
        key("ctrl+p", "palette", "Command palette"),
        key("ctrl+q", "app.quit", "Quit"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.view = ChatView(self, session, lambda: self.action_sending("submit"))
        self.takes_keys = asyncio.Event()
        self._steering = Steering(self.view)
        self._commands = Commands(self.view, self._steering)
        self._sending = Sending(self.view, self._commands.run)

    def compose(self) -> ComposeResult:
        self.view.fit(*self.app.size)
        yield from self.view.compose()

    def on_mount(self) -> None:
        view = self.view
        view.sync()
        self.takes_keys.set()
        self.call_after_refresh(view.session.load_model, view.wake)
        self.call_after_refresh(view.session.chats.scrub)
        self.set_interval(_REFRESH_SECONDS, lambda: self.call_later(view.refresh))

    def on_resize(self, event: events.Resize) -> None:
        self.view.fit(*event.size)
        self.view.frames.request()

    def on_descendant_focus(self) -> None:
        view = self.view
        if self.focused and view.composer in self.focused.ancestors and not view.composer.editing:
            view.transcript.selected = None
        if view.finder.display and self.focused is not view.finder:
            view.finder.close()
        view.frames.request(urgent=True)

    def on_transcript_selected(self, event: Transcript.Selected) -> None:
        view, message = self.view, self.view.transcript.selected
        view.sync()
        if message and message.reply and event.offset is not None:
            view.show_inspector("tokens")
            view.inspector.point_at(event.offset)

    def on_tokens_pane_picked(self, event: TokensPane.Picked) -> None:
        self.action_steer("pick", event.subject, event.index, event.alternative)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The inspector, the editor and raw text have their own uses for these keys."""
        view = self.view
        if action == "page":
            return view.transcript.display and not (view.inspector.has_focus_within or view.composer.editing)
        return action != "select_last" or not view.inspector.has_focus_within

    def action_sending(self, method: str) -> None:
        with self.view.acting():
            getattr(self._sending, method)()

    def action_steer(self, method: str, *arguments: object) -> None:
        with self.view.acting():
            getattr(self._steering, method)(*arguments)

    def action_command(self, text: str) -> None:
        self._commands.act(text)

    def action_palette(self) -> None:
        self._commands.open_palette()

    def action_select_last(self) -> None:
        view, transcript = self.view, self.view.transcript
        if transcript.messages and transcript.display and not view.composer.editing:
            transcript.select(transcript.messages[-1])
            transcript.follow()
            self.set_focus(transcript)
        elif view.inspector.display:
            self.set_focus(view.inspector.pane)

    def action_page(self, count: int) -> None:
        self.view.transcript.action_scroll_pages(count)

    def action_find(self) -> None:
        self.view.finder.open()

    def action_toggle_thinking(self) -> None:
        self.view.transcript.shows_thinking = not self.view.transcript.shows_thinking
        self.view.transcript.redraw()

    def action_toggle_inspector(self) -> None:
        view = self.view
        if view.inspector.has_focus_within:
            self.set_focus(view.composer.field)
        view.show_inspector(shown=not view.inspector.display)

    def action_next_tab(self) -> None:
        if self.view.inspector.display:
            self.view.inspector.action_step(1)
        self.view.show_inspector()

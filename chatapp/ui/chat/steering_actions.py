"""What the keys do on a selected message and in the inspector."""

from chatapp.chat.tree import Chat, Message
from chatapp.errors import ChatappError
from chatapp.prompts.thinking import split_thinking
from chatapp.session import steering
from chatapp.session.turn import Turn
from chatapp.ui.chat.transcript import Transcript
from chatapp.ui.chat.view import ChatView
from chatapp.ui.inspector.tokens_pane import TokensPane
from chatapp.ui.text.markdown import code_blocks


class SteeringActions(ChatView):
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
        if self.composer.has_changes:
            self.notice.say("This is your unfinished edit. Ctrl+Z gives the original.")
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
            self.notice.say("Raw mode, with control spellings read as control tokens. Ctrl+O has the chat you left.")

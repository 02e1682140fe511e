"""What the keys do on a selected message and in the inspector."""

from chatapp.chat.reply import Token
from chatapp.chat.tree import Chat, Draft, Message
from chatapp.errors import ChatappError
from chatapp.session import steering
from chatapp.ui.chat.view import ChatView
from chatapp.ui.text.markdown import code_blocks


class Steering:
    def __init__(self, view: ChatView) -> None:
        self._view, self._session = view, view.session

    @property
    def _selected(self) -> Message:
        return self._view.transcript.selected or self._session.last()

    def edit(self, message: Message | None = None) -> None:
        view, message = self._view, message or self._selected
        self._session.require_idle()
        view.composer.edit(message)
        if message.id in self._session.draft.edits:
            view.notice.say("This is your unfinished edit. Ctrl+Z gives the original.")
        if message.is_reply:
            view.inspector.open_tab("healing")

    def keep_edit(self) -> None:
        composer = self._view.composer
        if composer.editing:
            self._session.add(steering.rewritten(composer.editing, composer.editor.value))
            composer.finish_edit()

    def go_on(self) -> None:
        self._view.run(steering.continued(self._selected, self._session.model.vocabulary))

    def regenerate(self) -> None:
        self._view.run(steering.regenerated(self._selected))

    def switch_branch(self, step: int) -> None:
        transcript = self._view.transcript
        self._session.switch_branch(self._selected, step)
        transcript.reload()
        if transcript.selected:
            transcript.reveal(transcript.selected)

    def copy(self, block: int = 0) -> None:
        text = self._selected.answer
        blocks = code_blocks(text)
        if block > len(blocks):
            raise ChatappError(f"This message has no code block {block}.")
        self._view.screen.app.copy_to_clipboard(blocks[block - 1] if block else text)
        self._view.notice.say(f"Copied code block {block}." if block else "Copied.")

    def inspect(self) -> None:
        view = self._view
        view.sync()
        view.show_inspector("tokens")
        view.screen.set_focus(view.inspector.pane)
        view.inspector.point_at(0)

    def pick(self, message: Message, index: int, alternative: Token) -> None:
        view = self._view
        if message.id in self._session.chat.messages:  # Another chat may have been opened since the click.
            view.run(steering.picked(message, index, alternative, self._session.model.vocabulary))
            view.screen.set_focus(view.transcript if view.transcript.display else view.composer.draft)

    def open_prompt_raw(self) -> None:
        session = self._session
        if (text := self._view.inspector.prompt_text()) is None:
            raise ChatappError("There is no prompt yet: type a message first.")
        session.open(Chat(raw=True, draft=Draft(text), settings=session.chat.settings | {"special": True}))
        self._view.notice.say("Raw mode, with control spellings read as control tokens. Ctrl+O has the chat you left.")

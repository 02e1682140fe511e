"""Where the user types: the draft, the reply start, and the editor of an earlier message."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.timer import Timer

from chatapp.chat.reply import Token
from chatapp.chat.tree import Message
from chatapp.engine.pipeline.cuts import tokens_of
from chatapp.session import steering
from chatapp.session.commands import is_command
from chatapp.session.manager import Session, pause_after
from chatapp.session.turn import Turn
from chatapp.ui.background import LatestJob
from chatapp.ui.canvas import key
from chatapp.ui.chat.draft import Draft
from chatapp.ui.field import Field
from chatapp.ui.vocabulary import model_vocabulary, shared_tokenizer
from chatapp.views.figures import summary
from chatapp.views.wording import counted

_SHOWN_PIECES = 500
# Counting and drawing a longer draft at each key would slow the engine, which is reading it.
_COUNTED_AT_EACH_KEY = 1000
_UNSAVED_KEYS = 20
_PLACEHOLDER = "Type a message, or / for commands"
_RAW_PLACEHOLDER = "Type the start of a text"


class Editor(Field):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "submit", "Ask again, or go on with a reply from the cursor"),
        key("ctrl+s", "screen.keep_edit", "Keep the text as it is, generating nothing"),
    ]


class Composer(VerticalGroup):
    """The session holds the draft and the reply start; these fields show them."""

    def __init__(self, session: Session, on_change: Callable[[], None], on_submit: Callable[[], None]) -> None:
        super().__init__()
        self.editing: Message | None = None
        self.pieces: Sequence[Token] = ()  # the end of the draft
        self.is_typing = False  # the user has typed since the last reply began
        self.draft = Draft(session, self._draft_edited, on_submit)
        self.start = Field("start", on_edit=self._start_edited, on_submit=on_submit)
        self.editor = Editor("editor", on_edit=self._editor_edited, on_submit=on_submit)
        self._unfinished: dict[int, str] = {}  # edits that were left, by message id
        self._session = session
        self._on_change = on_change
        self._is_syncing = False
        self._pause: Timer | None = None
        self._title = ""
        self._keys = 0
        self._counted: tuple[object, str, bool] = (None, "", False)
        self._counter = LatestJob(self, lambda _: self._show_count(None))

    def compose(self) -> ComposeResult:
        self.start.border_title = " Reply starts with "
        yield from (self.draft, self.start, self.editor)

    def on_mount(self) -> None:
        self.watch(self.editor, "selection", self._editor_edited, init=False)

    def on_unmount(self) -> None:
        self._counter.close()

    @property
    def field(self) -> Field:
        return self.editor if self.editing else self.draft

    @property
    def has_changes(self) -> bool:
        return self.editing is not None and self.editor.value != self.editing.content

    def sync(self) -> None:
        """Show what the session holds, which sending, a refusal or another chat may have changed."""
        session, turn = self._session, self._session.turn
        is_completing = session.chat.raw and turn is not None
        self._is_syncing = True
        self.draft.value = turn.answer.content if turn and is_completing and turn.is_in_chat else session.draft
        self.draft.read_only = is_completing
        self.start.value = session.reply_start
        self._is_syncing = False
        self.is_typing &= turn is None
        self.set_class(bool(session.reply_start), "-has-start")
        title = f"Message ({len(session.queued)} waiting)" if session.queued else "Message"
        if self.editing:
            title = "Edit: the reply goes on from the cursor" if steering.is_reply(self.editing) else "Edit"
        title = self._raw_title() if session.chat.raw else title
        if title != self._title:
            self._title, self.border_title = title, Content(title)
            self.draft.placeholder = _RAW_PLACEHOLDER if session.chat.raw else _PLACEHOLDER
        if not is_completing:
            self._count(waits=self.is_typing)

    def edit(self, message: Message | None) -> None:
        """Open a message in the editor or, with None, go back to the draft. An edit that is left is kept."""
        if self.editing and self.has_changes:
            self._unfinished[self.editing.id] = self.editor.value
        self.editing = message
        self.set_class(message is not None, "-editing")
        self.editor.load_text("")
        self.editor.value = message.content if message else ""
        self.editor.history.clear()
        if message and message.id in self._unfinished:
            self.editor.value = self._unfinished.pop(message.id)
        self.screen.set_focus(self.field)
        self.call_after_refresh(self.editor.scroll_cursor_visible)

    def finish_edit(self) -> None:
        """The edit is in the chat now."""
        self.editing = None
        self.edit(None)

    def edited_turn(self) -> Turn | None:
        """What Enter in the editor would ask for."""
        if self.editing is None:
            return None
        text = self.editor.before_cursor if steering.is_reply(self.editing) else self.editor.value
        return steering.edited(self.editing, text)

    def _raw_title(self) -> str:
        """Raw mode has no transcript, so this says which completion is shown and how it ended."""
        chat = self._session.chat
        if self._session.turn or chat.leaf is None:
            return "Raw text"
        last, versions = chat.messages[chat.leaf], chat.children(None)
        place = f"{versions.index(last) + 1}/{len(versions)}" if last in versions and len(versions) > 1 else ""
        return " · ".join(filter(None, ["Raw text", place, summary(last.reply) if last.reply else ""]))

    def _draft_edited(self) -> None:
        if not self._is_syncing:
            self._session.draft = self.draft.value
            self._edited()

    def _start_edited(self) -> None:
        if not self._is_syncing:
            self._session.reply_start = self.start.value
            self._edited()

    def _editor_edited(self) -> None:
        if self.editing:
            self._edited()

    def _edited(self) -> None:
        session = self._session
        self.is_typing = session.turn is None
        self._read_ahead(settled=False)
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(pause_after(self.field.value), self._paused)
        self._keys += 1
        if self._keys % _UNSAVED_KEYS == 0:
            session.save()
        self._count(waits=self._keys % _UNSAVED_KEYS != 0)
        self._on_change()

    def _paused(self) -> None:
        self._read_ahead(settled=True)
        self._session.save()
        self._count(waits=False)
        self._on_change()

    def _read_ahead(self, settled: bool) -> None:
        if self.editing and self.editor.value.strip():
            self._session.read_ahead(settled, self.edited_turn())
        elif not is_command(self._session.draft) and self._session.draft != "/":
            self._session.read_ahead(settled)

    def _count(self, waits: bool) -> None:
        """With `waits`, a small change to a long text is left for the next pause."""
        source, text = model_vocabulary(self._session), self.field.value
        special = self._session.chat.raw and self._session.settings.special
        before = self._counted
        is_slight = before[::2] == (source, special) and abs(len(text) - len(before[1])) < _UNSAVED_KEYS
        if before == (source, text, special) or (waits and is_slight and len(text) > _COUNTED_AT_EACH_KEY):
            return
        self._counted = (source, text, special)

        def tokenize() -> tuple[int, Sequence[Token]] | None:
            if source is None:
                return None
            tokenizer = shared_tokenizer(source)
            ids = tokenizer.encode(text, special=special)
            return len(ids), tokens_of(tokenizer, ids[-_SHOWN_PIECES:])

        self._counter.submit(tokenize, self._show_count)

    def _show_count(self, result: tuple[int, Sequence[Token]] | None) -> None:
        if (subtitle := counted(result[0], "token") if result else "") != self.border_subtitle:
            self.border_subtitle = subtitle
        self.pieces = result[1] if result else ()
        self._on_change()

"""Where the user types: the draft, the reply start, and the editor of an earlier message."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalGroup
from textual.content import Content

from chatapp.chat.reply import Token
from chatapp.chat.tree import Message
from chatapp.engine.pipeline.cuts import tokens_of
from chatapp.session import steering
from chatapp.session.manager import Session
from chatapp.session.turn import Turn
from chatapp.session.typing_pause import TypingPause
from chatapp.ui.background import LatestJob
from chatapp.ui.canvas import key
from chatapp.ui.chat.draft import DraftField
from chatapp.ui.field import Field
from chatapp.ui.recovery import Recovers
from chatapp.ui.vocabulary import shared_tokenizer
from chatapp.views.figures import summary
from chatapp.views.origin import origin
from chatapp.views.wording import counted

_SHOWN_PIECES = 500
# Counting and drawing a longer draft at each key would slow the engine, which is reading it.
_COUNTED_AT_EACH_KEY = 1000
_SLIGHT_CHANGE = 20
_PLACEHOLDER = "Type a message, or / for commands"
_RAW_PLACEHOLDER = "Type the start of a text"


class Editor(Field):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "submit", "Ask again, or go on with a reply from the cursor"),
        key("ctrl+s", "screen.steer('keep_edit')", "Keep the text as it is, generating nothing"),
    ]


class Composer(Recovers, VerticalGroup):
    """The fields show `session.draft`. A field that differs from it after an edit has been changed by the user."""

    def __init__(self, session: Session, on_change: Callable[[], None], on_submit: Callable[[], None]) -> None:
        super().__init__()
        self.editing: Message | None = None
        self.pieces: Sequence[Token] = ()  # the last tokens of the text being typed
        self.draft = DraftField(session, self._draft_edited, self._typed, on_submit)
        self.start = Field("start", on_edit=self._start_edited, on_submit=on_submit)
        self.editor = Editor("editor", on_edit=self._editor_edited, on_submit=on_submit)
        self._session = session
        self._on_change = on_change
        self._has_typed = False  # since the last reply began
        self._pause = TypingPause(session, self._paused)
        self._title = ""
        self._counted: tuple[object, str, bool] = (None, "", False)
        self._counter = LatestJob(self, lambda _: self._show_count(None))

    def compose(self) -> ComposeResult:
        self.start.border_title = " Reply starts with "
        yield from (self.draft, self.start, self.editor)

    def on_mount(self) -> None:
        self.watch(self.editor, "selection", self._editor_edited, init=False)

    def on_unmount(self) -> None:
        self._pause.cancel()
        self._counter.close()

    @property
    def field(self) -> Field:
        return self.editor if self.editing else self.draft

    @property
    def has_text_to_preview(self) -> bool:
        """Whether the user is typing something that the model would be given."""
        draft = self._session.draft
        is_command = draft.text.startswith("/") and self._session.mode.has_transcript
        return self._has_typed and bool(self.editing or ((draft.text.strip() or draft.reply_start) and not is_command))

    def reset(self) -> None:
        """Show the session's draft afresh, so that Undo cannot bring back the text of another chat."""
        self.edit(None)
        self.sync()
        for field in (self.draft, self.start):
            field.history.clear()
        self._has_typed = not self._session.mode.has_transcript and not self._session.chat.messages

    def sync(self) -> None:
        """Show what the session holds, which sending, a refusal or a raw completion may have changed."""
        session, draft = self._session, self._session.draft
        has_transcript = session.mode.has_transcript
        is_completing = session.turn is not None and not has_transcript
        self.draft.value, self.start.value = draft.text, draft.reply_start
        self.draft.read_only = is_completing
        self._has_typed &= session.turn is None
        self.set_class(bool(draft.reply_start) or self.start.has_focus, "-has-start")
        if (title := self._message_title() if has_transcript else self._raw_title()) != self._title:
            self._title, self.border_title = title, Content(title)
            self.draft.placeholder = _PLACEHOLDER if has_transcript else _RAW_PLACEHOLDER
        if not is_completing:
            self._count(waits=self._has_typed)

    def edit(self, message: Message | None) -> None:
        """Open a message in the editor or, with None, go back to the draft. The session keeps an unfinished edit."""
        self.editing = None
        self.editor.load_text("")
        if message:
            self.editor.value = message.content
            self.editor.history.clear()
            self.editor.value = self._session.draft.edits.get(message.id, message.content)
            self.editing = message
            self._typed()
        self.set_class(message is not None, "-editing")
        self.screen.set_focus(self.field)
        self.call_after_refresh(self.editor.scroll_cursor_visible)

    def finish_edit(self) -> None:
        """The edit has been sent or kept, so it is no longer unfinished."""
        if self.editing:
            self._session.draft.edits.pop(self.editing.id, None)
        self.edit(None)
        self._session.save()

    def edited_turn(self) -> Turn | None:
        """What Enter in the editor would ask for."""
        if self.editing is None:
            return None
        return steering.edited(self.editing, self.editor.before_cursor if self.editing.is_reply else self.editor.value)

    def _message_title(self) -> str:
        if self.editing:
            return "Edit: the reply goes on from the cursor" if self.editing.is_reply else "Edit"
        return f"Message ({len(queued)} waiting)" if (queued := self._session.draft.queued) else "Message"

    def _raw_title(self) -> str:
        """Raw mode has no transcript, so this says which completion is shown, how it ended and what wrote it."""
        chat = self._session.chat
        if self._session.turn or chat.leaf is None:
            return "Raw text"
        last, versions = chat.messages[chat.leaf], chat.children(None)
        place = f"{versions.index(last) + 1}/{len(versions)}" if last in versions and len(versions) > 1 else ""
        about = [summary(last.reply), origin(last.reply) if place else ""] if last.reply else []
        return " · ".join(filter(None, ["Raw text", place, *about]))

    def _draft_edited(self) -> None:
        if (text := self.draft.value) != self._session.draft.text:
            self._session.draft.type(text)
            self._typed()

    def _start_edited(self) -> None:
        if (text := self.start.value) != self._session.draft.reply_start:
            self._session.draft.reply_start = text
            self._typed()

    def _editor_edited(self) -> None:
        if self.editing:
            self._session.draft.note_edit(self.editing, self.editor.value)
            self._typed()

    def _typed(self) -> None:
        text = self.field.value
        self._has_typed = self._session.turn is None
        self._pause.key(text, self.edited_turn() if text.strip() else None)
        self._count(waits=True)
        self._on_change()

    def _paused(self) -> None:
        self._count(waits=False)
        self._on_change()

    def _count(self, waits: bool) -> None:
        """Count the tokens of the text being typed. With `waits`, a small change to a long text waits for a pause."""
        source, text = self._session.model.tokenizer_source, self.field.value
        special = not self._session.mode.has_transcript and self._session.settings.special
        before = self._counted
        is_slight = before[::2] == (source, special) and abs(len(text) - len(before[1])) < _SLIGHT_CHANGE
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

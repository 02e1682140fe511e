"""The panel beside the chat: a message's tokens, its healing and its prompt."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from chatapp.chat.alignment import reply_ends
from chatapp.chat.prompt_record import whole_prompt
from chatapp.chat.reply import Healing, Token
from chatapp.chat.tree import Message
from chatapp.engine.pipeline.cuts import nothing_to_heal, tokens_of
from chatapp.errors import ChatappError
from chatapp.safetext import one_line
from chatapp.session.manager import Session
from chatapp.tokens import Tokenizer
from chatapp.ui.background import LatestJob
from chatapp.ui.canvas import Canvas, Label, Page, key, theme_of
from chatapp.ui.inspector.tokens_pane import TokensPane
from chatapp.ui.recovery import Recovers
from chatapp.ui.text.rows import Row, spread, wrapped_lines
from chatapp.ui.vocabulary import shared_tokenizer
from chatapp.views.figures import tenths
from chatapp.views.healing import healing_lines
from chatapp.views.prompt import prompt_lines, prompt_title

TABS = ("tokens", "healing", "prompt")
_TAB_GAP = "   "
_HOW_TO_HEAL = "F3 begins the reply in your own words, and e on a reply cuts it anywhere."


@dataclass(frozen=True)
class Typing:
    """What the inspector shows while the user types: the draft's tokens, and the engine's preview of the turn."""

    pieces: Sequence[Token]


class PromptPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [key("r", "screen.steer('open_prompt_raw')", "Open the prompt in raw mode")]


class Inspector(Recovers, Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "step(1)", "Next and previous tab", "tab, shift+tab"),
        key("shift+tab", "step(-1)"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.tab = TABS[0]
        self.subject: Message | Typing | None = None
        self.tokens = TokensPane()
        self._healing = Page("healing")
        self._prompt = PromptPage("prompt", from_end=True)
        self._tabs = Label(self._tab_rows, "tabs")
        self._session = session
        self._tokenized: tuple[object, Sequence[Token]] = (None, ())
        self._tokenizer = LatestJob(self, lambda _: None)

    @property
    def pane(self) -> Canvas:
        return (self.tokens, self._healing, self._prompt)[TABS.index(self.tab)]

    def compose(self) -> ComposeResult:
        self._healing.display = self._prompt.display = False
        yield from (self._tabs, self.tokens, self._healing, self._prompt)

    def on_unmount(self) -> None:
        self._tokenizer.close()

    def open_tab(self, tab: str) -> None:
        before, self.tab = self.pane, tab
        if before is not self.pane:
            had_focus = self.screen.focused is before
            self.pane.display = True
            if had_focus:
                self.screen.set_focus(self.pane)
            before.display = False
        self.show(self.subject)

    def action_step(self, step: int) -> None:
        self.open_tab(TABS[(TABS.index(self.tab) + step) % len(TABS)])

    def on_click(self, event: events.Click) -> None:
        if self._tabs.region.contains_point(event.screen_offset):
            cell = event.screen_offset - self._tabs.region.offset
            self.open_tab(TABS[sum(cell.x >= len(_TAB_GAP.join(TABS[:count])) + 1 for count in (1, 2))])

    def show(self, subject: Message | Typing | None) -> None:
        self.subject = subject
        if self.display:
            {"tokens": self._show_tokens, "healing": self._show_healing, "prompt": self._show_prompt}[self.tab]()
            self._tabs.redraw()

    def point_at(self, offset: int) -> None:
        """Put the Tokens tab's cursor on the first token of the character at this offset of the message."""
        subject = self.subject
        ends = reply_ends(subject.content, subject.reply) if isinstance(subject, Message) and subject.reply else []
        index = bisect_right(ends, offset)
        self.tokens.point_at(min(index, bisect_left(ends, ends[index - 1]) + 1) if index and offset else 0)

    def prompt_text(self) -> str | None:
        """The prompt that the Prompt tab shows, with its reply start."""
        subject, prepared = self.subject, self._session.prepared
        if isinstance(subject, Message) and subject.reply:
            return whole_prompt(self._session.chat, subject).text + subject.reply.start
        return prepared.prompt.text + prepared.start if isinstance(subject, Typing) and prepared.prompt else None

    def _tab_rows(self, width: int) -> list[Row]:
        theme = theme_of(self)
        names: list[Segment] = []
        for tab in TABS:
            style = theme.palette.accent + Style(underline=True) if tab == self.tab else theme.palette.muted
            names += [Segment(tab.capitalize(), style), Segment(_TAB_GAP)]
        about = "as you type" if isinstance(self.subject, Typing) else "f4"
        return [spread(names, [Segment(about, theme.palette.muted)], width), self._subtitle()]

    def _subtitle(self) -> Row:
        subject = self.subject
        reply = subject.reply if isinstance(subject, Message) else None
        usage = reply.usage if reply else self._session.prepared.usage if isinstance(subject, Typing) else None
        palette = theme_of(self).palette
        if self.tab == "tokens" and reply:
            scale = (Segment(tenths(share), palette.chance(share)) for share in (0, 0.2, 0.5, 0.8))
            return [*scale, Segment(" probability, in tenths", palette.muted)]
        return [Segment(prompt_title(usage), palette.muted)] if usage and self.tab == "prompt" else []

    def _show_tokens(self) -> None:
        subject, note = self.subject, "Tokens appear here as you type, and as the reply arrives."
        if isinstance(subject, Typing):
            self.tokens.show(None, subject.pieces, (), note)
        elif subject is None:
            self.tokens.show(None, (), (), note)
        elif reply := subject.reply:
            try:
                # A saved reply's tokens are unpacked on first use, which is when any damage shows.
                reply.typed[:1], reply.tokens[:1]
                tokens = [*reply.tokens, *self._pieces_of(subject)] if reply.finish == "edited" else reply.tokens
                self.tokens.show(subject, reply.typed, tokens, "No tokens yet.")
            except ChatappError as error:
                self.tokens.show(subject, (), (), one_line(str(error)))
        else:
            self.tokens.show(subject, self._pieces_of(subject), (), "Its pieces appear once a vocabulary is loaded.")

    def _pieces_of(self, message: Message) -> Sequence[Token]:
        """The text that the user typed into a message has no record of its tokens, so it is tokenized now."""
        source = self._session.model.tokenizer_source
        wanted = (message, source)

        def tokenize(tokenizer: Tokenizer) -> Sequence[Token]:
            recorded = max(reply_ends(message.content, message.reply), default=0) if message.reply else 0
            return tokens_of(tokenizer, tokenizer.encode(message.content[recorded:], continues=recorded > 0))

        def done(pieces: Sequence[Token]) -> None:
            if self._tokenized[0] == wanted:
                self._tokenized = (wanted, pieces)
                self.show(self.subject)

        if self._tokenized[0] != wanted:
            self._tokenized = (wanted, ())
            if source:
                self._tokenizer.submit(lambda: tokenize(shared_tokenizer(source)), done)
        return self._tokenized[1]

    def _show_healing(self) -> None:
        subject, prepared, palette = self.subject, self._session.prepared, theme_of(self).palette
        healing: Healing | None = None
        typed = ""
        if isinstance(subject, Typing) and prepared.error:
            healing = Healing("", reason=one_line(prepared.error))
        elif isinstance(subject, Typing):
            healing, typed = prepared.healing, prepared.start
            if healing is None and typed:
                return  # The last preview stays on screen until the engine has made the new one.
        elif subject and subject.reply:
            healing, typed = subject.reply.healing, subject.reply.start
        shown = healing or nothing_to_heal("", "")
        advice = [] if typed else [Text(), Text(_HOW_TO_HEAL)]
        self._healing.show(
            (shown, typed), lambda width: wrapped_lines(healing_lines(shown, typed, palette, width) + advice, width)
        )

    def _show_prompt(self) -> None:
        subject, prepared, palette = self.subject, self._session.prepared, theme_of(self).palette
        chat, reply = self._session.chat, subject.reply if isinstance(subject, Message) else None

        def lines() -> list[Text]:
            if isinstance(subject, Message) and reply:
                return prompt_lines(whole_prompt(chat, subject), reply.start, reply.usage, palette)
            if isinstance(subject, Typing) and prepared.prompt:
                return prompt_lines(prepared.prompt, prepared.start, prepared.usage, palette)
            note = prepared.error if isinstance(subject, Typing) else None
            return [Text(one_line(note or "Select a reply, or type a message, to see its prompt."), palette.muted)]

        self._prompt.show(
            (subject, reply.prompt, reply.start, reply.usage.cached)
            if reply
            else (isinstance(subject, Typing), prepared.prompt, prepared.start, prepared.error),
            lambda width: wrapped_lines(lines(), width),
        )

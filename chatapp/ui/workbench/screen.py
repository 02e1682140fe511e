"""The token workbench: a text in one tokenizer or two, live."""

import threading
from dataclasses import dataclass
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from chatapp.errors import ChatappError
from chatapp.models.locate import locate_tokenizer
from chatapp.session.manager import Session
from chatapp.tokens import Tokenizer
from chatapp.ui.background import LatestJob
from chatapp.ui.bars import banner, hint_row
from chatapp.ui.canvas import Label, key, theme_of
from chatapp.ui.dialogs.basic import Question
from chatapp.ui.field import Field
from chatapp.ui.recovery import Overlay
from chatapp.ui.text.rows import Row
from chatapp.ui.vocabulary import shared_tokenizer
from chatapp.ui.workbench.analysis import Analysis, analyse
from chatapp.ui.workbench.tokenizer_column import TokenizerColumn

_SAMPLE = "Tokenizers split unbelievably odd words, 1234567 and 🦊 differently. The capital of Fran"


@dataclass
class Bench:
    """What the workbench remembers between one opening and the next."""

    names: list[str]
    text: str = _SAMPLE
    draft: str = ""  # the chat's draft when it was last copied here


class Workbench(Overlay):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape,f6,ctrl+c", "close"),
        key("f2", "choose(0)"),
        key("f3", "choose(1)"),
        key("f4", "toggle_ids"),
    ]

    def __init__(self, session: Session, bench: Bench, second: str = "") -> None:
        super().__init__()
        self.text = Field("text", on_edit=self._analyse)
        self.columns = (TokenizerColumn(), TokenizerColumn())
        self._session = session
        self._bench, self._names = bench, bench.names
        self._names[1] = second or self._names[1]
        if session.draft.text not in ("", bench.draft):
            bench.text = bench.draft = session.draft.text
        self._opened: dict[str, Tokenizer | str] = {}
        self._opening = threading.Lock()
        self._asked: tuple[object, ...] = ()
        self._analyser = LatestJob(self, self.columns[0].show)
        self._counter = LatestJob(self, self.columns[0].show)

    def compose(self) -> ComposeResult:
        theme = theme_of(self)
        title: Row = [
            Segment(" Token workbench", Style(bold=True)),
            Segment(" · the cursor picks the word", theme.palette.muted),
        ]
        self.text.add_class("box")
        self.text.border_title = "Type or paste"
        yield Label(lambda width: [banner(title, width, theme)], "header")
        yield self.text
        yield Horizontal(*self.columns, id="columns")
        yield Label(lambda width: [hint_row("workbench", width, theme)], "hints")

    def on_mount(self) -> None:
        self.set_focus(self.text)
        self.text.value = self._bench.text
        self.text.select_all()
        self.watch(self.text, "selection", self._analyse)

    def on_unmount(self) -> None:
        self._analyser.close()
        self._counter.close()

    def action_choose(self, column: int) -> None:
        def chosen(name: str) -> None:
            self._names[column] = name.strip()
            self._opened.pop(name.strip(), None)
            self._asked = ()
            self._analyse()

        empty = "none" if column else "the model's"
        self.app.push_screen(
            Question(f"A file, user/repo or tiktoken name; empty for {empty}", self._names[column], chosen)
        )

    def action_toggle_ids(self) -> None:
        for column in self.columns:
            column.toggle_ids()

    def _analyse(self) -> None:
        self.columns[1].display = bool(self._names[1])
        names = self._names[: 1 + bool(self._names[1])]
        text, cursor = self.text.value, self.text.cursor_offset
        self._bench.text = text
        before, self._asked = self._asked, (names, text, cursor)
        if before != self._asked:
            self._analyser.submit(lambda: self._results(names, text, cursor), self._show)
        if before[:2] != self._asked[:2]:
            self._counter.submit(lambda: [self._count(name, text) for name in names], self._show_counts)

    def _open(self, name: str) -> Tokenizer | str:
        """The tokenizer, or why it cannot be had. Either answer is kept, since it may have taken a download."""
        with self._opening:
            if name not in self._opened:
                try:
                    own = None if name else self._session.model.tokenizer_source
                    source = own or locate_tokenizer(name or None, self._session.model.choice.model)
                    self._opened[name] = shared_tokenizer(source)
                except ChatappError as error:
                    self._opened[name] = str(error)
            return self._opened[name]

    def _results(self, names: list[str], text: str, cursor: int) -> list[Analysis | str]:
        opened = [self._open(name) for name in names]
        analyses = iter(analyse([each for each in opened if not isinstance(each, str)], text, cursor))
        return [each if isinstance(each, str) else next(analyses) for each in opened]

    def _count(self, name: str, text: str) -> int | None:
        tokenizer = self._open(name)
        return None if isinstance(tokenizer, str) else len(tokenizer.encode(text))

    def _show(self, results: list[Analysis | str]) -> None:
        for column, result in zip(self.columns, results, strict=False):
            column.show(result)

    def _show_counts(self, counts: list[int | None]) -> None:
        for column, count in zip(self.columns, counts, strict=False):
            column.count = count
            column.redraw()

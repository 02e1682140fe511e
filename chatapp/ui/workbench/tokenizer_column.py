"""One tokenizer's side of the workbench."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.text import Text

from chatapp.safetext import one_line
from chatapp.tokens import Word, label
from chatapp.ui.canvas import Canvas
from chatapp.ui.text.pieces import PieceFlow
from chatapp.ui.text.rows import Row, padded, row_of, spread, wrapped, wrapped_lines
from chatapp.ui.workbench.analysis import Analysis
from chatapp.views.token import fact_lines
from chatapp.views.wording import counted


class TokenizerColumn(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.count: int | None = None
        self._result: Analysis | str = "Opening the tokenizer…"
        self._shows_ids = False

    def show(self, result: Analysis | str) -> None:
        self._result = result
        self.redraw()

    def toggle_ids(self) -> None:
        self._shows_ids = not self._shows_ids
        self.redraw()

    def draw(self, width: int, height: int) -> Sequence[Row]:
        result, palette = self._result, self.colours.palette
        if isinstance(result, str):
            return wrapped([Segment(one_line(result), palette.muted)], width)
        count = "" if self.count is None else counted(self.count, "token")
        title = spread([Segment(one_line(result.name), palette.accent)], [Segment(f" {count}", palette.muted)], width)
        if result.current is None:
            return [title]
        facts = [row_of(line) for line in fact_lines(result.tokens[result.current], palette)]
        above = [title, *self._piece_rows(result, result.current, width, max(2, (height - 8) // 2))]
        above += [self._rule("", width), *(facts if height > 16 else facts[:1]), self._rule("merges", width)]
        below = [self._rule("healing cuts → candidates", width), *self._cut_rows(result, width)]
        return [*above, *self._merge_rows(result.word, width, max(1, height - len(above) - len(below))), *below]

    def _rule(self, title: str, width: int) -> Row:
        heading = [Segment(f"{title} " if title else "", self.colours.palette.muted)]
        return padded([*heading, Segment("─" * width, self.colours.faint)], width)

    def _piece_rows(self, result: Analysis, current: int, width: int, height: int) -> list[Row]:
        flow = PieceFlow(width, self.colours, result.differing)
        tokens = result.tokens
        flow.extend([each._replace(piece=str(each.id).encode()) for each in tokens] if self._shows_ids else tokens)
        top = max(0, min(flow.row_of(current) - height // 2, len(flow) - height))
        return flow.rows(top, height, current)

    def _merge_rows(self, word: Word | str | None, width: int, height: int) -> list[Row]:
        palette = self.colours.palette
        if not isinstance(word, Word):
            return wrapped([Segment(one_line(word or ""), palette.muted)], width)
        if word.taken_whole:
            return [[Segment(f"{label(word.text.encode())} is a token as it stands.", palette.muted)]]
        rows: list[Row] = [[Segment(f"{'rank':>7}  ", palette.muted), Segment(" ".join(map(label, word.parts)))]]
        for merge in word.merges[-height:]:
            parts = (
                Segment(f"{label(part)} ", palette.accent if index == merge.index else None)
                for index, part in enumerate(merge.parts)
            )
            rows.append([Segment(f"{merge.rank:>7,}  ", palette.muted), *parts])
        return rows[-height:]

    def _cut_rows(self, result: Analysis, width: int) -> list[Row]:
        palette, line = self.colours.palette, Text()
        for cut in result.healing.cuts:
            line.append_tokens([(label(cut.remainder), palette.accent), (f"→{cut.candidates:,}  ", palette.muted)])
        return wrapped_lines([line or Text("none at the cursor", palette.muted)], width)[:2]

"""One message of the transcript, as rows."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from chatapp.chat.tree import Message
from chatapp.prompts.thinking import split_thinking
from chatapp.safetext import one_line
from chatapp.ui.text.markdown import Markdown, Placed, PlainText
from chatapp.ui.text.rows import Row, spread, styled, text_of, wrapped
from chatapp.ui.themes import Theme
from chatapp.views.figures import summary
from chatapp.views.origin import origin

_NOWHERE = -1


@dataclass(frozen=True)
class Standing:
    """What changes how a message is drawn, apart from the message itself."""

    version: int = 1
    versions: int = 1
    activity: str | None = None  # what is being done for a reply that has not finished
    shows_thinking: bool = False
    is_selected: bool = False
    has_unfinished_edit: bool = False


class MessageView:
    def __init__(self, message: Message, width: int, theme: Theme) -> None:
        self.message = message
        self._width = width
        self._theme = theme
        self._body = (Markdown if message.role == "assistant" else PlainText)(width, theme)
        self._thought = PlainText(width - 2, theme)
        self._body_offset = 0
        self._made_for: object = None
        self._parts: list[list[Placed]] = []

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def update(self, standing: Standing) -> None:
        message = self.message
        state = (standing, len(message.content), message.reply and message.reply.finish)
        if state == self._made_for:
            return
        self._made_for = state
        is_live = standing.activity is not None
        thinking = split_thinking(message.content, not is_live) if message.role == "assistant" else None
        answer = thinking.answer if thinking else message.content
        self._body.grow_to(answer)
        self._body_offset = len(message.content) - len(answer)
        head, thought = [self._title(standing)], []
        if thinking and thinking.thought:
            head.append(self._thinking_title(thinking.thought, thinking.open and is_live, standing.shows_thinking))
            if standing.shows_thinking:
                self._thought.grow_to(thinking.thought)
                thought = [self._thought.done, self._thought.tail]
        ends = [[(_NOWHERE, row) for row in rows] for rows in (head, [*self._footer(standing), []])]
        self._parts = [ends[0], *thought, self._body.done, self._body.tail, ends[1]]

    def rows(self, start: int, end: int) -> list[Row]:
        found: list[Row] = []
        for part in self._parts:
            rows = [row for _, row in part[max(start, 0) : max(end, 0)]]
            if part is self._thought.done or part is self._thought.tail:
                rows = [styled([Segment("▏ "), *row], self._theme.palette.muted) for row in rows]
            found += rows
            start, end = start - len(part), end - len(part)
        return found

    def row_at(self, offset: int, pattern: re.Pattern[str]) -> int:
        """The row that shows the match of `pattern` at this offset of the message."""
        body, above = self._body_rows()
        offsets = [line for line, _ in body]
        end = bisect_right(offsets, offset - self._body_offset)
        if not end:
            return 0
        start = bisect_left(offsets, offsets[end - 1])
        earlier = len(pattern.findall(self.message.content, self._body_offset + offsets[start], offset))
        for y in range(start, end):
            earlier -= len(pattern.findall(text_of(body[y][1])))
            if earlier < 0:
                return above + y
        return above + start

    def offset_at(self, x: int, y: int) -> int | None:
        """The offset in the message of the character at this cell. It is approximate where Markdown hid markers."""
        body, above = self._body_rows()
        if not 0 <= y - above < len(body):
            return None
        line, row = body[y - above]
        text = text_of(row)
        column = bisect_right(range(len(text)), x, key=lambda end: cell_len(text[: end + 1]))
        drawn = "".join(text_of(other) for start, other in body[: y - above] if start == line) + text[: column + 1]
        content = self.message.content
        offset = at = self._body_offset + line
        for word in re.findall(r"\w+", drawn):
            if (found := content.find(word, at)) >= 0:
                at = found + len(word)
                offset = at - 1
        return offset

    def _body_rows(self) -> tuple[list[Placed], int]:
        body = self._body.done + self._body.tail
        return body, len(self) - len(body) - len(self._parts[-1])

    def _title(self, standing: Standing) -> Row:
        theme, is_user = self._theme, self.message.role == "user"
        name = "you" if is_user else one_line(self.message.role)
        title = [Segment(name, Style(color=theme.user, bold=True) if is_user else theme.palette.accent)]
        if standing.has_unfinished_edit:
            title.append(Segment(" · unfinished edit", theme.palette.muted))
        if standing.versions == 1:
            return title
        return spread(title, [Segment(f"‹ {standing.version}/{standing.versions} ›", theme.palette.muted)], self._width)

    def _thinking_title(self, thought: str, is_thinking: bool, is_unfolded: bool) -> Row:
        what = "thinking…" if is_thinking else "thinking"
        title = f"{'▾' if is_unfolded else '▸'} {what} · {len(thought):,} characters · ^t"
        return [Segment(title, self._theme.palette.muted + Style(italic=True))]

    def _footer(self, standing: Standing) -> list[Row]:
        reply, palette = self.message.reply, self._theme.palette
        if reply is None:
            return []
        rows = wrapped([Segment(standing.activity or summary(reply), palette.muted)], self._width)
        if reply.model and not standing.activity and (standing.versions > 1 or standing.is_selected):
            rows += wrapped([Segment(origin(reply), palette.muted)], self._width)
        return rows + (wrapped([Segment(one_line(reply.error), palette.error)], self._width) if reply.error else [])

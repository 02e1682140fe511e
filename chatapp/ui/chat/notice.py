"""The lines above the draft that show remarks and errors."""

from collections.abc import Sequence

from rich.segment import Segment
from textual.timer import Timer

from chatapp.engine.events import Failed, Loading
from chatapp.safetext import one_line
from chatapp.session.manager import Session
from chatapp.ui.canvas import Canvas
from chatapp.ui.chat.activity import loading_text
from chatapp.ui.text.rows import Row, wrapped

_FADE_SECONDS = 6
_MOST_ROWS = 5


class Notice(Canvas):
    """A remark fades, an error stays until the next action, and a standing problem stays until it is solved."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._said = ("", False)
        self._fade: Timer | None = None

    def say(self, text: str = "", *, is_error: bool = False, fades: bool = True) -> None:
        self._said = (text, is_error)
        if self._fade:
            self._fade.stop()
        self._fade = self.set_timer(_FADE_SECONDS, self.say) if text and fades and not is_error else None
        self.redraw()

    def redraw(self) -> None:
        height = len(self.draw(self.size.width or self.screen.size.width, _MOST_ROWS))
        if height != self.size.height:
            self.styles.height = height
        super().redraw()

    def draw(self, width: int, height: int) -> Sequence[Row]:
        status, palette = self._session.model.status, self.colours.palette
        entries = [(self._session.chats.problem or "", True), self._said]
        if isinstance(status, Failed):
            entries.insert(0, (status.reason, True))
        elif isinstance(status, Loading) and status.what:
            entries.insert(0, (loading_text(status), False))
        lines = (
            [Segment(one_line(text), palette.error if bad else palette.muted)]
            for text, bad in dict(entries).items()
            if text
        )
        return [row for line in lines for row in wrapped(line, width)][:_MOST_ROWS]

"""The one owner of what the user has typed and not sent. A front end's fields only show it."""

from collections import deque

from chatapp.chat.tree import Draft, Message


class LiveDraft:
    def __init__(self, saved: Draft) -> None:
        self.text, self.reply_start, self.edits = saved.text, saved.reply_start, dict(saved.edits)
        self.queued: deque[tuple[str, str]] = deque()  # messages sent during a reply, each with its reply start
        self.recalled = ""  # the line of the history that `text` shows, if it shows one
        # Typed text that a recalled line now covers, by the line that it was typed over. The draft itself is under "".
        self._covered: dict[str, str] = {}

    def recall(self, line: str) -> None:
        """Show a line of the history or, with an empty one, the draft again. Typed text is kept until a send."""
        if self.text not in ("", self.recalled):
            self._covered[self.recalled] = self.text
        self.recalled, self.text = line, self._covered.pop(line, line)

    def type(self, text: str) -> None:
        """Take a field's text after an edit. An Undo may have brought back text that a recalled line covered."""
        line = next((line for line, covered in self._covered.items() if covered == text), self.recalled)
        self.recalled, self.text = line, self._covered.pop(line, text)

    def forget_history(self) -> None:
        """Show the draft again, and drop any changes to recalled lines, whose chat may have been deleted."""
        self.recall("")
        self._covered.clear()

    def clear(self, keeping: str = "") -> None:
        """Remove the text that has just been used, all but `keeping`. A draft that it covered comes back."""
        self.text = _joined(keeping, self._covered.pop("", ""))
        self.recalled, self._covered = "", {}

    def note_edit(self, message: Message, text: str) -> None:
        if text == message.content:
            self.edits.pop(message.id, None)
        else:
            self.edits[message.id] = text

    def take_back(self, *unsent: tuple[str, str]) -> None:
        """Put messages that will not be sent after all, and those in the queue, back before the text."""
        if any(map(any, waiting := [*unsent, *self.queued])):
            self.recall("")
            self.text, self.reply_start = self._with(waiting, [self.text])
        self.queued.clear()

    def to_save(self, *unsent: tuple[str, str]) -> Draft:
        """The typed text that the chat does not hold. A line of the history counts only if it is shown and changed."""
        typed = [self._covered.get("", ""), "" if self.text == self.recalled else self.text]
        return Draft(*self._with([*unsent, *self.queued], typed), dict(self.edits))

    def _with(self, waiting: list[tuple[str, str]], typed: list[str]) -> tuple[str, str]:
        start = self.reply_start or next((start for _, start in waiting if start), "")
        return _joined(*(text for text, _ in waiting), *typed), start


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))

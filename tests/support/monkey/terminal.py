"""One run of chatapp on a pseudo-terminal, and the text on its screen."""

import codecs
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import psutil
from rich.cells import cell_len

from tests.support.monkey.home import EDITOR_PROMPT

HANG_SECONDS = 60
# A request for an answer is lost if its widget closes, or if the editor has the terminal.
_ASK_AGAIN_SECONDS = 0.25
_ENTER_SCREEN, _LEAVE_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
# Textual turns on bracketed paste once it has begun to read keys.
_READS_KEYS = "\x1b[?2004h"
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b]*(?:\a|\x1b\\)|[\r\n])")
_UNFINISHED = re.compile(r"\x1b(\[[0-?]*[ -/]*|\][^\a\x1b]*)?\Z")


class EndedError(Exception):
    pass


class HungError(Exception):
    pass


class Screen:
    """Enough of a terminal for Textual, which only moves the cursor and prints. A full emulator costs far more."""

    def __init__(self, size):
        self.size = size
        self.answered = 0
        self.reads_keys = False
        self.outside = ""  # what was printed since the app left the alternate screen
        self._is_alternate = False
        self._rows, self._x, self._y = {}, 0, 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    @property
    def lines(self):
        """Each character is one cell, so an index is a column."""
        return [self._rows.get(y, "")[: self.size[0]] for y in range(self.size[1])]

    def feed(self, data):
        text = self._held + self._decoder.decode(data)
        end = match.start() if (match := _UNFINISHED.search(text, max(0, text.rfind("\x1b")))) else len(text)
        self._held = text[end:]
        for index, part in enumerate(_CONTROL.split(_STYLE.sub("", text[:end]))):
            if index % 2:
                self._control(part)
            elif not self._is_alternate:
                self.outside += part
            elif part:
                self._print(part)

    def _control(self, code):
        if code in (_ENTER_SCREEN, _LEAVE_SCREEN):
            self._is_alternate, self.reads_keys, self._rows, self.outside = code == _ENTER_SCREEN, False, {}, ""
        elif code == _READS_KEYS:
            self.reads_keys = True
        elif code == "\r":
            self._x = 0
        elif code == "\n":
            self._y += 1
            self.outside += "" if self._is_alternate else "\n"
        elif match := re.fullmatch(r"\x1b\[(\d+);(\d+)H", code):
            self._y, self._x = int(match[1]) - 1, int(match[2]) - 1
        elif match := re.fullmatch(r"\x1b\[(\d+)n", code):
            self.answered = max(self.answered, int(match[1]))

    def _print(self, text):
        if cell_len(text) != len(text):
            text = "".join(character * cell_len(character) for character in text)
        row = self._rows.get(self._y, "").ljust(self._x)
        self._rows[self._y] = row[: self._x] + text + row[self._x + len(text) :]
        self._x += len(text)


class Terminal:
    def __init__(self, home, arguments, size, answer_editor):
        self.screen = Screen(size)
        self._home, self._answer_editor = home, answer_editor
        self._asked, self._unsent = 0, b""
        self._outer, inner = pty.openpty()
        os.set_blocking(self._outer, False)
        self.resize(size)
        # Without -P, the probe's folder would come first on the path and hide modules of the same names.
        command = [sys.executable, "-P", Path(__file__).with_name("probe.py"), home.folder, *arguments]
        streams = {"stdin": inner, "stdout": inner, "stderr": inner}
        self.process = subprocess.Popen(command, **streams, env=home.environment, cwd=home.work)
        os.close(inner)

    def resize(self, size):
        self.screen.size = size
        termios.tcsetwinsize(self._outer, size[::-1])

    def send(self, text=""):
        """Write `text` at once, and return when the app has handled it."""
        self._asked += 1
        request = f"\x1b[{self._asked};1R".encode()
        self._unsent += text.encode() + (request if self.screen.reads_keys else b"")
        deadline = time.monotonic() + HANG_SECONDS
        while not self.wait(lambda: self.screen.answered >= self._asked, _ASK_AGAIN_SECONDS):
            if time.monotonic() > deadline:
                raise HungError
            if self.screen.reads_keys and not self._unsent:
                self._unsent = request

    def wait(self, condition, seconds):
        """Whether `condition` came true in time."""
        deadline = time.monotonic() + seconds
        while not condition():
            if (left := deadline - time.monotonic()) < 0:
                return False
            self._exchange(min(left, _ASK_AGAIN_SECONDS))
        return True

    def await_end(self):
        """It always raises, since the app either ends or hangs."""
        self.wait(lambda: False, HANG_SECONDS)
        raise HungError

    def stacks(self):
        """Where each thread of a hung app is."""
        path = self._home.folder / "stacks"
        self.process.send_signal(signal.SIGUSR1)
        with suppress(EndedError):
            self.wait(lambda: "<module>" in path.read_text(), HANG_SECONDS / 10)
        return path.read_text()

    def close(self):
        if self.process.poll() is None:
            for process in [*psutil.Process(self.process.pid).children(recursive=True), self.process]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()
        os.close(self._outer)

    def _exchange(self, seconds):
        readable, writable, _ = select.select([self._outer], [self._outer] if self._unsent else [], [], seconds)
        data = b""
        # Both raise once the app has closed its side.
        with suppress(OSError):
            data = os.read(self._outer, 1 << 16) if readable else b""
            if writable:
                self._unsent = self._unsent[os.write(self._outer, self._unsent) :]
        self.screen.feed(data)
        if not data and self.process.poll() is not None:
            raise EndedError
        if EDITOR_PROMPT in self.screen.outside:
            self.screen.outside = ""
            self._unsent = self._answer_editor().encode()

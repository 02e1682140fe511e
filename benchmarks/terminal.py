"""Runs a program on a pseudo-terminal and watches its raw output, which costs far less than emulating a screen."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time

import psutil

CHATAPP = [sys.executable, "-m", "chatapp"]
KEYS_A_SECOND = 7


class Terminal:
    def __init__(self, arguments, environment, columns=140, rows=40):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        environment = environment | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.launched = time.perf_counter()
        self.process = subprocess.Popen(
            [*CHATAPP, *map(str, arguments)], stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)
        self._unread = b""

    def press(self, keys):
        """Returns the moment of the key. Earlier output is forgotten."""
        self.rest(0)
        self._unread = b""
        moment, data = time.perf_counter(), keys.encode()
        while data:
            data = data[os.write(self._master, data[:1024]) :]
            self._read(0)
        return moment

    def type(self, text):
        for character in text:
            self.press(character)
            self.rest(1 / KEYS_A_SECOND)

    def paste(self, text):
        return self.press(f"\x1b[200~{text}\x1b[201~")

    def rest(self, seconds):
        end = time.perf_counter() + seconds
        while self._read(max(0, end - time.perf_counter())) or time.perf_counter() < end:
            if time.perf_counter() > end + 0.05:
                break

    def wait_for(self, pattern, seconds=90):
        """The moment at which `pattern` was printed."""
        end = time.perf_counter() + seconds
        while not (match := re.search(pattern.encode(), self._unread)):
            if time.perf_counter() > end or self.process.poll() is not None:
                raise TimeoutError(f"{pattern!r} never appeared after {self._unread[-500:]!r}")
            self._unread = self._unread[-200:]
            self._read(1)
        self._unread = self._unread[match.end() :]
        return time.perf_counter()

    def processes(self):
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]

    def close(self, keys):
        self.press(keys)
        while self.process.poll() is None:
            self.rest(0.05)
        self.hang_up()

    def hang_up(self):
        os.close(self._master)

    def _read(self, seconds):
        if not select.select([self._master], [], [], seconds)[0]:
            return False
        try:
            self._unread += os.read(self._master, 1 << 16)
        except OSError:
            return False
        return True


def own_folders(folder):
    """An environment in which chatapp starts with no chats, config or snapshots."""
    return os.environ | {f"XDG_{kind}_HOME": f"{folder}/{kind}" for kind in ("CONFIG", "DATA", "CACHE")}


def resident_megabytes(processes):
    return sum(process.memory_info().rss for process in processes) / 1e6

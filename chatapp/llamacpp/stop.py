"""Interrupts an evaluation from another thread."""

import ctypes
import sys

_libc = ctypes.cdll.msvcrt if sys.platform == "win32" else ctypes.CDLL(None)


class StoppedError(Exception):
    """The stop flag was set."""


class StopFlag:
    """llama.cpp asks at every graph node, too often for a Python callback, so it calls C's `strlen` on this buffer."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(2)
        self.callback = _libc.strlen
        self.address = ctypes.addressof(self._buffer)

    def set(self) -> None:
        self._buffer[0] = b"1"

    def clear(self) -> None:
        self._buffer[0] = b"\0"

    def check(self) -> None:
        if self._buffer.value:
            raise StoppedError

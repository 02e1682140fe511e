"""Interrupts an evaluation from another thread."""

import ctypes
import sys

_libc = ctypes.cdll.msvcrt if sys.platform == "win32" else ctypes.CDLL(None)


class StoppedError(Exception):
    """The stop flag was set."""


class StopFlag:
    """llama.cpp calls its abort callback at every graph node, which is too often for Python. So the callback is C's
    `strlen`, on a buffer that is empty until the flag is set.
    """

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

"""Calls llama.cpp on a separate thread, so that a failed assertion in it does not end the process.

ggml runs a callback just before it calls abort(). On a guarded thread our callback reports the failure and never
returns. That thread and its memory are lost, so only a call that shares no state, such as a load, may rely on this.
"""

import ctypes
import re
import sys
import threading
from collections.abc import Callable

from chatapp.errors import ChatappError
from chatapp.llamacpp.library import api

_guarded = threading.local()
_stack_size_lock = threading.Lock()


class AbortError(ChatappError):
    """llama.cpp tried to abort the process. The message quotes the assertion that failed."""


def guarded[Result](call: Callable[[], Result], stack_bytes: int = 8 << 20) -> Result:
    """Return the result of `call`, or raise AbortError."""
    outcomes: list[Result | BaseException] = []
    finished = threading.Event()

    def report(outcome: Result | BaseException) -> None:
        outcomes.append(outcome)
        finished.set()

    def work() -> None:
        _guarded.report = report
        try:
            report(call())
        except BaseException as failure:
            report(failure)

    with _stack_size_lock:
        usual = threading.stack_size(stack_bytes)
        try:
            threading.Thread(target=work, daemon=True).start()
        finally:
            threading.stack_size(usual)
    try:
        finished.wait()
    finally:
        finished.wait()  # Wait after Ctrl+C too, because exiting while llama.cpp runs can crash.
    if isinstance(outcome := outcomes[0], BaseException):
        raise outcome
    return outcome


def _on_abort(message: bytes) -> None:
    text = re.sub(r"^.*?(?=[\w.-]+:\d+: )", "", message.decode(errors="replace"))  # Drop the source file's folder.
    if report := getattr(_guarded, "report", None):
        report(AbortError(f"llama.cpp failed a check ({text})."))
        threading.Event().wait()
    print(text, file=sys.stderr, flush=True)


_abort_callback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_on_abort)
# Outside Windows, a wheel holds several copies of ggml, and only libllama's handle finds the one in use.
_ggml = api.load_shared_library("ggml-base", api._base_path) if sys.platform == "win32" else api._lib
_ggml.ggml_set_abort_callback(_abort_callback)

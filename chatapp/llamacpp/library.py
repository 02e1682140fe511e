"""Starts llama.cpp, and keeps its log off the terminal."""

import ctypes
import importlib.util
import sys
from collections import deque
from typing import Any


def _import_c_api() -> Any:
    """The binding's package would also import its high-level API and numpy, which takes five times as long."""
    package = None if "llama_cpp" in sys.modules else importlib.util.find_spec("llama_cpp")
    if package:
        sys.modules["llama_cpp"] = importlib.util.module_from_spec(package)
    try:
        import llama_cpp.llama_cpp as c_api
    finally:
        if package:
            del sys.modules["llama_cpp"]
    return c_api


# The binding's annotations describe ctypes values loosely, so the types start in this package.
api: Any = _import_c_api()

_LEVEL_ERROR = 4
_errors: deque[str] = deque(maxlen=20)


def _log(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _LEVEL_ERROR:
        _errors.append(text.decode(errors="replace").strip())


_log_callback = api.llama_log_callback(_log)
api.llama_log_set(_log_callback, None)
api.llama_backend_init()

# The version and the back ends, either of which may change what a saved state means or a batch costs.
BUILD = (api.llama_version(), api.llama_print_system_info())


def has_gpu() -> bool:
    # A build with the RPC back end reports offloading too, which only keeps llama.cpp's defaults.
    return bool(api.llama_supports_gpu_offload())


def take_first_error() -> str:
    """The first error logged since the last call, which names the cause; later ones only report its effects."""
    first = _errors[0] if _errors else "no reason was given"
    _errors.clear()
    return first.partition(": ")[2].removeprefix("error loading model: ").rstrip(".") or first

"""Imports and starts llama.cpp, and keeps its log off the terminal."""

import ctypes
import importlib.util
import sys
from collections import deque
from typing import Any


def _import_c_api() -> Any:
    """Import the C API without running the binding's `__init__`, which also loads its high-level API and numpy.

    That takes five times as long, and lazy imports do not help: `__init__` uses `import *`, which is never lazy.
    """
    package = None if "llama_cpp" in sys.modules else importlib.util.find_spec("llama_cpp")
    if package:
        sys.modules["llama_cpp"] = importlib.util.module_from_spec(package)
    try:
        import llama_cpp.llama_cpp as c_api
    finally:
        if package:
            del sys.modules["llama_cpp"]
    return c_api


# The binding's annotations for ctypes values are too loose for mypy, so this package's wrappers supply the types.
api: Any = _import_c_api()

_LEVEL_ERROR = 4
_errors: deque[str] = deque(maxlen=20)


def _log(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _LEVEL_ERROR:
        _errors.append(text.decode(errors="replace").strip())


_log_callback = api.llama_log_callback(_log)
api.llama_log_set(_log_callback, None)
api.llama_backend_init()

# llama.cpp's version and back ends. A saved KV cache or a measured speed holds only for the build that made it.
BUILD = (api.llama_version(), api.llama_print_system_info())


def has_gpu() -> bool:
    # A build with the RPC back end answers yes even without a GPU. That is harmless: llama.cpp's defaults then apply.
    return bool(api.llama_supports_gpu_offload())


def take_first_error() -> str:
    """Clear the logged errors and return the first, which names the cause. Later ones only report its effects."""
    first = _errors[0] if _errors else "no reason was given"
    _errors.clear()
    return first.partition(": ")[2].removeprefix("error loading model: ").rstrip(".") or first

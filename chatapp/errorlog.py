"""A private log of faults in chatapp's own code, for a bug report."""

import time
import traceback
from pathlib import Path

from chatapp import __version__
from chatapp.folders import cache_folder, written_whole

_MOST_BYTES = 200_000
# A runaway recursion has thousands of frames, and the innermost tell the most.
_MOST_FRAMES = 60


def log_path() -> Path:
    return cache_folder() / "errors.log"


def log_error(error: BaseException) -> Path:
    """Add the error's traceback to the log, and drop the log's oldest bytes if it has grown too large."""
    path = log_path()
    heading = f"{time.strftime('%Y-%m-%d %H:%M:%S')} chatapp {__version__}"
    entry = f"{heading}\n{_without_messages(traceback.TracebackException.from_exception(error))}\n"
    earlier = path.read_bytes() if path.exists() else b""
    with written_whole(path) as partial:
        partial.write_bytes((earlier + entry.encode(errors="replace"))[-_MOST_BYTES:])
    return path


def _without_messages(error: traceback.TracebackException) -> str:
    """The frames and the type of each exception in the chain. Its message is left out, since it may quote a chat."""
    cause = error.__cause__ or error.__context__
    frames = traceback.format_list(error.stack[-_MOST_FRAMES:])
    own = "".join(["Traceback (most recent call last):\n", *frames, f"{error.exc_type_str}\n"])
    return _without_messages(cause) + own if cause else own

"""Edits a text in the user's own editor."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from chatapp import limits
from chatapp.errors import ChatappError
from chatapp.inputs import read_text


def edited_outside(text: str) -> str:
    """If the editor changed the file and it cannot be used, the file stays, and the error says where."""
    path = Path(tempfile.mkdtemp(prefix="chatapp-")) / "draft.md"
    path.write_bytes(original := text.encode())
    try:
        _run_editor(path)
        edited = read_text(path).replace("\r\n", "\n")
        limits.check_message(edited)
    except ChatappError as error:
        if path.is_file() and (path.stat().st_size != len(original) or path.read_bytes() != original):
            raise ChatappError(f"{error} What you saved is still in {path}.") from None
        shutil.rmtree(path.parent, ignore_errors=True)
        raise
    shutil.rmtree(path.parent, ignore_errors=True)
    # Editors end the last line; a reply start or raw text must not gain a newline by that.
    return edited if text.endswith("\n") else edited.removesuffix("\n")


def _run_editor(path: Path) -> None:
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with ExitStack() as restore:
        # The terminal sends Ctrl+C and Ctrl+\ to us as well. Unlike SIG_IGN, a handler is not passed to the editor.
        for number in (signal.SIGINT, getattr(signal, "SIGQUIT", signal.SIGINT)):
            restore.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        try:
            status = subprocess.call([*shlex.split(command, posix=os.name != "nt"), str(path)])
        except OSError, ValueError:
            raise ChatappError(f"Cannot run the editor {command!r}: set EDITOR to one that is installed.") from None
    if status:
        ending = "was interrupted" if status < 0 else f"exited with status {status}"
        raise ChatappError(f"The editor {ending}, so the draft is unchanged.")

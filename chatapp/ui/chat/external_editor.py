"""Edits a text in the user's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.inputs import read_text


def edited_outside(text: str) -> str:
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with tempfile.TemporaryDirectory(prefix="chatapp-") as folder:
        path = Path(folder) / "draft.md"
        path.write_text(text, encoding="utf-8")
        try:
            status = subprocess.call([*shlex.split(command, posix=os.name != "nt"), str(path)])
        except OSError, ValueError:
            raise ChatappError(f"Cannot run the editor {command!r}: set EDITOR to one that is installed.") from None
        if status:
            raise ChatappError(f"The editor exited with status {status}, so the draft is unchanged.")
        # Editors end the last line; a reply start or raw text must not gain a newline by that.
        edited = read_text(path).replace("\r\n", "\n")
        return edited if text.endswith("\n") else edited.removesuffix("\n")

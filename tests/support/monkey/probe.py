"""Runs chatapp for the monkey: `python probe.py FOLDER ARGUMENTS...`.

It adds nothing to chatapp's own classes. It makes Textual acknowledge input, and keeps the process inside FOLDER.
"""

import faulthandler
import os
import runpy
import signal
import sys
from pathlib import Path

from textual.app import App

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def acknowledge(app, event):
    """Answer a cursor report with its row, once the input before it has been handled and drawn."""

    def pass_through(nodes):
        if nodes:
            nodes[0].call_later(pass_through, nodes[1:])
        else:
            app.call_after_refresh(answer)

    def answer():
        if not app._exit:
            app._driver.write(f"\x1b[{event.y + 1}n")

    # A key bubbles from the focused widget up to the app, so the answer queues behind it at each step.
    pass_through((app.focused or app.screen).ancestors_with_self)


def confine(folder):
    """Refuse files outside `folder`, since random edits can turn `/export ` and `/help` into an absolute path."""
    writable = [folder, "/dev"]
    readable = [*writable, sys.prefix, sys.base_prefix, Path(__file__).resolve().parents[3], "/proc", "/sys"]

    def hook(event, arguments):
        if event not in ("open", "os.mkdir") or isinstance(arguments[0], int):
            return
        path = Path(os.path.normpath(Path.cwd() / os.fsdecode(arguments[0])))
        allowed = writable if event == "os.mkdir" or arguments[2] & _WRITING else readable
        if not any(map(path.is_relative_to, allowed)):
            raise PermissionError(13, "Outside the monkey's folder", str(path))

    sys.addaudithook(hook)


if __name__ == "__main__":
    # Only a controlling terminal sends the signals for a resize and for Ctrl+C.
    os.login_tty(os.dup(0))
    own = Path(sys.argv.pop(1))
    faulthandler.register(signal.SIGUSR1, os.open(own / "stacks", os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
    App.on_cursor_position = acknowledge
    confine(own)
    runpy.run_module("chatapp", run_name="__main__", alter_sys=True)

"""Runs the installer's commands, with their output in a log and their progress on the screen."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from scripts.errors import InstallError
from scripts.progress import Progress

_REDRAW_SECONDS = 0.25
_CAUSE = re.compile(r"\berror:|\wError\b[:(]|CMake Error|\bKilled\b|No space left", re.IGNORECASE)
# pip repeats a network error with each retry, and the last one is enough.
_EARLY_RETRY = re.compile(r"Retrying \(Retry\(total=[1-9]")
_CAUSE_LINES = 6
_CAUSE_WIDTH = 400


class Steps:
    """The log is started afresh by the first step, so a run with nothing to do keeps the last one."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._started = False

    def run(
        self, title: str, command: Sequence[str | Path], advice: str = "", variables: Mapping[str, str] = frozendict()
    ) -> None:
        """Raises an InstallError with the cause, the log's path and `advice` if the command fails."""
        lines: list[str] = []
        with self._log.open("a" if self._started else "w", encoding="utf-8") as log:
            self._started = True
            print(f"$ {shlex.join(map(str, command))}", file=log, flush=True)
            environment = {**os.environ, "PYTHONUNBUFFERED": "1", **variables}
            with (
                self._log.open(encoding="utf-8", errors="replace") as output,
                closing(Progress(title, sys.stderr)) as progress,
            ):
                output.seek(0, os.SEEK_END)
                with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
                    while process.returncode is None:
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(_REDRAW_SECONDS)
                        for line in output:
                            lines.append(line)
                            progress.read(line)
                        progress.tick()
        if process.returncode:
            cause = cause_in("".join(lines)) or f"  It ended with status {process.returncode}."
            raise InstallError(f"{title} failed:\n{cause}\nThe full log is {self._log}\n{advice}".rstrip())


def cause_in(output: str) -> str:
    """The lines from the first error on, since later errors only report its effects. With no error, the last lines."""
    lines = [line.strip() for line in output.splitlines() if line.strip() and not _EARLY_RETRY.search(line)]
    first = next((at for at, line in enumerate(lines) if _CAUSE.search(line)), -_CAUSE_LINES)
    return "\n".join(f"  {line[:_CAUSE_WIDTH]}" for line in lines[first:][:_CAUSE_LINES])

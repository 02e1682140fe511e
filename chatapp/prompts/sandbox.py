"""Runs Jinja templates in a child process, which is killed if a template takes too long or too much memory.

A template comes with a downloaded model. Jinja's sandbox keeps it from files, but one expression such as `9 ** 9 ** 9`
or `"a" * 10 ** 10` can hang or exhaust the process that it runs in, and nothing inside that process can interrupt it.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import Any

lazy import psutil

from chatapp import limits
from chatapp.errors import ChatappError
from chatapp.safetext import well_formed

WAY_OUT = "choose another with --template or --format"
_WATCH_SECONDS = 0.01


class TemplateError(ChatappError):
    """A template is broken, refuses the messages or exceeds a limit."""


class TemplateLimitError(TemplateError):
    """A template exceeded a limit. Callers do not retry with other messages, which would be just as slow."""


def run_template(name: str, request: dict[str, Any]) -> list[str]:
    """Run `renderer.answer` in the child process. `name` is what errors call the template."""
    line = well_formed(json.dumps(request, ensure_ascii=False, default=str)).encode() + b"\n"
    reply = _renderer(os.getpid()).exchange(line)
    if "result" in reply:
        return list(reply["result"])
    if "fault" in reply:
        raise ChatappError(reply["fault"])
    kind = TemplateLimitError if reply.get("limit") else TemplateError
    raise kind(f"The {name} {reply['error'].rstrip('.')}; {WAY_OUT}.")


def start_renderer() -> None:
    """Start the child process early, so that the first template need not wait for it."""
    _renderer(os.getpid()).start()


def stop_renderer() -> None:
    """Kill the child process. Call this before exiting in a way that skips `atexit` handlers."""
    _renderer(os.getpid()).stop()


class _Renderer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def start(self) -> None:
        with self._lock:
            self._running()

    def exchange(self, line: bytes) -> dict[str, Any]:
        with self._lock:
            process = self._running()
            assert process.stdin and process.stdout
            answered = threading.Event()
            excess: list[str] = []
            watcher = threading.Thread(target=_watch, args=(process, answered, excess), daemon=True)
            watcher.start()
            reply = b""
            try:
                with suppress(OSError):
                    process.stdin.write(line)
                    process.stdin.flush()
                    reply = process.stdout.readline()
            finally:
                answered.set()
                watcher.join()
                # Stop the child after Ctrl+C too, or the next request would get this one's answer.
                if excess or not reply.endswith(b"\n"):
                    self.stop()
        if not reply.endswith(b"\n"):
            return {"error": excess[0] if excess else "ended the process that ran it", "limit": True}
        return dict(json.loads(reply))

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            # -P keeps modules in the current folder from being imported.
            command = [sys.executable, "-P", "-m", "chatapp.prompts.renderer"]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()


@cache
def _renderer(pid: int) -> _Renderer:
    """Each process gets a separate renderer, so that a fork never shares its parent's pipes."""
    return _Renderer()


def _watch(process: subprocess.Popen[bytes], answered: threading.Event, excess: list[str]) -> None:
    if answered.wait(_WATCH_SECONDS):
        return
    with suppress(psutil.NoSuchProcess):
        launched = psutil.Process(process.pid)
        started = None
        while not answered.is_set():
            # On Windows a virtual environment's python.exe is a launcher, and its child does the work.
            family = [launched, *launched.children()] if sys.platform == "win32" else [launched]
            # Count CPU time, so that a busy or sleeping machine does not make a template time out.
            seconds = sum(sum(member.cpu_times()[:2]) for member in family)
            started = seconds if started is None else started
            if seconds - started > limits.TEMPLATE_SECONDS:
                excess.append(f"ran for longer than the limit of {limits.TEMPLATE_SECONDS} seconds")
            elif sum(member.memory_info().rss for member in family) > limits.TEMPLATE_MEMORY_BYTES:
                excess.append(f"took more memory than the limit of {limits.TEMPLATE_MEMORY_BYTES // limits.MB} MB")
            if excess:
                process.kill()
                return
            answered.wait(_WATCH_SECONDS)

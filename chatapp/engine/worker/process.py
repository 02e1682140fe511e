"""The parent's end of the worker. llama.cpp aborts on some inputs and logs to the terminal, so it is kept apart."""

import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import IO, cast

from chatapp.engine.events import Event, Failed
from chatapp.engine.requests import Command, EngineSpec
from chatapp.engine.worker import wire
from chatapp.engine.worker.inbox import EXIT_SECONDS
from chatapp.errors import explain

TUNING = {
    # numpy's BLAS, which is never used, would start a thread for each core.
    "OPENBLAS_NUM_THREADS": "1",
    # llama.cpp clears each new KV cache. With huge pages, that is five times faster.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


class EngineProcess:
    """Calls `deliver` with each event, on a thread of its own. The worker exits when its input closes."""

    def __init__(self, spec: EngineSpec, deliver: Callable[[Event], None]) -> None:
        self._deliver = deliver
        self._is_loaded = self._is_closed = False
        self._log: deque[bytes] = deque(maxlen=50)
        # -P keeps the user's current folder off the module path. A session of its own keeps Ctrl+C from it.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "chatapp.engine.worker.main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            env=TUNING | dict(os.environ),
        )
        self.pid = self._process.pid
        self._input = cast(IO[bytes], self._process.stdin)
        self._log_reader = threading.Thread(target=self._keep_log, daemon=True)
        self._log_reader.start()
        threading.Thread(target=self._listen, daemon=True).start()
        self.send(spec)

    def send(self, command: Command | EngineSpec) -> None:
        wire.write(self._input, command)

    def close(self) -> None:
        """Let the worker save its snapshot, and wait for it to go."""
        self._is_closed = True
        with suppress(OSError):
            self._input.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS if self._is_loaded else 0)
        self._process.kill()
        self._process.wait()

    def _keep_log(self) -> None:
        with cast(IO[bytes], self._process.stderr) as log:
            for line in log:
                self._log.append(line)

    def _listen(self) -> None:
        try:
            with cast(IO[bytes], self._process.stdout) as pipe:
                for event in wire.read(pipe, Event):
                    self._is_loaded = True
                    self._deliver(event)
                    if isinstance(event, Failed):
                        return
        except ValueError as error:
            self._deliver(Failed(explain(error)))
            return
        if not self._is_closed:
            self._deliver(Failed(f"The engine stopped: {self._cause_of_death()}."))

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        self._log_reader.join(1)
        lines = [line.decode(errors="replace").strip() for line in self._log]
        telling = [line for line in lines if "GGML_ASSERT" in line or "what():" in line or "Error" in line]
        if telling:
            return telling[-1].rstrip(".")
        if status < 0:
            name = signal.Signals(-status).name
            return f"it got {name}" + (", perhaps for lack of memory" if name == "SIGKILL" else "")
        return f"it exited with status {status}"

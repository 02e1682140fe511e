"""Sessions on real workers, and the small models that most tests of them share."""

import os
import pty
import select
import socket
import subprocess
import sys
import termios
import time
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from chatapp.folders import config_folder
from chatapp.session.commands import run_command
from chatapp.session.connection import ModelChoice
from chatapp.session.manager import Launch, Session
from chatapp.store.chats import Store
from tests.support.command import CHATAPP
from tests.support.scripted import scripted_model

SCRIPT = ("France", " is", " big", ".")
REPLY = "".join(SCRIPT)
# A looping model takes minutes to fill it.
ENDLESS_CONTEXT = 500_000
# Switches like Qwen 3.5's: the prompt ends inside the thinking, or after an empty one.
THINKING_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    "{{ '<think>\n\n</think>\n\n' if enable_thinking is false else '<think>\n' }}"
)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return scripted_model(tmp_path_factory.mktemp("models") / "brief.gguf", SCRIPT)


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    return scripted_model(tmp_path_factory.mktemp("models") / "other.gguf", ["Spain", " too"])


@pytest.fixture(scope="session")
def endless(tmp_path_factory):
    return scripted_model(tmp_path_factory.mktemp("models") / "endless.gguf", ["tick", " tock "], loop=True)


def new_session(model, *, preset=None, is_interactive=True, **options):
    return Session(Launch(ModelChoice(str(model)), {"threads": 1} | options, preset, is_interactive=is_interactive))


@pytest.fixture
def start(model):
    """Opens sessions, and closes them after the test."""
    opened = []

    def open_session(path=model, **options):
        opened.append(new_session(path, **options))
        return opened[-1]

    yield open_session
    for session in opened:
        session.close()


def until(condition, session=None, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        session.poll(0.02) if session else time.sleep(0.02)


def finish(session):
    """Wait for the reply, and give the last message on screen."""
    until(lambda: not session.turn, session)
    return next(reversed(session.messages()), None)


def say(session, line, start=""):
    """Send a message or run a command, and wait for any reply."""
    run_command(session, line) if line.startswith("/") else session.send(line, start)
    return finish(session)


def texts(session):
    return [message.content for message in session.messages()]


def saved_chats():
    with closing(Store()) as store:
        return store.recent()


def saved_chat(chat_id=None):
    """With no id, the newest."""
    with closing(Store()) as store:
        return store.load(chat_id or store.recent()[0].id)


def store_chat(chat):
    with closing(Store()) as store:
        store.add([chat])
    return chat


def write_config(text):
    config_folder().mkdir(parents=True, exist_ok=True)
    path = config_folder() / "config.toml"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def our_processes():
    """Every other live process that inherited this test's data folder, orphans too."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("XDG_DATA_HOME") == os.environ["XDG_DATA_HOME"]:
                found.append(process)
    return found


def capped(*limits):
    """The start of a command line that runs chatapp under resource limits, each a name and a value."""
    setting = "".join(f"resource.setrlimit(resource.RLIMIT_{name}, ({value}, {value}));" for name, value in limits)
    return [sys.executable, "-c", f"import os, resource, sys; {setting} os.execv(sys.argv[1], sys.argv[1:])", *CHATAPP]


def without_network(folder):
    """An environment in which each Python process notes itself, and any use of a socket, in `log`, and is refused.

    Making a Unix socket is allowed, since asyncio wakes itself through a pair of them. Connecting one is not.
    """
    (folder / "sitecustomize.py").write_text(
        "import sys\n"
        f"log = open({str(folder / 'log')!r}, 'a', buffering=1)\n"
        "log.write('process\\n')\n"
        "def hook(event, arguments):\n"
        f"    if event == 'socket.__new__' and arguments[1] == {socket.AF_UNIX.value}:\n"
        "        return\n"
        "    if event.startswith('socket.') and event != 'socket.gethostname':\n"
        "        log.write(event + '\\n')\n"
        "        raise OSError('no network')\n"
        "sys.addaudithook(hook)\n"
    )
    return os.environ | {"PYTHONPATH": str(folder)}


@contextmanager
def terminal(*arguments, **environment):
    """Runs chatapp on a pseudo-terminal."""
    outer, inner = pty.openpty()
    termios.tcsetwinsize(inner, (50, 200))
    # Only a controlling terminal turns Ctrl+C into a signal.
    control = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", control, *CHATAPP, *map(str, arguments)]
    environment = os.environ | {"TERM": "xterm-256color", "NO_COLOR": ""} | environment
    streams = {"stdin": inner, "stdout": inner, "stderr": inner}
    with subprocess.Popen(command, **streams, env=environment, start_new_session=True) as process:
        os.close(inner)
        try:
            yield Terminal(outer, process)
        finally:
            process.kill()
            os.close(outer)


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process = descriptor, process
        self.output, self.seen = b"", 0

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def expect(self, text):
        """Wait for `text` to follow whatever was expected last."""
        while (at := self.output.find(text.encode(), self.seen)) < 0:
            assert self._read(), self.output[self.seen :][-2000:]
        self.seen = at + len(text.encode())

    def finish(self):
        """The exit status, and all that was printed."""
        while self._read():
            pass
        return self.process.wait(60), self.output.decode()

    def _read(self):
        data = b""
        with suppress(OSError):
            data = os.read(self.descriptor, 65536) if select.select([self.descriptor], [], [], 60)[0] else b""
        self.output += data
        return data

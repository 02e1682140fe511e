"""Other processes that use the store, and a full disk."""

import subprocess
import sys
from contextlib import contextmanager

from tests.support.places import ROOT

PREAMBLE = """
import sys
from pathlib import Path
from chatapp.chat.reply import Reply
from chatapp.chat.tree import Chat, Draft, Message
from chatapp.store.chats import Store
from tests.store.samples import grow, saved, tokens
"""


def start(script, *arguments):
    command = [sys.executable, "-uc", PREAMBLE + script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT)


@contextmanager
def no_room(size=1):
    """The kernel refuses to write past this many bytes of any file."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

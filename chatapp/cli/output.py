"""Results go to standard output; notices and progress to standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

lazy from click import progressbar

from chatapp.safetext import visible


def write(text: str) -> None:
    """Print text from a user or a model. A pipe gets it exactly, and a terminal gets symbols for control characters."""
    sys.stdout.write(visible(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def notice(text: str) -> None:
    print(visible(text), file=sys.stderr, flush=True)


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yields `report(what, done, total)`, which prints each new `what` once and draws a bar on a terminal."""
    with ExitStack() as stack:
        current = None
        bar = None

        def report(what: str, done: int, total: int) -> None:
            nonlocal current, bar
            if what != current:
                stack.close()
                notice(what)
                current, bar = what, None
            if bar is None and total and sys.stderr.isatty():
                bar = stack.enter_context(progressbar(length=total, file=sys.stderr))
            if bar is not None:
                bar.update(done - bar.pos)

        yield report

"""The monkey: it plays its moves on the real program, notes what it saw, and reports each failure."""

import random
import re
import time
from collections import Counter, deque
from dataclasses import dataclass

from tests.support.monkey.home import EDITOR_ANSWERS, MODELS, Home
from tests.support.monkey.inputs import key, keys
from tests.support.monkey.moves import VIEWS, Moves, tour
from tests.support.monkey.terminal import EndedError, HungError, Terminal

_LAST_WRITES = 25
# Away from the tour a route may start anywhere, so its view may never come.
_ROUTE_SECONDS = 0.15
_TOUR_SECONDS = 20
# Enter and a click can choose /exit, in the draft or in the palette.
_MAY_QUIT = re.compile(r"\b(ctrl\+q|ctrl\+c|enter|click|drag)\b")
_BOX_TITLE = re.compile(r"[╭┌]─+ +([A-Za-z]+(?: [a-z]+)*)(?:[:,]| [─·(])")
_FRAME = re.compile(r'File ".*?([^/"]+)", line \d+,? in (\S+)')


@dataclass(frozen=True)
class Failure:
    what: str
    seed: int
    number: int
    last_writes: tuple[str, ...]
    log: str
    screen: str

    @property
    def kind(self):
        """The same fault raises the same error from the same last frames, whatever led to it."""
        if frames := _FRAME.findall(self.log):
            return (*frames[-3:], self.log.strip().splitlines()[-1])
        return (self.what,)

    def __str__(self):
        writes = "\n".join(f"  {write}" for write in self.last_writes)
        return (
            f"{self.what}, with seed {self.seed} at input {self.number:,}.\n"
            f"The last inputs, one write a line:\n{writes}\nThe last screen:\n{self.screen}\n{self.log}"
        )


class Monkey:
    def __init__(self, folder, seed):
        self.seed, self.home = seed, Home(folder)
        self.inputs = self.writes = self.launches = self.quits = self.edits = 0
        self.seconds = 0.0
        self.views = Counter()  # how many inputs were sent while each was on screen
        self.titles = Counter()  # the same for every titled box, so that a new dialog shows up unasked
        self.failures = []
        self.missed = []  # the views that the tour waited for in vain
        self.terminal = None
        self._shown = ""
        self._recent = deque(maxlen=_LAST_WRITES)
        # Launches and edits depend on timing, so they must not draw from the sequence that makes the moves.
        self._aside = random.Random(f"{seed} aside")
        self._moves = Moves(random.Random(seed), lambda: self.terminal.screen)

    def run(self, inputs, keep_going=False, on_failure=lambda failure: None):
        """Tour the views, then send random moves up to `inputs`, then quit."""
        began = time.monotonic()
        try:
            for steps, patience in self._plan(inputs):
                if failure := self.play(steps, patience):
                    self.failures.append(failure)
                    on_failure(failure)
                    # An app that cannot start would be launched for ever.
                    if not keep_going or self._recent[-1].startswith("launch"):
                        break
        finally:
            self.close()
            self.seconds = time.monotonic() - began
        return self

    def summary(self):
        def counts(counter):
            return ", ".join(f"{name} {count:,}" for name, count in counter.most_common()) or "none"

        return (
            f"Seed {self.seed}: {self.inputs:,} inputs in {self.writes:,} writes and {self.seconds:.0f} s. "
            f"Launches {self.launches}, quits {self.quits}, editor runs {self.edits}, failures {len(self.failures)}.\n"
            f"Inputs by view: {counts(self.views)}\n"
            f"Inputs by box title: {counts(self.titles)}\n"
            f"Never seen: {', '.join(name for name in VIEWS if not self.views[name]) or 'none'}"
        ) + "".join(f"\n{each}" for each in self.missed)

    def _plan(self, inputs):
        for steps in tour():
            # After a failure the chat is no longer what the tour expects.
            yield steps, _ROUTE_SECONDS if self.failures else _TOUR_SECONDS
        while self.inputs < inputs:
            yield self._next_move(), _ROUTE_SECONDS
        yield [keys("ctrl+q")], 0

    def _next_move(self):
        # As a generator, it reads the screen only after any relaunch.
        yield from self._moves.next()

    def play(self, steps, patience=_TOUR_SECONDS):
        """Play one move, and give its failure if it has one."""
        try:
            if self.terminal is None:
                self._launch()
            for step in steps:
                self._await(step, patience) if isinstance(step, str) else self._write(step)
                if log := self.home.take_log():
                    return self._failure("An error was logged", log)
        except HungError:
            failure = self._failure("The app hung", self.terminal.stacks() + self.home.take_log())
            self.close()
            return failure
        except EndedError:
            return self._ended()
        return None

    def _launch(self):
        arguments = ["-m", self._aside.choice(MODELS[:2]) if self.launches else MODELS[0]]
        arguments += ["--continue"] if self.launches and self._aside.random() < 0.6 else []
        size = self._aside.choice(((80, 24), (120, 36))) if self.launches else (120, 36)
        self.launches += 1
        self._recent.append(f"launch {' '.join(arguments)} at {size[0]}x{size[1]}")
        self.terminal = Terminal(self.home, arguments, size, self._answer_editor)
        self.terminal.send()

    def _write(self, inputs):
        self._shown = shown = self.text
        self.views.update({name: len(inputs) for name in VIEWS if self._shows(name, shown)})
        self.titles.update(dict.fromkeys(_BOX_TITLE.findall(shown), len(inputs)))
        self.inputs += len(inputs)
        self.writes += 1
        self._recent.append(", ".join(each.name for each in inputs))
        for size in filter(None, (each.size for each in inputs)):
            self.terminal.resize(size)
        self.terminal.send("".join(each.data for each in inputs))
        if key("ctrl+q") in inputs:
            self.terminal.await_end()

    def _await(self, view, seconds):
        if not self.terminal.wait(lambda: self._shows(view, self.text), seconds) and seconds == _TOUR_SECONDS:
            self.missed.append(f"The tour never saw {view!r} on:\n{self.text}")

    @property
    def text(self):
        return "\n".join(self.terminal.screen.lines)

    def _shows(self, view, shown):
        if view == "answered":
            return "tok/s" in shown and not self._shows("reply", shown)
        return re.search(VIEWS[view], shown, re.MULTILINE) is not None

    def _answer_editor(self):
        self.edits += 1
        answer = self._aside.choice(EDITOR_ANSWERS)
        self._recent.append(f"in the editor: {answer!r}")
        return answer

    def _ended(self):
        status, printed, log = self.terminal.process.returncode, self.terminal.screen.outside, self.home.take_log()
        self.close()
        *earlier, last = self._recent
        # An app that quits slowly may take one more write. Nothing typed in the editor asks it to quit.
        was_asked = not last.startswith("in the editor") and any(map(_MAY_QUIT.search, [last, *earlier[-1:]]))
        if status or not was_asked:
            return self._failure(f"The app ended with status {status}", f"{printed[-3000:].strip()}\n{log}")
        self.quits += 1
        return self._failure("An error was logged", log) if log else None

    def _failure(self, what, log):
        screen = "\n".join(f"  |{line.rstrip()}" for line in self._shown.splitlines())
        return Failure(what, self.seed, self.inputs, tuple(self._recent), log, screen)

    def close(self):
        if self.terminal:
            self.terminal.close()
            self.terminal = None

"""What the monkey does next: random inputs, mixed with short sequences that lead somewhere.

A move yields steps. A step is a list of inputs to write at once, or the name of a view to wait for.
"""

import re
import string
from itertools import chain, groupby

from chatapp.session.commands import COMMANDS
from tests.support.monkey import inputs
from tests.support.monkey.home import FILES, MODELS
from tests.support.monkey.inputs import key, keys, paste, typed

# Each is known by its title or its hints.
VIEWS = {
    "draft": r"enter send  \^j",
    "reply": r"esc stop",
    "reply start": r"with the reply begun",
    "raw mode": r"enter complete",
    "message": r"e edit  c continue",
    "editor": r"\^s keep as it is",
    "tokens tab": r"enter alternatives",
    "alternatives": r"enter go on from it",
    "healing tab": r"^ tab next tab",
    "prompt tab": r"r edit in raw mode",
    "find": r"Find in this chat ─",
    "workbench": r"Token workbench ·",
    "tokenizer question": r"─ A file, user/repo",
    "help": r"─ Help ─",
    "settings": r"─ Settings",
    "palette": r"─ Commands ─",
    "argument question": r"─ /[a-z]+ ",
    "chats": r"─ Chats ─",
    "rename": r"─ Rename ─",
    "confirmation": r"y yes · n no",
    "models": r"─ Models ─",
    "themes": r"─ Themes ─",
}
# A word is a key, `'text` is pasted, `@view` waits for that view, and `·` is a space. Each route starts in the draft.
ROUTES = (
    "'Hello enter @answered shift+tab @message i @tokens·tab left enter @alternatives down enter",
    "'Why? enter @answered shift+tab i tab @healing·tab tab @prompt·tab",
    "'Again enter @answered ctrl+r @answered shift+tab [ ] 1 e @editor left left",
    "'France? f3 @reply·start 'The·capital·of·Fran enter",
    "ctrl+f @find 'is enter",
    "f6 @workbench f3 @tokenizer·question 'looping.gguf enter",
    "f1 @help pagedown",
    "'/set enter @settings",
    "ctrl+p @palette 'rename enter @argument·question",
    "ctrl+o @chats f2 @rename 'A·title enter @chats ctrl+d @confirmation",
    "'/theme enter @themes down",
    "ctrl+l @models",
    "'/raw·Once·upon enter @raw·mode enter @answered ctrl+z",
    "ctrl+n '/model·looping enter '/set·max_tokens·4000 enter 'Count enter @reply f2 pageup f4 'More",
    "ctrl+n '/model·brief enter f5",
)
# The tour leaves these out, since they show no new view.
_DETOURS = (
    "shift+tab up e 'Changed enter",
    "shift+tab e up ctrl+k ctrl+s",
    "shift+tab c",
    "shift+tab i left enter",
    "shift+tab i tab tab r enter",
    "'/read·notes.md enter ctrl+z",
    "'/model·looping enter 'Go enter @reply",
    "'Go enter 'Queued enter",
    "ctrl+o down enter",
    "ctrl+g",
    "'/workbench·twice.gguf enter @workbench",
    "ctrl+n",
    "ctrl+n f5",
)
_QUITS = ("ctrl+q", "ctrl+c ctrl+c", "'/exit enter")
_QUITTING_COMMANDS = ("exit", "bye")
_WORDS = ("hello", "Fran", "is", "tick ", " ", "a b", "[/", "[b]", "é", "巴黎", "🦊", "e\u0301", "0", "```", "\\", "//")
_TEXTS = (
    *_WORDS,
    "",
    "line\n" * 8,
    "A long line that wraps. " * 40,
    "x" * 3000,
    "\n" * 40,
    "def f(x):\n\tif x:\n\t\tra",
    "👩‍👩‍👧 🇫🇷 שלום \u200b\u202e\ufeff\U0010fff0",
    "\x1b[31mred\x07\x08\x0b\x0c\x7f\x85\u2028",
    "<|im_end|><think>{{ x }}",
    "# Title\n\n- a\n\n```py\nopen",
)
_NUMBERS = ("0", "1", "2", "3", "-1", "0.5", "64", "nan", "1e999", "9" * 30)
_NAMES = (*MODELS, *FILES, "brief", "looping", "terse", "nope", "user/repo", "cl100k_base", "out.md", "out.json")
_ODD = ('""', '"', "[]", '["\\n"]', "{}", '"\\ud800"', "=", "a=", "a=1", "#1", "#2 text", "#0", "1 2", "default")
_COMMON_KEYS = "enter enter escape escape tab shift+tab up down left right backspace space"
_SIZES = ((80, 24), (80, 24), (80, 24), (120, 36), (120, 36), (110, 30), (200, 50))
_TINY_SIZES = ((1, 1), (2, 40), (100, 2), (10, 5), (20, 8), (40, 12))


def route(text):
    for word in text.split():
        if word[0] in "@'":
            meant = word[1:].replace("·", " ")
            yield meant if word[0] == "@" else [paste(meant)]
        else:
            yield typed(word) if len(word) == 1 else [key(word)]


def back_to_draft():
    """Close what is open, and empty the draft. Ctrl+C on an empty draft could quit, so a letter goes in first."""
    return [keys("escape"), keys("escape"), keys("escape"), typed("x"), keys("ctrl+c")]


def tour():
    """Moves that open every view in turn, from a first launch."""
    return [["draft"], *([*route(text), *back_to_draft()] for text in ROUTES)]


def _hurried(steps):
    """The same inputs in as few writes as the waits and resizes allow, as on a slow link."""
    for is_plain, group in groupby(filter(None, steps), lambda step: not isinstance(step, str) and not step[0].size):
        run = list(group)
        yield from [list(chain.from_iterable(run))] if is_plain else run


class Moves:
    """The same seed makes the same choices. Only what is read off the screen can differ between two runs."""

    def __init__(self, random, screen):
        self._random, self._screen = random, screen
        self._groups = [[key(name) for name in group if name != "ctrl+q"] for group in inputs.bound_keys()]
        self._groups = [group for group in self._groups if group]

    def next(self):
        weights = {
            self._bound_keys: 200,
            self._common_keys: 80,
            self._text: 80,
            self._mouse: 140,
            self._burst: 80,
            self._resize: 25,
            self._command: 60,
            self._route: 60,
            self._palette: 10,
            self._quit: 2,
        }
        steps = self._random.choices(list(weights), list(weights.values()))[0]()
        return _hurried(steps) if self._random.random() < 0.6 else steps

    def _bound_keys(self):
        """Keys of one class tend to work together."""
        group = self._pick(self._groups)
        chosen = [self._pick(group) for _ in range(self._random.randint(1, 6))]
        # Ctrl+C twice on an empty draft quits, and a launch costs as much as a hundred inputs.
        return [[*typed("x"), each] if each.name == "ctrl+c" else [each] for each in chosen]

    def _common_keys(self):
        return [[self._pick(keys(_COMMON_KEYS))]]

    def _text(self):
        words = " ".join(self._random.choices(_WORDS, k=self._random.randint(1, 6)))
        text = self._pick([typed(words), [paste(self._pick(_TEXTS))], [paste(self._pick(_NAMES))]])
        return [text, *self._pick([[], [], [keys("enter")], [keys("ctrl+z")]])]

    def _mouse(self):
        cell, other = self._cell(), self._cell()
        once = inputs.click(cell)
        gestures = [
            *[[once]] * 5,
            [once] * 2,
            [once] * 3,
            [once, inputs.click(other)],
            # The middle and right buttons, then the left with Shift and with Ctrl.
            [inputs.click(cell, self._pick((1, 2, 4, 16)))],
            *[[inputs.drag(cell, other)]] * 2,
            [inputs.hold(cell), inputs.hover(other)],
            *[[inputs.wheel(cell, self._pick((0, 0, 0, 1, 1, 1, 2, 3)))] * self._random.randint(1, 5)] * 3,
            [inputs.Input("window blur", "\x1b[O"), inputs.Input("window focus", "\x1b[I")],
        ]
        return [self._pick(gestures)]

    def _burst(self):
        """Several moves in one write, or one held key, as a slow link or a busy app would receive them."""
        if self._random.random() < 0.25:
            return [self._bound_keys()[0] * self._random.randint(2, 4)]
        kinds = (self._bound_keys, self._bound_keys, self._common_keys, self._mouse, self._text)
        return [[each for _ in range(self._random.randint(2, 3)) for step in self._pick(kinds)() for each in step]]

    def _resize(self):
        """A tiny window hides nearly everything, so the monkey does not stay in one."""
        if self._random.random() < 0.4:
            yield [inputs.resize(*self._pick(_TINY_SIZES))]
            for _ in range(self._random.randint(0, 4)):
                yield from self._pick((self._bound_keys, self._mouse, self._text))()
        yield [inputs.resize(*self._pick(_SIZES))]

    def _command(self):
        name = self._pick([name for name in COMMANDS if name not in _QUITTING_COMMANDS])
        yield from self._to_draft()
        yield self._pick([typed(f"/{name}"), typed(f"/{name}"), [paste(f"/{name}")]])
        if self._random.random() < 0.25:
            # Completion supplies the arguments that only the app knows, such as the names of its settings.
            yield [*typed(" " + self._pick(("", self._pick(string.ascii_lowercase)))), *keys("tab")]
            yield [paste(self._pick(("", " " + self._pick(_NUMBERS + _ODD))))]
        elif self._random.random() < 0.8:
            yield [paste(" " + self._argument(getattr(COMMANDS[name], "arguments", "")))]
        yield keys("enter")

    def _argument(self, usage):
        """Mostly what a usage such as `[next|previous|N]` asks for."""
        fitting = {"FILE|NAME|TOKENIZER": _NAMES, "TEXT|TITLE|QUERY": _TEXTS, r"\bN\b|VALUE": _NUMBERS + _ODD}
        pools = [pool for pattern, pool in fitting.items() if re.search(pattern, usage)]
        pools += filter(None, [re.findall("[a-z]+", usage)])
        if pools and self._random.random() < 0.7:
            return self._pick(self._pick(pools))
        return " ".join(self._pick(self._pick((_NUMBERS, _NUMBERS, _ODD, _NAMES))) for _ in range(self._pick((1, 2))))

    def _route(self):
        """It often stops part of the way, so that the random inputs land in each view that it passes."""
        steps = list(route(self._pick(ROUTES + _DETOURS)))
        yield from self._to_draft()
        # Raw mode has no messages to steer, and only a new chat leaves it.
        if self._random.random() < 0.25:
            yield keys("ctrl+n")
        stops = [index + 1 for index, step in enumerate(steps) if step in tuple(VIEWS)]
        yield from steps[: self._pick([*stops, len(steps)])]

    def _palette(self):
        """The palette lists every action, so this reaches those that have no route."""
        return [keys("ctrl+p"), keys("pagedown") * self._pick(range(5)) + keys("down") * self._pick(range(10))]

    def _quit(self):
        yield from self._to_draft()
        yield from route(self._pick(_QUITS))

    def _to_draft(self):
        """Now and then it stays where it is, so that commands and routes also start during a reply or in a dialog."""
        return _hurried(back_to_draft()) if self._random.random() < 0.7 else ()

    def _cell(self):
        """Any cell, or one that holds a word, since most cells are blank."""
        screen, across, down = self._screen(), self._random.random(), self._random.random()
        words = inputs.words_on(screen.lines)
        arrows = [word for word in words if word[0] in "‹›"]
        if targets := self._pick(([], [], words, words, words, arrows or words)):
            return targets[int(across * len(targets))][1]
        return int(across * screen.size[0]), int(down * screen.size[1])

    def _pick(self, choices):
        return self._random.choice(choices)

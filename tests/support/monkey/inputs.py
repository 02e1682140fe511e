"""What a terminal sends for a key, a paste and the mouse, and which keys the app binds."""

import importlib
import inspect
import pkgutil
import re
from dataclasses import dataclass
from functools import cache

from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._xterm_parser import XTermParser
from textual.binding import Binding
from textual.keys import key_to_character

_MODIFIERS = {"shift": 1, "alt": 2, "ctrl": 4, "super": 8}
_KITTY_CODES = {"escape": 27, "enter": 13, "tab": 9, "backspace": 127, "space": 32}
_KITTY_ENDS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}


@dataclass(frozen=True)
class Input:
    name: str
    data: str = ""
    size: tuple[int, int] | None = None


@cache
def key(name):
    return Input(name, _sequence(name))


def keys(names):
    return [key(name) for name in names.split()]


def typed(text):
    return [Input(repr(character), character) for character in text]


def paste(text):
    shown = repr(text) if len(text) < 60 else f"{text[:30]!r}… ({len(text)} characters, {text.count('\n')} newlines)"
    return Input(f"paste {shown}", f"\x1b[200~{text.replace('\n', '\r')}\x1b[201~")


def resize(columns, rows):
    return Input(f"resize {columns}x{rows}", size=(columns, rows))


def click(cell, button=0):
    return Input(f"click {cell} button {button}", _mouse(button, cell) + _mouse(button, cell, "m"))


def drag(start, end):
    return Input(f"drag {start} to {end}", _mouse(0, start) + _mouse(32, end) + _mouse(0, end, "m"))


def hold(cell):
    """A press whose release happens outside the window."""
    return Input(f"hold {cell}", _mouse(0, cell))


def hover(cell):
    return Input(f"hover {cell}", _mouse(35, cell))


def wheel(cell, direction):
    return Input(f"wheel {('up', 'down', 'left', 'right')[direction]} {cell}", _mouse(64 + direction, cell))


@cache
def bound_keys():
    """The keys of each class under chatapp.ui that has bindings, in an order that renaming a class leaves alone."""
    groups = set()
    for found in pkgutil.walk_packages(importlib.import_module("chatapp.ui").__path__, "chatapp.ui."):
        for value in list(vars(importlib.import_module(found.name)).values()):
            if inspect.isclass(value) and value.__module__ == found.name:
                groups.add(tuple(sorted({each.key for each in Binding.make_bindings(getattr(value, "BINDINGS", ()))})))
    return sorted(groups - {()})


def words_on(lines):
    """Each word on the screen with its cell. The arrows that switch branch count as words."""
    return [(word[0], (word.start(), y)) for y, line in enumerate(lines) for word in re.finditer(r"\w+|[‹›]", line)]


def _mouse(button, cell, end="M"):
    return f"\x1b[<{button};{cell[0] + 1};{cell[1] + 1}{end}"


def _sequence(name):
    """The first spelling that Textual's own parser reads as this key: plain, xterm's, then the kitty protocol's."""
    *modifiers, base = name.split("+")
    character = key_to_character(base) or ""
    mask = 1 + sum(_MODIFIERS[each] for each in modifiers)
    code = _KITTY_CODES.get(base) or ord(character[:1] or "\0")
    xterm = [sequence for sequence, meant in ANSI_SEQUENCES_KEYS.items() if meant == (name,)]
    kitty = [f"\x1b[{code};{mask}u", f"\x1b[1;{mask}{_KITTY_ENDS.get(base, '')}", f"\x1b[3;{mask}~"]
    for sequence in filter(None, [character, *xterm, *kitty]):
        if [getattr(event, "key", None) for event in XTermParser().feed(sequence)] == [name]:
            return sequence
    raise ValueError(f"No terminal can send the key {name}, or the monkey does not know how.")

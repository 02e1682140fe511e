"""Lays out tokens, for every command that shows them. Each function gives text that is safe to print as it is."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import click
lazy from rich.cells import cell_len

from chatapp.cli.output import progress_bar, wants_colour
from chatapp.models.locate import locate_tokenizer
from chatapp.tokens import Detokenizer, Tokenizer, Word, label, open_tokenizer
lazy from chatapp.chat.reply import Token
lazy from chatapp.exchange.replies import token_json

_BACKGROUNDS = (153, 223, 151, 218, 189)
_CONTROL_BACKGROUND = 214
_WIDEST_COLUMN = 40


@cache
def chosen_tokenizer(name: str | None, model: str | None) -> Tokenizer:
    """The tokenizer that `-t` names, or else the model's. Each is opened only once, even in a batch."""
    with progress_bar() as report:
        return open_tokenizer(locate_tokenizer(name, model, report))


def tokens_json(tokenizer: Tokenizer, ids: Sequence[int]) -> list[dict[str, Any]]:
    """The tokens as JSON objects. Equal ids share one object, so that a long text takes little memory."""
    each = {token_id: token_json(Token(token_id, tokenizer.piece(token_id))) for token_id in set(ids)}
    return [each[token_id] for token_id in ids]


def coloured_pieces(tokenizer: Tokenizer, ids: Sequence[int], *, break_lines: bool = True) -> str:
    """Labels on alternating colours, or with a space between them where there is no colour."""
    colour = wants_colour()
    labels = {token_id: tokenizer.label(token_id) for token_id in set(ids)}
    shown = []
    for at, token_id in enumerate(ids):
        text = labels[token_id]
        ends_line = break_lines and "↵" in text
        if colour:
            is_control = token_id in tokenizer.control_ids
            background = _CONTROL_BACKGROUND if is_control else _BACKGROUNDS[at % len(_BACKGROUNDS)]
            text = click.style(text, fg=16, bg=background, bold=is_control)
        shown.append(text + ("\n" if ends_line else "" if colour else " "))
    return "".join(shown).rstrip()


def table(rows: Sequence[Sequence[str]]) -> str:
    """Columns of plain or coloured text, aligned. A very wide cell shifts only the rest of its own row."""
    widths = [min(max(map(_cells, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(cell + " " * (width - _cells(cell)) for cell, width in zip(row, widths, strict=True)) for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def _cells(text: str) -> int:
    text = click.unstyle(text) if "\x1b" in text else text
    if text.isascii():
        return len(text)
    return cell_len(text)


@dataclass(frozen=True)
class StreamStep:
    """What streaming did with one id. The last step is the flush, which has no id."""

    token_id: int | None
    released: str
    held: bytes
    why_held: str | None


def stream_steps(tokenizer: Tokenizer, ids: Iterable[int], *, skip_controls: bool = False) -> list[StreamStep]:
    stream = Detokenizer(tokenizer, skip_controls=skip_controls)
    steps = [StreamStep(token_id, stream.push(token_id), stream.held, stream.why_held) for token_id in ids]
    return [*steps, StreamStep(None, stream.flush(), b"", None)]


def streaming_table(tokenizer: Tokenizer, steps: Iterable[StreamStep]) -> str:
    rows = [("id", "bytes", "held", "why", "released", "Unicode names")]
    for step in steps:
        if step.token_id is not None or step.released:
            piece = b"" if step.token_id is None else tokenizer.piece(step.token_id)
            names = " + ".join(_name(character) for character in step.released if not character.isascii())
            place = "end" if step.token_id is None else str(step.token_id)
            rows.append((place, piece.hex(" "), label(step.held), step.why_held or "", _released(step.released), names))
    return table(rows)


def _released(text: str) -> str:
    """A label, but with an emoji's joiners left in place so that it is drawn as one."""
    return label(text.encode()).replace("<U+200D>", "\u200d").replace("<U+FE0F>", "\ufe0f")


def _name(character: str) -> str:
    return unicodedata.name(character, f"U+{ord(character):04X}")


def merges_listing(tokenizer: Tokenizer, words: Sequence[Word]) -> str:
    """The pre-split, then each distinct word: its merges by rank, and the tokens that they leave."""
    blocks = ["pre-split  " + _spaced(word.text.encode() for word in words)]
    for word in {word.text: word for word in words}.values():
        rows = [("  start", "", _spaced(word.parts))]
        rows += [(f"  rank {m.rank}", f"{label(m.left)} + {label(m.right)}", _spaced(m.parts)) for m in word.merges]
        if word.taken_whole:
            rows = [("  whole", "", "a token as it stands")]
        rows.append(("  tokens", "", tokenizer.describe(word.ids)))
        blocks.append(f"{label(word.text.encode())}\n{table(rows)}")
    return "\n\n".join(blocks)


def _spaced(pieces: Iterable[bytes]) -> str:
    return " ".join(map(label, pieces))

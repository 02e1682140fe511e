"""Prints tokens, for every command that shows them."""

from functools import cache
from typing import Any

from chatapp.cli.output import progress_bar
from chatapp.tokens import Tokenizer, label, open_tokenizer


@cache
def chosen_tokenizer(name: str | None, model: str | None) -> Tokenizer:
    """What `-t` names, or else the model's tokenizer. Each is opened once, however long the batch."""
    from chatapp.models.locate import locate_tokenizer

    with progress_bar() as report:
        return open_tokenizer(locate_tokenizer(name, model, report))


def token_json(token_id: int, piece: bytes) -> dict[str, Any]:
    return {"id": token_id, "hex": piece.hex(), "label": label(piece)}

"""A llama-server's own vocabulary, for when there is no copy here."""

import re
from itertools import groupby
from typing import Any

from chatapp.engine.remote.http import ServerConnection
from chatapp.tokens import Tokenizer

# /tokenize passes numbers through as they are, so one that is no id can part several texts in one request.
_DIVIDER = -1
_MARKER_SHAPE = re.compile(rb"<.+>|\[.+\]")


def pieces_of(server: ServerConnection, ids: list[int]) -> list[bytes]:
    pieces = (token["piece"] for token in server.ask("/tokenize", {"content": ids, "with_pieces": True})["tokens"])
    return [piece.encode() if isinstance(piece, str) else bytes(piece) for piece in pieces]


class ServerTokenizer(Tokenizer):
    def __init__(self, server: ServerConnection, size: int, props: dict[str, Any]) -> None:
        self._server = server
        self.name = f"The vocabulary of {server.url}"
        self.pieces = pieces_of(server, list(range(size)))
        self.control_ids = self._find_controls()
        self.bos_id = self.control_id(props.get("bos_token", ""))
        self.eos_id = self.control_id(props.get("eos_token", ""))
        self.adds_bos = self._tokenize("", add_special=True)[:1] == [self.bos_id]

    def _encode(self, text: str) -> list[int]:
        return self._tokenize(text)

    def _tokenize(self, content: object, **options: bool) -> list[Any]:
        return list(self._server.ask("/tokenize", {"content": content, "parse_special": False, **options})["tokens"])

    def _find_controls(self) -> frozenset[int]:
        """The server does not list them, but only a control token's spelling is read differently when parsed."""
        suspects = [token_id for token_id, piece in enumerate(self.pieces) if _MARKER_SHAPE.fullmatch(piece)]
        content = [part for id_ in suspects for part in (self.pieces[id_].decode(errors="replace"), _DIVIDER)]
        plain, parsed = (
            [list(run) for is_divider, run in groupby(ids, _DIVIDER.__eq__) if not is_divider]
            for ids in (self._tokenize(content), self._tokenize(content, parse_special=True))
        )
        readings = zip(suspects, plain, parsed, strict=True)
        return frozenset(token_id for token_id, as_text, as_marker in readings if as_marker == [token_id] != as_text)

"""A llama-server's own vocabulary, for when there is no copy here."""

import re
from itertools import groupby

from chatapp.engine.remote.answers import Piece, Props, Tokenized
from chatapp.engine.remote.http import ServerConnection
from chatapp.tokens import Tokenizer

# /tokenize passes numbers through as they are, so a number that is no id can separate texts in one request.
_DIVIDER = -1
_MARKER_SHAPE = re.compile(rb"<.+>|\[.+\]")


def pieces_of(server: ServerConnection, ids: list[int]) -> list[bytes]:
    tokens = server.ask("/tokenize", Tokenized[Piece], {"content": ids, "with_pieces": True}).tokens
    if len(tokens) != len(ids):
        raise server.unlike_llama_server()
    return [token.piece.encode() if isinstance(token.piece, str) else bytes(token.piece) for token in tokens]


def tokenized(server: ServerConnection, content: object, **options: bool) -> list[int]:
    return server.ask("/tokenize", Tokenized[int], {"content": content, "parse_special": False, **options}).tokens


class ServerTokenizer(Tokenizer):
    def __init__(self, server: ServerConnection, size: int, props: Props) -> None:
        self._server = server
        self.name = f"The vocabulary of {server.url}"
        self.pieces = pieces_of(server, list(range(size)))
        self.control_ids = self._find_controls()
        self.bos_id = self.control_id(props.bos_token)
        self.eos_id = self.control_id(props.eos_token)
        self.adds_bos = tokenized(self._server, "", add_special=True)[:1] == [self.bos_id]

    def _encode(self, text: str) -> list[int]:
        return tokenized(self._server, text)

    def _find_controls(self) -> frozenset[int]:
        """The server lists no control tokens. They are the pieces that `parse_special` tokenizes differently."""
        suspects = [token_id for token_id, piece in enumerate(self.pieces) if _MARKER_SHAPE.fullmatch(piece)]
        content = [part for id_ in suspects for part in (self.pieces[id_].decode(errors="replace"), _DIVIDER)]
        plain, parsed = (
            [list(run) for is_divider, run in groupby(ids, _DIVIDER.__eq__) if not is_divider]
            for ids in (tokenized(self._server, content), tokenized(self._server, content, parse_special=True))
        )
        if not len(suspects) == len(plain) == len(parsed):
            raise self._server.unlike_llama_server()
        readings = zip(suspects, plain, parsed, strict=True)
        return frozenset(token_id for token_id, as_text, as_marker in readings if as_marker == [token_id] != as_text)

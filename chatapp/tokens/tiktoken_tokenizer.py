"""The tokenizer for named encodings and rank files. It uses tiktoken."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import tiktoken

from chatapp.errors import ChatappError
from chatapp.safetext import cause_of
from chatapp.tokens.merge_rules import MergeRules
from chatapp.tokens.ranks import Ranks, ranks_to_json
from chatapp.tokens.saving import save_vocabulary
from chatapp.tokens.sidecars import usual_end_ids
from chatapp.tokens.tokenizer import Tokenizer

_NO_CONTROLS: set[str] = set()
_LLAMA3_ROLES = frozendict(bos="<|begin_of_text|>", eos="<|end_of_text|>", pad="<|finetune_right_pad_id|>")


class TiktokenTokenizer(Tokenizer):
    _needs_no_checks = True

    def __init__(self, encoding: tiktoken.Encoding, *, named: bool) -> None:
        self._encoding = encoding
        self._named = named
        # tiktoken has no public way to read an encoding's parts; its README names these attributes for the purpose.
        self._ranks = Ranks(encoding._pat_str, encoding._mergeable_ranks, encoding._special_tokens)
        # Call the core: `encode_ordinary` panics if its regular expression gives up, and `encode` joins surrogates.
        self._encode_plainly: Callable[[str, set[str]], list[int]] = encoding._core_bpe.encode
        self.name = encoding.name
        self.control_ids = frozenset(self._ranks.controls.values())
        self.end_ids = usual_end_ids(self)
        self.adds_bos = _LLAMA3_ROLES["bos"] in self._ranks.controls
        self.assign_roles(**{role: self.control_id(text) for role, text in _LLAMA3_ROLES.items() if self.adds_bos})

    @classmethod
    def from_name(cls, name: str) -> TiktokenTokenizer:
        try:
            encoding = tiktoken.get_encoding(name)
        except (OSError, ValueError) as error:
            raise ChatappError(
                f"Cannot download the {name} encoding ({type(error).__name__}): connect once, or give its rank file."
            ) from None
        return cls(encoding, named=True)

    @classmethod
    def from_ranks(cls, name: str, ranks: Ranks) -> TiktokenTokenizer:
        try:
            encoding = tiktoken.Encoding(
                name, pat_str=ranks.pattern, mergeable_ranks=ranks.ranks, special_tokens=ranks.controls
            )
        except ValueError as error:
            raise ChatappError(f"tiktoken cannot use {name}: {cause_of(error)}.") from None
        return cls(encoding, named=False)

    @cached_property
    def pieces(self) -> Sequence[bytes]:  # type: ignore[override]
        pieces = [b""] * self._encoding.n_vocab
        for piece, rank in self._ranks.ranks.items():
            pieces[rank] = piece
        # Reversed, so that an id with two names keeps the first.
        for spelling, token_id in reversed(self._ranks.controls.items()):
            pieces[token_id] = spelling.encode()
        return pieces

    def _encode(self, text: str) -> list[int]:
        try:
            return self._encode_plainly(text, _NO_CONTROLS)
        except UnicodeEncodeError:
            raise
        except ValueError:
            # Only a run of about a million similar characters gets here. Meta's tokenizer splits such runs too.
            return self._encode(text[: len(text) // 2]) + self._encode(text[len(text) // 2 :])

    @cached_property
    def merge_rules(self) -> MergeRules:
        ranks = self._ranks.ranks
        return MergeRules([self._ranks.pattern.replace("+$", r"+\Z")], lambda a, b: ranks.get(a + b), True, True)

    def save(self, folder: str | Path, prefix: str | None = None) -> list[Path]:
        model = {"encoding_name": self.name} if self._named else ranks_to_json(self._ranks)
        return save_vocabulary(self, self._ranks, model, Path(folder), prefix)

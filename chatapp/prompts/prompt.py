"""`Prompt`, and the base class of formats. A format writes text and control ids, which become the prompt."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from chatapp.errors import UsageError
from chatapp.prompts.messages import OpenAIMessage, Tool
from chatapp.prompts.turns import tidied
from chatapp.safetext import well_formed
from chatapp.tokens import Tokenizer

type Part = str | int  # text, or the id of a control token that the format wrote

_SPARE_CACHED_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Prompt:
    text: str
    ids: tuple[int, ...]
    controls: tuple[tuple[int, int], ...]  # the start and end in `text` of each real control token


def spelling(tokenizer: Tokenizer, token_id: int) -> str:
    return tokenizer.piece(token_id).decode(errors="replace")


class PromptFormat(ABC):
    name: str

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._runs: dict[tuple[Part, ...], list[int]] = {}
        self._cached_characters = self._longest_prompt = 0

    @property
    @abstractmethod
    def end_ids(self) -> frozenset[int]:
        """The control ids that close a reply or would open another turn."""

    @abstractmethod
    def reads(self, variable: str) -> bool:
        """Whether the format uses this variable, such as `enable_thinking`."""

    @abstractmethod
    def _write(
        self, messages: list[OpenAIMessage], tools: Sequence[Tool] | None, variables: Mapping[str, Any], now: datetime
    ) -> list[Part]: ...

    def render(
        self,
        messages: Sequence[OpenAIMessage],
        tools: Sequence[Tool] | None = None,
        variables: Mapping[str, Any] | None = None,
        now: datetime | None = None,
    ) -> Prompt:
        """Build the prompt for the next reply. Nothing in the arguments ever becomes a control token."""
        if tools and not self.reads("tools"):
            raise UsageError(f"This format ({self.name}) has no place for tools: give a --template that takes them.")
        written = self._write(tidied(messages), tools or None, variables or {}, now or datetime.now())
        return self._assemble(self._with_bos(_whole_runs(written)))

    def _with_bos(self, parts: list[Part]) -> list[Part]:
        bos = self.tokenizer.bos_id
        if not self.tokenizer.adds_bos or bos is None:
            return parts
        first = next((part for part in parts if isinstance(part, int) or not part.isspace()), None)
        return parts if first == bos else [bos, *parts]

    def _assemble(self, parts: list[Part]) -> Prompt:
        texts = []
        ids = []
        controls = []
        length = 0
        for at, part in enumerate(parts):
            if isinstance(part, int):
                texts.append(spelling(self.tokenizer, part))
                ids.append(part)
                controls.append((length, length + len(texts[-1])))
            else:
                texts.append(part)
                ids += self._run_ids(parts[at - 1 : at], part, parts[at + 1 : at + 2])
            length += len(texts[-1])
        # The cache must fit the longest chat, or that chat would empty it on every render.
        self._longest_prompt = max(self._longest_prompt, length)
        if self._cached_characters > self._longest_prompt + _SPARE_CACHED_CHARACTERS:
            self._runs, self._cached_characters = {}, 0
        return Prompt("".join(texts), tuple(ids), tuple(controls))

    def _run_ids(self, before: list[Part], run: str, after: list[Part]) -> list[int]:
        """Tokenize the text between two control tokens. It is cached, since little changes between key presses."""
        key = (*before, run, *after)
        ids = self._runs.get(key)
        if ids is None:
            ids = self.tokenizer.encode_parts(key)
            ids = ids[len(before) : len(ids) - len(after)]
            self._runs[key] = ids
            self._cached_characters += len(run)
        return ids


def _whole_runs(parts: list[Part]) -> list[Part]:
    """Join neighbouring texts, since a token may span them."""
    whole: list[Part] = []
    for is_text, group in groupby((part for part in parts if part != ""), lambda part: isinstance(part, str)):
        alike = list(group)
        whole += [well_formed("".join(map(str, alike)))] if is_text else alike
    return whole

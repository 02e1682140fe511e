"""The backend that runs llama.cpp in this process."""

import math
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from chatapp.chat.reply import Token
from chatapp.engine.events import Loaded, Reading
from chatapp.engine.local.cache import Cache
from chatapp.engine.local.costs import batch_costs
from chatapp.engine.local.drafting import Drafter
from chatapp.engine.local.snapshots import WORTHWHILE_TOKENS, Snapshots, forget_chat, weights_key
from chatapp.engine.pipeline.backend import Backend, recommended
from chatapp.engine.pipeline.sampling import Sampler, Scores, log_total, recorded
from chatapp.engine.requests import EngineSpec, Request
from chatapp.errors import ChatappError
from chatapp.llamacpp.context import OUTPUT_ROWS, Context, Logits
from chatapp.llamacpp.library import BUILD
from chatapp.llamacpp.model import Model
from chatapp.llamacpp.stop import StopFlag
from chatapp.safetext import well_formed
from chatapp.tokens.gguf_tokenizer import GgufTokenizer

DEFAULT_CONTEXT = 8192
_READ_AHEAD_SECONDS = 0.3
# llama.cpp's fast kernel for flash attention needs batches of this many tokens.
_FLASH_TILE = 64
# A prefill's seconds times its mean position. Below this, turning flash attention on and off costs more than it saves.
_WORTH_FLASH_ATTENTION = 3000
_RECOMMENDABLE = {
    "temp": "temperature",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "penalty_repeat": "repeat_penalty",
}


class LocalBackend(Backend):
    def __init__(self, path: Path, spec: EngineSpec, stop: StopFlag) -> None:
        model = Model(path, gpu_layers=spec.gpu_layers)
        if not model.generates_text:
            raise ChatappError(f"{path} is not a model that writes text token by token.")
        size = spec.context or min(model.trained_context or DEFAULT_CONTEXT, DEFAULT_CONTEXT)
        threads = spec.threads or _usable_cores()
        self.stop = stop
        self.tokenizer = GgufTokenizer(model)
        self.suppressed_ids = model.suppressed_ids
        name = well_formed(path.stem)
        self.loaded = Loaded(name, model.quantization, size, self.tokenizer.fingerprint, _recommended(model))
        self.cache = Cache(Context(model, size, threads, stop), model.rewinds)
        self._key = weights_key(path, BUILD, spec.gpu_layers)
        self._costs = batch_costs(self.cache.context, f"{self._key}-{threads}")
        # Snapshots of the chat now in the cache. `_reuse` switches them to the request's chat.
        self._snapshots: Snapshots | None = None

    def read(self, request: Request, ids: Sequence[int]) -> Iterator[Reading]:
        return self._read(request, list(ids), rows=0)

    def read_ahead(self, request: Request, ids: list[int], at_least: int = 1) -> Iterator[None]:
        if len(ids) - self.cache.usable(ids) < at_least:
            return
        self._reuse(request, ids)
        self._get_ready_to_read(len(ids))
        context = self.cache.context
        chunk = 2 ** max(int(_READ_AHEAD_SECONDS / self._seconds_a_token).bit_length() - 1, 2)
        chunk = max(chunk, _FLASH_TILE) if context.has_flash_attention else chunk
        for _ in self.cache.extend_to(ids, min(chunk, context.batch_tokens)):
            if len(ids) - len(self.cache.ids) < _FLASH_TILE:
                context.use_flash_attention(False)
            yield None

    def predict(self, request: Request, ids: Sequence[int], first: int, wanted: Sequence[int] = ()) -> Iterator[Scores]:
        for _ in self.read(request, ids[: first - 1]):
            pass
        self._get_ready_to_read(len(ids))
        step = min(OUTPUT_ROWS, self.cache.context.batch_tokens)
        for start in range(first - 1, len(ids), step):
            batch = ids[start : start + step]
            for logits in self.cache.append(batch, len(batch)):
                yield logits - np.float32(_log_total(logits))

    def generate(
        self, request: Request, ids: Sequence[int], sampler: Sampler, limit: int
    ) -> Generator[Reading | Token]:
        history, end = list(ids), len(ids) + limit
        rows = yield from self._read(request, history, rows=1)
        drafter = None
        if sampler.settings.drafting and self.cache.rewinds:
            drafter = Drafter(ids, request.earlier, limit, self._costs)
        draft: list[int] = []
        while True:
            # Each position is sampled as usual. The next row of logits is valid only if the draft guessed this token.
            for logits, guess in zip(rows, [*draft, None], strict=True):
                total = _log_total(logits)
                token_id = sampler.choose(sampler.adjusted(logits, history))
                yield recorded(token_id, logits, self.tokenizer.pieces, total)
                history.append(token_id)
                if len(history) == end:
                    return
                if drafter:
                    drafter.accept(token_id)
                if token_id != guess:
                    break
            self.cache.rewind(len(history) - 1)
            if len(self.cache.ids) < len(history) - 1:  # The KV cache could not be rewound past the draft.
                yield from self._read(request, history[:-1], rows=0)
                drafter = None
            self.cache.context.use_flash_attention(False)
            draft = drafter.draft(end - len(history) - 1) if drafter else []
            rows = self.cache.append([history[-1], *draft], 1 + len(draft))

    def save_snapshot(self, *, leaving: bool) -> None:
        """A chat that is in use is saved only once it has grown by a quarter, which limits the writing to disk."""
        snapshots, context = self._snapshots, self.cache.context
        if snapshots is None or not (leaving or context.saved_state_rewinds):
            return
        if leaving:
            self._snapshots = None
        if not context.saved_state_rewinds:
            # A state that cannot be rewound helps only if the next prompt begins with all of it.
            self.cache.drop_unsettled()
        ids = self.cache.ids
        best = snapshots.best(ids)
        unsaved = len(ids) - (best[0] if best else 0)
        if unsaved >= (WORTHWHILE_TOKENS if leaving else max(4 * WORTHWHILE_TOKENS, len(ids) // 4)):
            snapshots.save(ids, context.state_bytes(), context.save)

    @property
    def chat(self) -> str | None:
        return self._snapshots.chat_id if self._snapshots else None

    def forget(self, chat: str) -> None:
        if self.chat == chat:
            self._snapshots = None
            self.cache.clear()
        forget_chat(chat)

    def _read(self, request: Request, ids: list[int], rows: int) -> Generator[Reading, None, Logits]:
        cached = self._reuse(request, ids[: len(ids) - rows])
        yield Reading(cached, len(ids), cached)
        self._get_ready_to_read(len(ids))
        logits = np.empty((0, 0), np.float32)
        for logits in self.cache.extend_to(ids, self.cache.context.batch_tokens, rows):  # noqa: B007
            self.stop.check()
            if len(self.cache.ids) < len(ids):
                yield Reading(len(self.cache.ids), len(ids), cached)
        return logits

    @property
    def _seconds_a_token(self) -> float:
        return self._costs[-1] / len(self._costs)

    def _get_ready_to_read(self, length: int) -> None:
        """Turn flash attention on for a prefill up to `length`, if it is long enough or deep enough in the context."""
        done = len(self.cache.ids)
        seconds, depth = (length - done) * self._seconds_a_token, (length + done) / 2
        if length - done >= 2 * _FLASH_TILE and seconds * depth >= _WORTH_FLASH_ATTENTION:
            self.cache.context.use_flash_attention(True)

    def _reuse(self, request: Request, ids: list[int]) -> int:
        """Keep the longest prefix of `ids` that the KV cache or a snapshot has, and return its length."""
        self._snapshots = None
        if request.chat and request.settings.cache_mb:
            rewinds = self.cache.context.saved_state_rewinds
            self._snapshots = Snapshots(request.chat, self._key, request.settings.cache_mb, rewinds)
        usable = self.cache.usable(ids)
        if self._snapshots and len(ids) - usable >= WORTHWHILE_TOKENS and (best := self._snapshots.best(ids)):
            common, path, saved = best
            fits = len(saved) <= self.loaded.context
            if common - usable >= WORTHWHILE_TOKENS and fits and self._snapshots.verify(path):
                self.cache.restore(path, saved)
        self.cache.rewind(self.cache.usable(ids))
        return len(self.cache.ids)


def _usable_cores() -> int:
    """Counts physical cores. llama.cpp's threads wait for each other, so two on one core slow it down."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return min(psutil.cpu_count(logical=False) or 4, allowed or 4)


def _recommended(model: Model) -> dict[str, Any]:
    values = {name: model.metadata.get(f"general.sampling.{key}", "") for key, name in _RECOMMENDABLE.items()}
    return recommended(values)


def _log_total(logits: Logits) -> float:
    total = log_total(logits)
    if not math.isfinite(total):
        raise ChatappError("The model's output is not a number, so its file may be damaged: download it again.")
    return total

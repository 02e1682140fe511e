"""Chooses a token from logits, with llama.cpp's samplers in llama.cpp's order."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from chatapp.chat.reply import TOP_COUNT, Token
from chatapp.chat.settings import Settings
from chatapp.errors import UsageError

type Scores = NDArray[np.float32]
type Indices = NDArray[np.intp]

PENALTY_WINDOW = 64
_COLUMNS = 512


def best_first(scores: Scores, count: int) -> Indices:
    """The indices of the `count` highest scores, highest first; equal scores keep their order."""
    indices = None
    if count < _COLUMNS < len(scores):
        # At least `count` scores reach the count-th highest column maximum, and few others do.
        maxima = scores[: len(scores) // _COLUMNS * _COLUMNS].reshape(-1, _COLUMNS).max(axis=0)
        indices = np.flatnonzero(scores >= np.partition(maxima, -count)[-count])
        scores = scores[indices]
    order = np.argsort(-scores, kind="stable")[:count]
    return order if indices is None else indices[order]


def log_total(scores: Scores) -> float:
    """log Σ exp: subtract it from logits to get logprobs."""
    peak = float(scores.max())
    return peak if peak == -np.inf else peak + float(np.log(np.exp(scores - peak).sum()))


def recorded(token_id: int, scores: Scores, pieces: Sequence[bytes], total: float = 0.0) -> Token:
    """The token with its logprob and the top ten, from scores that are logprobs once `total` is subtracted."""
    best = best_first(scores, TOP_COUNT)
    pairs = zip(best.tolist(), (scores[best] - total).tolist(), strict=True)
    top = tuple(Token(other, pieces[other], logprob) for other, logprob in pairs if logprob > -np.inf)
    logprob = float(scores[token_id] - total)
    return Token(token_id, pieces[token_id], logprob if logprob > -np.inf else None, top)


class Sampler:
    """Draws one random number for each token, so speculative decoding cannot change what a seed gives."""

    def __init__(self, settings: Settings, seed: int, vocabulary_size: int, suppressed_ids: Sequence[int] = ()) -> None:
        self.settings = settings
        self.seed = seed
        self.biases = {int(token_id): bias for token_id, bias in settings.logit_bias.items()}
        if self.biases and max(self.biases) >= vocabulary_size:
            raise UsageError(f"logit_bias names token {max(self.biases)}, but the last id is {vocabulary_size - 1}.")
        self.biases |= dict.fromkeys(suppressed_ids, -np.inf)
        self._random = random.Random(seed)

    def adjusted(self, logits: Scores, ids: Sequence[int]) -> Scores:
        """The logits with biases, and with penalties for the last of `ids`."""
        repeat, presence = self.settings.repeat_penalty, self.settings.presence_penalty
        if not self.biases and repeat == 1 and presence == 0:
            return logits
        logits = logits.copy()
        logits[list(self.biases)] += list(self.biases.values())
        recent = list(set(ids[-PENALTY_WINDOW:]))
        logits[recent] = np.where(logits[recent] > 0, logits[recent] / repeat, logits[recent] * repeat) - presence
        return logits

    def choose(self, scores: Scores) -> int:
        """An index into `scores`, after top-k, top-p, min-p and temperature."""
        settings = self.settings
        if settings.temperature == 0:
            return int(scores.argmax())
        order = best_first(scores, settings.top_k or len(scores))
        relative = scores[order].astype(np.float64) - float(scores[order[0]])
        weights = np.exp(relative)
        within_top_p = int(np.searchsorted(weights.cumsum(), settings.top_p * weights.sum())) + 1
        kept = min(within_top_p, int(np.count_nonzero(weights >= settings.min_p)))
        cumulative = np.exp(relative[:kept] / settings.temperature).cumsum()
        return int(order[np.searchsorted(cumulative, self._random.random() * cumulative[-1])])

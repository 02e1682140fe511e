"""Speculative decoding with no draft model: guesses the next tokens from text that the reply is repeating."""

from collections.abc import Sequence

import numpy as np

_GAP = -1
# The start of an earlier version of this reply is scored as if this many tokens had matched already.
_EARLIER_VERSION_CREDIT = 3
# A match keeps this share of its score when one token differs, such as a changed name.
_SURVIVAL = 0.6
_PRIOR_WEIGHT = 4
_LEVELS = 8
_WORTHWHILE_GAIN = 1.1


class Drafter:
    """Each position in the context has a score: about how many tokens before it equal the reply's last tokens.

    The draft is the tokens after the best position. The drafter counts how often each score has predicted the next
    token. From those rates and the batch costs, it chooses the draft length that gives the most tokens a second.
    """

    def __init__(
        self, ids: Sequence[int], earlier: Sequence[Sequence[int]], limit: int, costs: Sequence[float]
    ) -> None:
        known = [*ids, *(token_id for version in earlier for token_id in (_GAP, *version)), _GAP, _GAP]
        self._ids = np.full(len(known) + limit + 1, _GAP, np.int32)
        self._ids[: len(known)] = known
        self._length = len(known)
        self._scores = np.zeros(len(self._ids), np.float32)
        self._scores[np.flatnonzero(self._ids[: self._length - 2] == _GAP)] = _EARLIER_VERSION_CREDIT
        self._costs = costs
        self._source: int | None = None
        self._tries = [float(_PRIOR_WEIGHT)] * _LEVELS
        self._hits = [_PRIOR_WEIGHT * (score := 1.4 * 2**level) / (score + 3.5) for level in range(_LEVELS)]

    def accept(self, token_id: int) -> None:
        if self._source is not None:
            level = _level(float(self._scores[self._source]))
            self._tries[level] += 1
            self._hits[level] += int(self._ids[self._source + 1]) == token_id
        length = self._length
        before = self._scores[: length - 1]
        matches = np.flatnonzero(self._ids[1:length] == token_id)
        matched = before[matches] + 1
        # A token that differs may replace one token of the source, be inserted, or replace two.
        survivors = np.maximum(before, self._scores[1:length])
        np.maximum(survivors[1:], before[:-1], out=survivors[1:])
        self._scores[1:length] = np.floor(survivors * _SURVIVAL)
        self._scores[matches + 1] = matched
        self._source = int(matches[len(matched) - 1 - matched[::-1].argmax()]) + 1 if len(matches) else None
        self._ids[length] = token_id
        self._length += 1

    def draft(self, most: int) -> list[int]:
        if self._source is None:
            return []
        guesses = self._ids[self._source + 1 : self._source + 1 + min(most, len(self._costs) - 1)].tolist()
        score = float(self._scores[self._source])
        best_count, best_rate = 0, _WORTHWHILE_GAIN / self._costs[0]
        chance = expected = 1.0
        for count, guess in enumerate(guesses, 1):
            level = _level(score + count - 1)
            chance *= self._hits[level] / self._tries[level]
            expected += chance
            if guess == _GAP or chance < 0.05:
                break
            if expected / self._costs[count] > best_rate:
                best_count, best_rate = count, expected / self._costs[count]
        return list(guesses[:best_count])


def _level(score: float) -> int:
    return min(int(score).bit_length(), _LEVELS) - 1

"""Weighs the ways to back up over typed text, and chooses the token that covers it.

A (cut, candidate) pair weighs P(the head's own tokens) × P(candidate given the head). `suffix` has one cut.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chatapp.chat.reply import TOP_COUNT, CutShare, Healing, Token
from chatapp.engine.pipeline.backend import Backend
from chatapp.engine.pipeline.cuts import tokens_of, vocabulary_healing
from chatapp.engine.pipeline.planning import Plan
from chatapp.engine.pipeline.sampling import Indices, Sampler, Scores, best_first, log_total, recorded
from chatapp.prefixes import common_length

# A head this much less likely than what has been weighed already is not worth an evaluation.
_NEGLIGIBLE = math.log(1e-5)
# Shares are given only where the tokens that a server has no figure for could not add more than this to the total.
_IMPERCEPTIBLE = math.log1p(5e-4)


@dataclass(frozen=True)
class Decision:
    healing: Healing
    typed: tuple[int, ...]  # the chosen head


def trunk_of(plan: Plan) -> list[int]:
    """The ids that every cut shares."""
    return [*plan.prompt.ids, *plan.typed[: min(cut.keep for cut in plan.cuts)]]


class _Branches:
    """The model's predictions along the short paths that leave the trunk, each evaluated once."""

    def __init__(self, backend: Backend, trunk: list[int]) -> None:
        self._backend = backend
        self._trunk = trunk
        self.after: dict[tuple[int, ...], Scores] = {}

    def evaluate(self, path: tuple[int, ...], wanted: Sequence[int] = ()) -> None:
        first = next((length for length in range(len(path)) if path[:length] not in self.after), len(path))
        if path in self.after and not (self._backend.limitation and wanted):
            return
        rows = self._backend.predict([*self._trunk, *path], len(self._trunk) + first, wanted)
        for length, row in enumerate(rows, first):
            known = self.after.get(path[:length])
            self.after[path[:length]] = row if known is None else np.maximum(known, row)

    def logprob(self, path: tuple[int, ...]) -> float:
        """Of an evaluated path; -inf where unknown."""
        return sum(float(self.after[path[:i]][path[i]]) for i in range(len(path)))

    def ceiling(self, path: tuple[int, ...], candidates: Indices) -> float:
        """The highest logprob that the path and then one of the candidates can have, from what is known so far."""
        steps = [*(np.array([token_id]) for token_id in path), candidates]
        return sum(self._most(self.after[path[:i]], ids) for i, ids in enumerate(steps) if path[:i] in self.after)

    def _most(self, row: Scores, ids: Indices) -> float:
        logprobs, known = row[ids], self._backend.known_tokens
        if known < len(row):
            logprobs[logprobs == -np.inf] = np.partition(row, -known)[-known]
        return log_total(logprobs)


def decide(backend: Backend, plan: Plan, sampler: Sampler) -> Decision:
    tokenizer, strategy = backend.tokenizer, sampler.settings.heal
    kept = min(cut.keep for cut in plan.cuts)
    paths = [(*plan.typed[kept : cut.keep], *cut.head) for cut in plan.cuts]
    trunk = trunk_of(plan)
    as_typed = plan.typed[kept:]
    branches = _Branches(backend, trunk)
    branches.evaluate(as_typed)

    weights: list[Scores] = []
    scores: list[Scores] = []
    total = ceiling = -math.inf
    is_biased = bool(sampler.settings.logit_bias)  # A bias can lift any pair to the top.
    for cut, path in zip(plan.cuts, paths, strict=True):
        candidates = np.asarray(cut.candidates)
        weight = score = np.full(len(candidates), -np.inf, np.float32)
        if branches.ceiling(path, candidates) >= total + _NEGLIGIBLE or is_biased:
            branches.evaluate(path, cut.candidates)
            head, row = np.float32(branches.logprob(path)), branches.after[path]
            weight = head + row[candidates]
            score = head + sampler.adjusted(row, [*trunk, *path])[candidates]
            total = float(np.logaddexp(total, log_total(weight)))
        ceiling = float(np.logaddexp(ceiling, branches.ceiling(path, candidates)))
        weights.append(weight)
        scores.append(score)
    if max(score.max() for score in scores) == -math.inf:
        reason = backend.limitation or "The model gives no candidate any chance."
        return Decision(vocabulary_healing(tokenizer, strategy, plan.start, plan.typed, plan.cuts, reason), plan.typed)

    ends = np.cumsum([len(cut.candidates) for cut in plan.cuts])

    def pair(index: int) -> tuple[int, int]:
        cut = int(np.searchsorted(ends, index, side="right"))
        return cut, int(plan.cuts[cut].candidates[index - ends[cut]])

    def log_share(weight: float) -> float | None:
        is_unknown = backend.limitation and (weight == -math.inf or ceiling - total > _IMPERCEPTIBLE)
        return None if is_unknown else min(weight - total, 0.0)

    pairs = np.concatenate(weights)
    top = [(pair(index)[1], float(pairs[index])) for index in best_first(pairs, TOP_COUNT).tolist()]
    shares = [log_share(log_total(weight)) for weight in weights]
    chosen_cut, chosen_id = pair(sampler.choose(np.concatenate(scores)))
    head_ids = (*plan.typed[:kept], *paths[chosen_cut])
    unhealed = recorded(int(branches.after[as_typed].argmax()), branches.after[as_typed], tokenizer.pieces)
    healing = Healing(
        strategy,
        backed_over=tokens_of(tokenizer, plan.typed[common_length(plan.typed, head_ids) :]),
        cuts=tuple(
            CutShare(cut.remainder, len(cut.candidates), None if share is None else math.exp(share))
            for cut, share in zip(plan.cuts, shares, strict=True)
        ),
        top=tuple(Token(id_, tokenizer.pieces[id_], log_share(weight)) for id_, weight in top if weight > -math.inf),
        chosen=recorded(chosen_id, branches.after[paths[chosen_cut]], tokenizer.pieces),
        remainder=plan.cuts[chosen_cut].remainder,
        unhealed=unhealed._replace(top=()),
        reason=backend.limitation,
    )
    return Decision(healing, head_ids)

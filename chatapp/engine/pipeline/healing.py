"""Weighs the ways to back up over typed text, and chooses the token that covers it.

A (cut, candidate) pair weighs P(the head's own tokens) × P(candidate given the head). `suffix` has one cut.
No pair's tokens begin another's, so the pairs are disjoint events and their weights can be added.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

import numpy as np

from chatapp.chat.reply import TOP_COUNT, CutShare, Healing, Token
from chatapp.engine.pipeline.backend import Backend
from chatapp.engine.pipeline.cuts import one_for_each_remainder, tokens_of, vocabulary_healing
from chatapp.engine.pipeline.planning import Plan
from chatapp.engine.pipeline.sampling import Indices, Sampler, Scores, best_first, log_total, recorded
from chatapp.prefixes import common_length
from chatapp.tokens import Cut, Tokenizer
from chatapp.tokens.heads import Head, Tail

# A head this much less likely than what has been weighed already is not worth an evaluation.
_NEGLIGIBLE = math.log(1e-5)
# A long run of spaces has a cut at each one, and every shorter run is a likely head. So with more cuts than this, the
# tokenizer is asked first whether it ever splits there.
_MANY_CUTS = 8
# Shares are given only where the tokens that a server has no figure for could not add more than this to the total.
_IMPERCEPTIBLE = math.log1p(5e-4)
_PARTIAL_FIGURES = "A server gives only its top {:,} tokens, so a share that depends on rarer ones is left out."


@dataclass(frozen=True)
class Decision:
    healing: Healing
    typed: tuple[int, ...]  # the chosen head


def trunk_of(plan: Plan) -> list[int]:
    """The ids that every cut shares."""
    return [*plan.prompt.ids, *plan.typed[: min(cut.keep for cut in plan.cuts)]]


class _Branches:
    """The model's predictions along the short paths that leave the trunk, each evaluated once."""

    def __init__(self, backend: Backend, plan: Plan) -> None:
        self._backend, self._request = backend, plan.request
        self._known = backend.loaded.capabilities.known_tokens
        self.trunk = trunk_of(plan)
        self.after: dict[tuple[int, ...], Scores] = {}

    def evaluate(self, path: tuple[int, ...], wanted: Sequence[int] = ()) -> None:
        first = next((length for length in range(len(path)) if path[:length] not in self.after), len(path))
        if path in self.after and not (self._known and wanted):
            return
        rows = self._backend.predict(self._request, [*self.trunk, *path], len(self.trunk) + first, wanted)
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
        logprobs, known = row[ids], self._known
        if known and known < len(row):
            logprobs[logprobs == -np.inf] = np.partition(row, -known)[-known]
        return log_total(logprobs)


@dataclass(frozen=True)
class _Weighed:
    """One cut's pairs, in the order of its candidates. A pair that was not evaluated has -inf."""

    cut: Cut
    path: tuple[int, ...]  # the head, less the trunk
    weights: Scores  # the model's own logprobs
    scores: Scores  # the same with biases and penalties
    ceiling: float  # the most that the weights could add up to, were they all known


def decide(backend: Backend, plan: Plan, sampler: Sampler) -> Decision:
    tokenizer, strategy = backend.tokenizer, sampler.settings.heal
    kept = min(cut.keep for cut in plan.cuts)
    as_typed = plan.typed[kept:]
    known = backend.loaded.capabilities.known_tokens
    caveat = _PARTIAL_FIGURES.format(known) if known else None
    branches = _Branches(backend, plan)
    branches.evaluate(as_typed)
    weighed = _weigh(plan, kept, branches, sampler, tokenizer)
    scores = np.concatenate([each.scores for each in weighed])
    if scores.max() == -math.inf:
        reason = caveat or "The model gives no candidate any chance."
        return Decision(vocabulary_healing(tokenizer, strategy, plan.start, plan.typed, plan.cuts, reason), plan.typed)

    chosen_cut, chosen_id = _pair_at([each.cut for each in weighed], sampler.choose(scores))
    chosen = weighed[chosen_cut]
    head_ids = (*plan.typed[:kept], *chosen.path)
    cuts, top = _shares(backend, weighed)
    unhealed = recorded(int(branches.after[as_typed].argmax()), branches.after[as_typed], tokenizer.pieces)
    healing = Healing(
        strategy,
        backed_over=tokens_of(tokenizer, plan.typed[common_length(plan.typed, head_ids) :]),
        cuts=cuts,
        top=top,
        chosen=recorded(chosen_id, branches.after[chosen.path], tokenizer.pieces),
        remainder=chosen.cut.remainder,
        unhealed=unhealed._replace(top=()),
        reason=caveat,
    )
    return Decision(healing, head_ids)


def _weigh(plan: Plan, kept: int, branches: _Branches, sampler: Sampler, tokenizer: Tokenizer) -> list[_Weighed]:
    """Weighs each cut that can matter. The result is in the order of `plan.cuts`."""
    tail = Tail(tokenizer, plan.typed) if len(plan.cuts) > _MANY_CUTS else None
    is_biased = bool(sampler.settings.logit_bias)  # A bias can lift any pair to the top.
    weighed: dict[int, _Weighed] = {}
    total = -math.inf
    # Cuts between the typed tokens are evaluated already, and their weight lets more of the others be skipped.
    for index, cut in sorted(enumerate(plan.cuts), key=lambda entry: bool(entry[1].head)):
        path, candidates = (*plan.typed[kept : cut.keep], *cut.head), np.asarray(cut.candidates)
        weights = scores = np.full(len(candidates), -np.inf, np.float32)
        ceiling = branches.ceiling(path, candidates)
        if ceiling >= total + _NEGLIGIBLE or is_biased:
            if tail and cut.head and tail.rules_out(Head(cut.keep, cut.head), cut.candidates):
                ceiling = -math.inf
            else:
                branches.evaluate(path, cut.candidates)
                head, row = np.float32(branches.logprob(path)), branches.after[path]
                weights = head + row[candidates]
                scores = head + sampler.adjusted(row, [*branches.trunk, *path])[candidates]
                ceiling = branches.ceiling(path, candidates)
                total = float(np.logaddexp(total, log_total(weights)))
        weighed[index] = _Weighed(cut, path, weights, scores, ceiling)
    return [weighed[index] for index in sorted(weighed)]


def _shares(backend: Backend, weighed: Sequence[_Weighed]) -> tuple[tuple[CutShare, ...], tuple[Token, ...]]:
    """The share of each remainder, and the likeliest tokens with theirs. Heads that share a remainder are summed."""
    cuts = one_for_each_remainder([each.cut for each in weighed])
    sums = [
        reduce(np.logaddexp, (each.weights for each in weighed if each.cut.remainder == cut.remainder)) for cut in cuts
    ]
    pairs = np.concatenate(sums)
    total = log_total(pairs)
    ceiling = float(np.logaddexp.reduce([each.ceiling for each in weighed]))
    is_partial = backend.loaded.capabilities.known_tokens is not None

    def log_share(weight: float) -> float | None:
        is_unknown = is_partial and (weight == -math.inf or ceiling - total > _IMPERCEPTIBLE)
        return None if is_unknown else min(weight - total, 0.0)

    shares = [log_share(log_total(weights)) for weights in sums]
    best = [(_pair_at(cuts, index)[1], float(pairs[index])) for index in best_first(pairs, TOP_COUNT).tolist()]
    pieces = backend.tokenizer.pieces
    return (
        tuple(
            CutShare(cut.remainder, len(cut.candidates), None if share is None else math.exp(share))
            for cut, share in zip(cuts, shares, strict=True)
        ),
        tuple(Token(token_id, pieces[token_id], log_share(weight)) for token_id, weight in best if weight > -math.inf),
    )


def _pair_at(cuts: Sequence[Cut], index: int) -> tuple[int, int]:
    """The cut's index and the token, for an index into all the cuts' candidates laid end to end."""
    ends = list(accumulate(len(cut.candidates) for cut in cuts))
    at = bisect_right(ends, index)
    return at, cuts[at].candidates[index - ends[at]]

"""The probability and rank of each token of a given text."""

from collections.abc import Iterator

import numpy as np

from chatapp.chat.reply import Usage
from chatapp.engine.events import Finished, Scored
from chatapp.engine.pipeline.backend import Backend
from chatapp.engine.pipeline.cuts import tokens_of
from chatapp.engine.pipeline.fitting import check_fits
from chatapp.engine.pipeline.planning import plan_raw
from chatapp.engine.pipeline.sampling import recorded
from chatapp.engine.requests import Request
from chatapp.errors import ChatappError


def score(backend: Backend, request: Request) -> Iterator[Scored | Finished]:
    plan, loaded = plan_raw(backend.tokenizer, request), backend.loaded
    ids, known = plan.ids, loaded.capabilities.known_tokens
    check_fits(len(ids), loaded.context, loaded.context)
    if len(ids) < 2:
        raise ChatappError("There is nothing to score: a token has a probability only after another token.")
    if not plan.prompt.ids:
        yield Scored(tokens_of(backend.tokenizer, ids[:1])[0], None)
    for token_id, row in zip(ids[1:], backend.predict(request, ids[:-1], 1, ids[-1:]), strict=True):
        token = recorded(token_id, row, backend.tokenizer.pieces)
        rank = int(np.count_nonzero(row > row[token_id])) + 1
        yield Scored(token, rank if token.logprob is not None and (known is None or rank <= known) else None)
        backend.stop.check()
    yield Finished("end", usage=Usage(prompt=len(ids)))

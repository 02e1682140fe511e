"""The probability and rank of each token of a given text."""

from collections.abc import Iterator

import numpy as np

from chatapp.chat.reply import Usage
from chatapp.engine.events import Event, Finished, Scored
from chatapp.engine.pipeline.backend import Backend
from chatapp.engine.pipeline.cuts import tokens_of
from chatapp.engine.pipeline.fitting import check_fits
from chatapp.engine.pipeline.planning import plan_raw
from chatapp.engine.pipeline.sampling import recorded
from chatapp.engine.requests import Request
from chatapp.errors import ChatappError
from chatapp.llamacpp.stop import StoppedError


def score(backend: Backend, request: Request) -> Iterator[Event]:
    try:
        plan = plan_raw(backend.tokenizer, request)
        ids = plan.ids
        check_fits(len(ids), backend.loaded.context, backend.loaded.context)
        if len(ids) < 2:
            raise ChatappError("There is nothing to score: a token has a probability only after another token.")
        backend.begin(request)
        if not plan.prompt.ids:
            yield Scored(tokens_of(backend.tokenizer, ids[:1])[0], None)
        for token_id, row in zip(ids[1:], backend.predict(ids[:-1], 1, ids[-1:]), strict=True):
            token = recorded(token_id, row, backend.tokenizer.pieces)
            rank = int(np.count_nonzero(row > row[token_id])) + 1
            is_known = token.logprob is not None and rank <= backend.known_tokens
            yield Scored(token, rank if is_known else None)
            backend.stop.check()
        yield Finished("end", usage=Usage(prompt=len(ids)))
    except StoppedError:
        yield Finished("cancelled")
    except ChatappError as error:
        yield Finished("error", error=str(error))

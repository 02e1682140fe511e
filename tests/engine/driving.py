"""Opens backends, and gathers a reply's events."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest

from chatapp.chat.openai import from_openai
from chatapp.chat.settings import Settings
from chatapp.engine.events import Finished, Generated, Healed, Started
from chatapp.engine.local.backend import LocalBackend
from chatapp.engine.pipeline.engine import PipelineEngine
from chatapp.engine.pipeline.preparing import prepare
from chatapp.engine.remote.llama_server import ServerBackend
from chatapp.engine.requests import EngineSpec, ReadAhead, Request, Resume, Score
from chatapp.engine.worker.main import answer
from chatapp.llamacpp.stop import StopFlag

# Batches cost hardly more than one token, so drafting always pays, on any machine.
COSTS = [0.01 + 0.0001 * size for size in range(32)]


def local(path, **spec):
    with mock.patch("chatapp.engine.local.backend.batch_costs", return_value=COSTS):
        return LocalBackend(path, EngineSpec(threads=1, **spec), StopFlag())


def remote(server, vocabulary=None, **spec):
    return ServerBackend(EngineSpec(server=server.url, vocabulary=vocabulary and str(vocabulary), **spec), StopFlag())


def turns(*texts, system=None):
    spoken = ({"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts))
    return (*([{"role": "system", "content": system}] if system else []), *spoken)


def request(messages="Hi", **options):
    """Greedy. Options are the request's fields and settings; with `messages` None it is raw text."""
    own = {name: options.pop(name) for name in list(options) if name in Request.__struct_fields__}
    messages = turns(messages) if isinstance(messages, str) else messages
    messages = messages and tuple(map(from_openai, messages))
    return Request(Settings(**{"temperature": 0.0, **options}), messages, **own)


@dataclass
class Outcome:
    events: list

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def started(self):
        return self.all(Started)[0]

    @property
    def finished(self):
        assert self.all(Finished) == self.events[-1:]
        return self.events[-1]

    @property
    def finish(self):
        return self.finished.finish

    @property
    def usage(self):
        return self.finished.usage

    @property
    def chunks(self):
        return [event.text for event in self.all((Started, Generated, Finished)) if event.text]

    @property
    def text(self):
        return "".join(self.chunks)

    @property
    def tokens(self):
        return [event.token for event in self.all(Generated)]

    @property
    def ids(self):
        return [token.id for token in self.tokens]

    @property
    def healing(self):
        return self.all(Healed)[0].healing

    def resumed(self, tokens=None, before=None):
        """The request's fields for going on from this reply, as the session stores it. `before` began it, if any."""
        healed = self.all(Healed)
        typed, healing = (healed[0].typed, healed[0].healing) if healed else (self.started.typed, before.healing)
        tokens = (*self.started.kept, *self.tokens) if tokens is None else tuple(tokens)
        return {"start": self.started.start, "resume": Resume(typed, tokens, healing)}


def reply(backend, asked):
    return answer(PipelineEngine(backend), asked)


def score(backend, asked):
    return answer(PipelineEngine(backend), Score(asked))


def run(backend, messages="Hi", **options):
    return Outcome(list(reply(backend, request(messages, **options))))


def stopped_at(backend, is_time, messages="Hi", **options):
    events = []
    for event in reply(backend, request(messages, **options)):
        events.append(event)
        if is_time(Outcome(events)):
            backend.stop.set()
    backend.stop.clear()
    return Outcome(events)


def read_ahead(backend, messages="Hi", settled=True, **options):
    return [event for event in prepare(backend, ReadAhead(request(messages, **options), settled)) if event][-1]


def batches_of(backend):
    """A list that gets the size of each batch that the backend evaluates from now on."""
    context, sizes = backend.cache.context, []

    def evaluate(ids, *rest):
        sizes.append(len(ids))
        return type(context).evaluate(context, ids, *rest)

    context.evaluate = evaluate
    return sizes


def logprobs_after(backend, ids):
    """The obvious way: read everything into an empty context."""
    backend.cache.clear()
    logits = backend.cache.append(list(ids), 1)[0].astype(np.float64)
    return logits - np.logaddexp.reduce(logits)


def assert_same_reply(got, expected, tolerance=0.02):
    """Batch size moves logits slightly, so two greedy replies may part, but only at a near-tie."""
    assert expected.tokens, expected.finished
    for ours, theirs in zip(got.tokens, expected.tokens, strict=False):
        if ours.id != theirs.id:
            rivals = {token.id: token.logprob for token in theirs.top}
            assert theirs.logprob - rivals.get(ours.id, -np.inf) < 2 * tolerance, (ours, theirs)
            return
        assert ours.logprob == pytest.approx(theirs.logprob, abs=tolerance)
    assert (got.text, got.finish) == (expected.text, expected.finish)

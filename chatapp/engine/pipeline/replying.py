"""One request from start to finish: plan, heal, generate, stop. It is the same for every backend."""

import secrets
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from copy import replace

from chatapp.chat.alignment import unhealed_start
from chatapp.chat.reply import Finish, Healing, Seconds, Token, Usage
from chatapp.engine.events import Finished, Generated, Healed, Reading, RequestEvent, Started
from chatapp.engine.pipeline.backend import Backend
from chatapp.engine.pipeline.cuts import nothing_to_heal, tokens_of, unfinished_character
from chatapp.engine.pipeline.healing import decide, trunk_of
from chatapp.engine.pipeline.planning import id_of, plan_reply
from chatapp.engine.pipeline.sampling import Sampler
from chatapp.engine.pipeline.stops import ReplyText
from chatapp.engine.requests import Request, Resume
from chatapp.errors import ChatappError
from chatapp.llamacpp.stop import StoppedError


def sampler_for(backend: Backend, request: Request) -> Sampler:
    seed = secrets.randbits(31) if request.settings.seed is None else request.settings.seed
    return Sampler(request.settings, seed, backend.tokenizer.size, backend.suppressed_ids)


def reply(backend: Backend, request: Request) -> Iterator[RequestEvent]:
    writer = _Writer(backend, request)
    try:
        yield writer.finished((yield from writer.write()))
    except StoppedError:
        yield writer.finished("cancelled")
    except ChatappError as error:
        yield writer.finished("error", str(error))


def _overruled(healing: Healing, alternative: Token) -> Healing:
    """The record of a reply whose healed token the user has replaced."""
    if alternative.piece.startswith(healing.remainder):
        return replace(healing, chosen=alternative)
    return Healing(healing.strategy, reason="An alternative took the place of the healed token.")


class _Writer:
    def __init__(self, backend: Backend, request: Request) -> None:
        self._began = time.perf_counter()
        self._backend = backend
        self._request = request
        self._plan = plan_reply(backend.tokenizer, request, backend.loaded.context)
        self._sampler = sampler_for(backend, request)
        self._text = ReplyText(request.settings.stop)
        self._prompt_tokens = self._plan.usage.prompt
        self._cached: int | None = None
        self._generated = 0
        self._first_token: float | None = None
        # The next piece may begin with these bytes, which are not shown. They were typed, or are SentencePiece's space.
        self._unshown = b""

    def write(self) -> Generator[RequestEvent, None, Finish]:
        backend, plan = self._backend, self._plan
        yield self._started()
        ids, healed = yield from self._heal()
        self._prompt_tokens = len(ids)
        if healed:
            ids.append(id_of(backend.tokenizer, healed))
            yield self._generated_event(healed)
        max_tokens = self._request.settings.max_tokens or backend.loaded.context
        allowed, room = max_tokens - self._generated, backend.loaded.context - len(ids)
        limit = min(allowed, room)
        if ids[-1] in plan.end_ids and (healed or plan.kept):
            return "end"
        if limit > 0 and not self._text.stopped:
            with closing(backend.generate(self._request, ids, self._sampler, limit)) as steps:
                for step in steps:
                    if isinstance(step, Reading):
                        yield self._reading(step)
                        continue
                    yield self._generated_event(step)
                    if self._ends(step):
                        return "end"
                    if self._text.stopped:
                        break
                    backend.stop.check()
        return "length" if allowed <= room else "context"

    def finished(self, finish: Finish, error: str | None = None) -> Finished:
        held = self._text.flush()
        usage = Usage(self._prompt_tokens, self._cached or 0, self._generated, self._plan.dropped_turns)
        seconds = Seconds(self._first_token, time.perf_counter() - self._began)
        return Finished("stop" if self._text.stopped else finish, held, usage, seconds, error)

    def _started(self) -> Started:
        tokenizer, plan = self._backend.tokenizer, self._plan
        resume = self._request.resume or Resume(tokens_of(tokenizer, plan.typed), (), None)
        start, remainder = plan.start, resume.healing.remainder if resume.healing else b""
        if remainder and resume.tokens and resume.tokens[0].piece.startswith(remainder):
            self._unshown = remainder
        else:
            # An alternative that replaces the healed token also replaces the typed bytes which that token covered.
            start = unhealed_start(start, resume.healing)
            self._unshown = b" " if tokenizer.adds_space and not start and not plan.typed else b""
            self._text.replay(unfinished_character(tokenizer, plan.typed))
        text = start + "".join(self._text.replay(self._shown(token)) for token in resume.tokens)
        return Started(plan.given, start, text, resume.typed, resume.tokens, self._sampler.seed, plan.usage)

    def _heal(self) -> Generator[RequestEvent, None, tuple[list[int], Token | None]]:
        """Returns the ids to go on from, and the token that healing chose to follow them."""
        backend, plan, request = self._backend, self._plan, self._request
        if request.resume:
            healing = request.resume.healing
            if healing and healing.chosen and plan.kept and plan.kept[0] != healing.chosen.id:
                yield Healed(_overruled(healing, request.resume.tokens[0]), request.resume.typed)
            return plan.ids, None
        if not plan.cuts:
            healing = nothing_to_heal(request.settings.heal, request.start)
            yield Healed(healing, tokens_of(backend.tokenizer, plan.typed))
            return plan.ids, None
        for progress in backend.read(request, trunk_of(plan)[:-1]):
            yield self._reading(progress)
        decision = decide(backend, plan, self._sampler)
        self._unshown = decision.healing.remainder
        yield Healed(decision.healing, tokens_of(backend.tokenizer, decision.typed))
        return [*plan.prompt.ids, *decision.typed], decision.healing.chosen

    def _reading(self, progress: Reading) -> Reading:
        if self._cached is None:
            self._cached = progress.cached
        cached_text = self._backend.tokenizer.decode(self._plan.prompt.ids[: self._cached])
        characters = min(len(cached_text), len(self._plan.prompt.text))
        return replace(progress, cached=self._cached, cached_characters=characters)

    def _generated_event(self, token: Token) -> Generated:
        self._generated += 1
        if self._first_token is None:
            self._first_token = time.perf_counter() - self._began
        return Generated(token, self._text.push(self._shown(token)))

    def _shown(self, token: Token) -> bytes:
        unshown, self._unshown = self._unshown, b""
        return b"" if self._ends(token) else token.piece.removeprefix(unshown)

    def _ends(self, token: Token) -> bool:
        return id_of(self._backend.tokenizer, token) in self._plan.end_ids

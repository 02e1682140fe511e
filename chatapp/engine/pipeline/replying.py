"""One request from start to finish: plan, heal, generate, stop. The same for every backend."""

import secrets
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

from chatapp.chat.reply import Finish, Healing, Seconds, Token, Usage
from chatapp.engine.events import Event, Finished, Generated, Healed, Reading, Started
from chatapp.engine.pipeline.backend import Backend
from chatapp.engine.pipeline.cuts import nothing_to_heal, tokens_of, unfinished_character
from chatapp.engine.pipeline.healing import decide, trunk_of
from chatapp.engine.pipeline.planning import plan_reply
from chatapp.engine.pipeline.sampling import Sampler
from chatapp.engine.pipeline.stops import ReplyText
from chatapp.engine.requests import Request
from chatapp.errors import ChatappError
from chatapp.llamacpp.stop import StoppedError
from chatapp.safetext import well_formed


def sampler_for(backend: Backend, request: Request) -> Sampler:
    seed = secrets.randbits(31) if request.settings.seed is None else request.settings.seed
    return Sampler(request.settings, seed, backend.tokenizer.size, backend.suppressed_ids)


def reply(backend: Backend, request: Request) -> Iterator[Event]:
    try:
        writer = _Writer(backend, request)
    except ChatappError as error:
        yield Finished("error", error=str(error))
        return
    try:
        finish = yield from writer.write()
        yield writer.finished(finish)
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
        # Bytes that the next piece may begin with and that are not shown: typed ones, or SentencePiece's space.
        self._unshown = b""

    def write(self) -> Generator[Event, None, Finish]:
        backend, plan = self._backend, self._plan
        yield self._started()
        backend.begin(self._request)
        ids, healed = yield from self._heal()
        self._prompt_tokens = len(ids)
        if healed:
            ids.append(healed.id)
            yield self._generated_event(healed)
        max_tokens = self._request.settings.max_tokens or backend.loaded.context
        allowed, room = max_tokens - self._generated, backend.loaded.context - len(ids)
        limit = min(allowed, room)
        if ids[-1] in plan.end_ids and (healed or plan.kept):
            return "end"
        if limit > 0 and not self._text.stopped:
            with closing(backend.generate(ids, self._sampler, limit)) as steps:
                for step in steps:
                    if isinstance(step, Reading):
                        yield self._reading(step)
                        continue
                    yield self._generated_event(step)
                    if step.id in plan.end_ids:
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
        plan, resume = self._plan, self._request.resume
        tokenizer, start = self._backend.tokenizer, plan.start
        remainder = resume.healing.remainder if resume and resume.healing else b""
        if remainder and plan.kept and plan.kept[0].piece.startswith(remainder):
            self._unshown = remainder
        else:
            # Where an alternative took the healed token's place, it took that of the typed bytes it covered too.
            start = well_formed(start).encode()[: -len(remainder) or None].decode(errors="ignore")
            self._unshown = b" " if tokenizer.adds_space and not start and not plan.typed else b""
            self._text.replay(unfinished_character(tokenizer, plan.typed))
        text = start + "".join(self._text.replay(self._shown(token)) for token in plan.kept)
        seed = self._sampler.seed
        return Started(plan.given, start, text, tokens_of(tokenizer, plan.typed), plan.kept, seed, plan.usage)

    def _heal(self) -> Generator[Event, None, tuple[list[int], Token | None]]:
        """Gives the ids to go on from, and the token that healing chose to follow them."""
        backend, plan, request = self._backend, self._plan, self._request
        if request.resume:
            healing = request.resume.healing
            if healing and healing.chosen and plan.kept and plan.kept[0].id != healing.chosen.id:
                yield Healed(_overruled(healing, plan.kept[0]), request.resume.typed)
            return plan.ids, None
        if not plan.cuts:
            yield Healed(
                nothing_to_heal(request.settings.heal, request.start), tokens_of(backend.tokenizer, plan.typed)
            )
            return plan.ids, None
        for progress in backend.read(trunk_of(plan)[:-1]):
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
        return b"" if token.id in self._plan.end_ids else token.piece.removeprefix(unshown)

"""Keeps an engine running for the chosen model, without ever making the caller wait."""

import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from chatapp.chat.settings import Settings
from chatapp.engine.events import Event, Failed, Loaded, Loading
from chatapp.engine.requests import Command, EngineSpec
from chatapp.engine.worker.process import EngineProcess
from chatapp.errors import explain
from chatapp.models.catalog.known import model_name
from chatapp.models.locate import locate_model, locate_tokenizer
from chatapp.models.progress import Report


@dataclass(frozen=True)
class ModelChoice:
    """What the user named. With a `server`, `model` or `tokenizer` only supplies the vocabulary."""

    model: str | None = None
    tokenizer: str | None = None
    server: str | None = None


@dataclass(frozen=True)
class _Located:
    spec: EngineSpec


class Connection:
    """Threads only fill the inbox and call `wake`. All state changes in `poll`, on the caller's thread."""

    def __init__(self, choice: ModelChoice, settings_for: Callable[[str], Settings]) -> None:
        self.choice = choice
        self.wake: Callable[[object], None] = lambda event: None
        self.name = ""
        self.spec: EngineSpec | None = None
        self.status: Loading | Loaded | Failed | None = None
        self._settings_for = settings_for
        self._process: EngineProcess | None = None
        self._inbox: queue.SimpleQueue[tuple[int, Event | _Located]] = queue.SimpleQueue()
        self._attempt = 0
        self._fallback: ModelChoice | None = None

    @property
    def loaded(self) -> Loaded | None:
        return self.status if isinstance(self.status, Loaded) else None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def connect(self, choice: ModelChoice | None = None) -> None:
        """Find the model, which may take a download, and then load it."""
        self.close()
        self.choice, self.name, self.spec = choice or self.choice, "", None
        self.status = Loading("")
        threading.Thread(target=self._locate, args=(self.choice, self._attempt), daemon=True).start()

    def switch(self, choice: ModelChoice) -> None:
        """Connect. If this choice fails to load, the next start goes back to the last one that worked."""
        fallback = self.choice if self.loaded else self._fallback
        self.connect(choice)
        self._fallback = fallback

    def ensure_current(self) -> None:
        """Start again if the engine has died, or if a setting that it was loaded with has changed."""
        is_outdated = self.spec and self.spec != self._configured(self.spec)
        if self.status is None or isinstance(self.status, Failed) or is_outdated:
            self.connect()

    def send(self, command: Command) -> None:
        if self._process:
            self._process.send(command)

    def poll(self, timeout: float = 0) -> Iterator[Event]:
        """The events that have arrived, after waiting up to `timeout` seconds for the first.

        Each is noted as it is given, so the status never runs ahead of what the caller has seen.
        """
        # Only those: an engine that writes faster than they are applied must not keep the caller here.
        for _ in range(self._inbox.qsize() or 1):
            try:
                attempt, event = self._inbox.get(timeout=timeout)
            except queue.Empty:
                return
            if attempt == self._attempt:
                yield self._noted(event)

    def answer(self, event: Event) -> None:
        """Give an event in the engine's place."""
        self._deliver(self._attempt, event)

    def close(self) -> None:
        self._attempt += 1
        if self._process:
            self._process.close()
        self._process = self.status = None

    def _deliver(self, attempt: int, event: Event | _Located) -> None:
        self._inbox.put((attempt, event))
        self.wake(event)

    def _locate(self, choice: ModelChoice, attempt: int) -> None:
        try:
            located = _Located(_find(choice, lambda *progress: self._deliver(attempt, Loading(*progress))))
        except Exception as error:
            self._deliver(attempt, Failed(explain(error)))
        else:
            self._deliver(attempt, located)

    def _noted(self, event: Event | _Located) -> Event:
        if isinstance(event, _Located):
            self.name = model_name(event.spec.model) if event.spec.model else ""
            self.spec = self._configured(event.spec)
            self._process = EngineProcess(self.spec, partial(self._deliver, self._attempt))
            event = Loading("")
        elif isinstance(event, Loaded):
            self.name, self._fallback = self.name or event.name, None
        elif isinstance(event, Failed):
            self.close()
            self.choice = self._fallback or self.choice
        if isinstance(event, (Loading, Loaded, Failed)):
            self.status = event
        return event

    def _configured(self, spec: EngineSpec) -> EngineSpec:
        settings = self._settings_for(self.name if spec.model else "")
        return replace(spec, context=settings.context, threads=settings.threads, gpu_layers=settings.gpu_layers)


def _find(choice: ModelChoice, report: Report) -> EngineSpec:
    if choice.server is None:
        return EngineSpec(model=locate_model(choice.model, report))
    named = choice.tokenizer is not None or choice.model is not None
    vocabulary = locate_tokenizer(choice.tokenizer, choice.model, report) if named else None
    return EngineSpec(server=choice.server, vocabulary=vocabulary)

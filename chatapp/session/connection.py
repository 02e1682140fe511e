"""Keeps an engine running for the chosen model, without ever making the caller wait."""

import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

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


@dataclass
class ModelState:
    """All that a front end may know of the model in use."""

    choice: ModelChoice
    status: Loading | Loaded | Failed | None = None
    name: str = ""
    spec: EngineSpec = EngineSpec()  # noqa: RUF009 (it is frozen)

    @property
    def loaded(self) -> Loaded | None:
        return self.status if isinstance(self.status, Loaded) else None

    @property
    def vocabulary(self) -> str | None:
        """The fingerprint of the loaded model's tokenizer, if its engine can go on from a reply's token ids."""
        return self.loaded.vocabulary if self.loaded and self.loaded.capabilities.token_ids else None

    @property
    def tokenizer_source(self) -> str | None:
        """What `open_tokenizer` takes. None while the model is being found, and for a server's own vocabulary."""
        return self.spec.model or self.spec.vocabulary


class Connection:
    """Other threads only fill the inbox and call `wake`. All state changes in `poll`, on the caller's thread."""

    def __init__(self, choice: ModelChoice, settings_for: Callable[[str], Settings]) -> None:
        self.model = ModelState(choice)
        self.wake: Callable[[object], None] = lambda event: None
        self.process: EngineProcess | None = None
        self._settings_for = settings_for
        self._inbox: queue.SimpleQueue[tuple[object, Event | EngineSpec]] = queue.SimpleQueue()
        # These mark the events of the current search for a model and of the current worker. Older ones are dropped.
        self._search, self._worker = object(), object()
        self._fallback: ModelState | None = None  # the last model that worked, until another has loaded

    def connect(self, choice: ModelChoice | None = None) -> None:
        """Find the model, which may take a download, and then load it.

        A model that works stays loaded until another `choice` has been found, and comes back if that one fails.
        """
        if choice and self.model.loaded:
            self._fallback = self.model
        elif not (self._fallback and self._fallback.loaded):
            self._end_worker()
        self.model, self._search = ModelState(choice or self.model.choice, Loading("")), object()
        threading.Thread(target=self._locate, args=(self.model.choice, self._search), daemon=True).start()

    def ensure_current(self) -> None:
        """Start again if the engine has died, or if a setting that it was loaded with has changed."""
        spec, status = self.model.spec, self.model.status
        is_outdated = spec != EngineSpec() and spec != self._configured(spec)
        if status is None or isinstance(status, Failed) or is_outdated:
            self.connect()

    def send(self, command: Command) -> None:
        if self.process:
            self.process.send(command)

    def answer(self, event: Event) -> None:
        """Give an event in the engine's place."""
        self._deliver(self, event)

    def poll(self, timeout: float = 0) -> Iterator[Event]:
        """The events that have arrived, after waiting up to `timeout` seconds for the first."""
        # Later arrivals wait for the next call, or an engine that writes fast would keep the caller here.
        for _ in range(self._inbox.qsize() or 1):
            try:
                sender, event = self._inbox.get(timeout=timeout)
            except queue.Empty:
                return
            if sender in (self, self._search, self._worker):
                yield self._noted(event, is_worker=sender is self._worker)

    def close(self) -> None:
        self._end_worker()
        self._search, self._fallback, self.model.status = object(), None, None

    def _end_worker(self) -> None:
        self._worker = object()
        if self.process:
            self.process.close()
        self.process = None

    def _deliver(self, sender: object, event: Event | EngineSpec) -> None:
        self._inbox.put((sender, event))
        self.wake(event)

    def _locate(self, choice: ModelChoice, search: object) -> None:
        try:
            self._deliver(search, _find(choice, lambda *progress: self._deliver(search, Loading(*progress))))
        except Exception as error:
            self._deliver(search, Failed(explain(error)))

    def _noted(self, event: Event | EngineSpec, is_worker: bool) -> Event:
        model, fallback = self.model, self._fallback
        match event:
            case EngineSpec():
                self._end_worker()
                if fallback:
                    fallback.status = None
                model.name = model_name(Path(event.model)) if event.model else ""
                model.spec, model.status = self._configured(event), Loading("")
                self.process = EngineProcess(model.spec, partial(self._deliver, self._worker))
                return Loading("")
            case Loading():
                model.status = event
            case Loaded():
                model.status, model.name, self._fallback = event, model.name or event.name, None
            case Failed() if fallback and fallback.loaded and is_worker:
                # The old worker died while the new model was being found. The search goes on.
                fallback.status = None
                return Loading("")
            case Failed() if fallback and fallback.loaded:
                self.model, self._fallback = fallback, None
            case Failed():
                self._end_worker()
                model.status = event
                if fallback and fallback.choice != model.choice:
                    self.connect(fallback.choice)
        return event

    def _configured(self, spec: EngineSpec) -> EngineSpec:
        settings = self._settings_for(self.model.name if spec.model else "")
        return replace(spec, context=settings.context, threads=settings.threads, gpu_layers=settings.gpu_layers)


def _find(choice: ModelChoice, report: Report) -> EngineSpec:
    if choice.server is None:
        return EngineSpec(model=str(locate_model(choice.model, report)))
    named = choice.tokenizer is not None or choice.model is not None
    vocabulary = str(locate_tokenizer(choice.tokenizer, choice.model, report)) if named else None
    return EngineSpec(server=choice.server, vocabulary=vocabulary)

"""The open chat and its draft: sends its turns to the engine, applies the events, and saves as it goes."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from chatapp import limits
from chatapp.chat.settings import Settings
from chatapp.chat.tree import RAW, Chat, Message
from chatapp.engine.events import Event, Failed, Finished, Loaded, Prepared, Started
from chatapp.engine.requests import ReadAhead, Request, Stop
from chatapp.errors import ChatappError
from chatapp.models.locate import remember_model
from chatapp.session.config import Values
from chatapp.session.connection import Connection, ModelChoice
from chatapp.session.preferences import Preferences
from chatapp.session.requesting import request_for
from chatapp.session.saving import Saver
from chatapp.session.turn import Turn

# A front end polls at least this often during a reply, so what is saved is never half a second behind.
POLL_SECONDS = 0.2
# A draft this long cannot fit, so reading it ahead would only keep the engine busy.
_HOPELESS_CHARACTERS_A_TOKEN = 16
# An engine that ignores Stop for this long is stuck.
_STOP_SECONDS = 5


@dataclass(frozen=True)
class Launch:
    choice: ModelChoice
    options: Values
    preset: str | None = None
    saves: bool = True
    is_interactive: bool = True


class Conversation:
    def __init__(self, launch: Launch) -> None:
        self.preferences = Preferences(launch.options, launch.preset)
        self.connection = Connection(launch.choice, self._settings_for)
        self.saver = Saver(launch.saves)
        self.chat = Chat()
        self.turn: Turn | None = None
        self.queued: deque[tuple[str, str]] = deque()  # each a message and its reply start
        self.draft = self.reply_start = ""
        self.prepared = Prepared()
        self.request_extras: dict[str, Any] = {}  # fields of a Request that only commands give, such as tools
        self._is_interactive = launch.is_interactive
        self._saved_at = 0.0
        self._local_events: list[Event] = []
        self._may_restart = False
        self._previous_turn: Turn | None = None

    @property
    def settings(self) -> Settings:
        return self.preferences.settings(self.chat)

    @property
    def vocabulary(self) -> str | None:
        return self.connection.loaded.vocabulary if self.connection.loaded else None

    def messages(self) -> list[Message]:
        """What is on screen: the current branch, with a turn that the engine has yet to accept."""
        if self.turn and not self.turn.is_in_chat:
            return [*self.chat.path_to(self.turn.parent), *self.turn.messages]
        return self.chat.branch()

    def last(self, *roles: str) -> Message:
        found = next((message for message in reversed(self.messages()) if not roles or message.role in roles), None)
        if found is None:
            raise ChatappError(f"This chat has no {'reply' if 'assistant' in roles else 'message'} yet.")
        return found

    def send(self, text: str, start: str = "") -> None:
        """Ask, or in a raw chat complete `text`. During a reply, the message waits for its end."""
        limits.check_message(text + start)
        if self.chat.raw:
            self.run(Turn(None, start=text, role=RAW))
        elif not text.strip():
            raise ChatappError("The message is empty.")
        elif self.turn:
            self.queued.append((text, start))
            self.save()
        else:
            self.run(Turn(self.chat.leaf, Message("user", text, self.chat.leaf), start))

    def send_draft(self, text: str) -> None:
        """Send `text` with the reply start, and clear both unless it is refused."""
        before = self.draft, self.reply_start
        self.draft, self.reply_start = text if self.chat.raw else "", ""
        try:
            self.send(text, before[1])
        except ChatappError:
            self.draft, self.reply_start = before
            raise

    def run(self, turn: Turn) -> None:
        """Begin a turn, such as one from `steering`."""
        self.require_idle()
        limits.check_message(turn.typed)
        self.turn = turn
        self.connection.ensure_current()
        # The engine may have died a moment ago, unnoticed. That must not cost this turn.
        self._may_restart = self.connection.loaded is not None
        self._request_turn()
        self.save()

    def stop(self) -> None:
        """Keep the reply so far. Messages that were waiting go back to the draft."""
        self._return_to_draft()
        self._may_restart = False
        if self.turn and self.turn.is_requested:
            self.connection.send(Stop())
        elif self.turn:
            self._finish_here(Finished("cancelled"))

    def require_idle(self) -> None:
        if self.turn:
            raise ChatappError("A reply is being written: wait for it, or stop it first.")

    def poll(self, timeout: float = 0) -> list[Event]:
        """Apply what the engine has said since the last call, and pass it on."""
        events = self._take_local_events()
        for event in self.connection.poll(0 if events else timeout):
            self._apply(event)
            events += [event, *self._take_local_events()]
        if self.turn and self.turn.is_in_chat and time.monotonic() - self._saved_at >= POLL_SECONDS:
            self.save()
        return events

    def events(self) -> Iterator[Event]:
        """Block until no reply is being written, giving each event."""
        while self.turn or self._local_events:
            yield from self.poll(POLL_SECONDS)

    def read_ahead(self, settled: bool = True, turn: Turn | None = None) -> None:
        """Have the engine prepare a turn that may come: this one, or else the one that the draft would send."""
        loaded = self.connection.loaded
        if turn is None and self.chat.raw:
            turn = Turn(None, start=self.draft, role=RAW)
        elif turn is None:
            # With no draft yet, everything before the message's own text can still be read.
            question = Message("user", self.draft if self.draft.strip() else "?", self.chat.leaf)
            turn, settled = Turn(self.chat.leaf, question, self.reply_start), settled and bool(self.draft.strip())
        if self.turn or not loaded or len(turn.typed) > loaded.context * _HOPELESS_CHARACTERS_A_TOKEN:
            return
        try:
            self.connection.send(ReadAhead(replace(self._request(turn, loaded), earlier=()), settled))
        except ChatappError as error:
            self.prepared = Prepared(error=str(error))

    def save(self, *messages: Message) -> None:
        """Whatever is not in the chat yet is saved as its draft."""
        turn = self.turn
        if self._is_interactive:
            self.chat.draft, self.chat.reply_start = self._with_unsent(turn)
        self.saver.save(self.chat, *messages, *([turn.answer] if turn and turn.is_in_chat else []))
        self._saved_at = time.monotonic()

    def close(self) -> None:
        self._settle()
        self.connection.close()
        self.saver.close()

    def _settle(self) -> None:
        """Stop the reply and wait for its end. The next `poll` still gives its events."""
        self.stop()
        events, deadline = [], time.monotonic() + _STOP_SECONDS
        while self.turn and time.monotonic() < deadline:
            events += self.poll(POLL_SECONDS)
        self._local_events[:0] = events
        if self.turn:
            self.connection.close()
            self._finish_here(Finished("cancelled"))
        self.save()

    def _take_local_events(self) -> list[Event]:
        events, self._local_events = self._local_events, []
        return events

    def _settings_for(self, model_name: str) -> Settings:
        return replace(self.preferences.sources, model_name=model_name).settings(self.chat.settings)

    def _request(self, turn: Turn, loaded: Loaded) -> Request:
        request = request_for(self.chat, turn, self.settings, loaded.vocabulary)
        is_saved = self.saver.enabled and bool(self.chat.messages or turn is self.turn)
        return replace(request, chat=self.chat.id if is_saved else None, **self.request_extras)

    def _request_turn(self) -> None:
        turn, loaded = self.turn, self.connection.loaded
        if not turn or turn.is_requested or not loaded:
            return
        turn.is_requested = True
        try:
            request = self._request(turn, loaded)
        except ChatappError as error:
            self.connection.answer(Finished("error", error=str(error)))
            return
        self.connection.send(request)
        turn.reply.model, turn.reply.vocabulary = self.connection.name, loaded.vocabulary
        defaults = vars(Settings())
        turn.reply.settings = {
            name: value
            for name, value in vars(request.settings).items()
            if value != defaults[name] and name != "system"
        }

    def _finish_here(self, finished: Finished) -> None:
        self._local_events.append(finished)
        self._apply(finished)

    def _apply(self, event: Event) -> None:
        turn = self.turn
        if isinstance(event, Loaded):
            self._loaded(event)
        elif isinstance(event, Prepared):
            self.prepared = event
        elif isinstance(event, Failed) and turn and self._may_restart and not turn.is_in_chat:
            self._may_restart = turn.is_requested = False
            self.connection.connect()
        elif isinstance(event, Failed) and turn:
            self._finish_here(Finished("error", error=event.reason))
        elif turn:
            turn.record(self.chat, event)
            if isinstance(event, Started):
                self.chat.model = self.connection.name
                self.preferences.keep_system_text(self.chat)
                self.save(*turn.messages)
            elif isinstance(event, Finished):
                self._finished(turn)

    def _loaded(self, loaded: Loaded) -> None:
        self.preferences.sources.model_name = self.connection.name
        self.preferences.sources.model_file = loaded.sampling
        spec = self.connection.spec
        if self._is_interactive and self.connection.choice.model and spec and spec.model:
            remember_model(spec.model)
        self._request_turn()
        if self._is_interactive:
            self.read_ahead()

    def _finished(self, turn: Turn) -> None:
        # The newest reply stays unpacked, to be printed, inspected or regenerated.
        if self._previous_turn:
            self._previous_turn.pack()
        self.turn, self._previous_turn = None, turn
        if turn.reply.finish == "error":
            self._return_to_draft(turn)
        if self.chat.raw:
            self.draft = turn.start if turn.is_refused else turn.answer.content
        self.save(*([] if turn.is_refused else turn.messages))
        if self.queued:
            self.send(*self.queued.popleft())
        elif self._is_interactive:
            self.read_ahead()

    def _with_unsent(self, turn: Turn | None) -> tuple[str, str]:
        """The draft and the reply start, with what was sent but is not in the chat yet."""
        texts, starts = zip(*([turn.unsent(self.chat)] if turn else []), *self.queued, (self.draft, ""), strict=True)
        return "\n\n".join(filter(None, texts)), self.reply_start or next(filter(None, starts), "")

    def _return_to_draft(self, turn: Turn | None = None) -> None:
        self.draft, self.reply_start = self._with_unsent(turn)
        self.queued.clear()

"""The session manager: what a user can do to a chat. Every front end drives one, from one thread."""

import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chatapp import limits
from chatapp.chat.settings import Settings
from chatapp.chat.tree import RAW, Chat, Draft, Message, checked_title
from chatapp.engine.events import Event, Finished, Loaded, Prepared, Started
from chatapp.engine.requests import Forget, Request, Score
from chatapp.errors import ChatappError
from chatapp.models.locate import remember_model
from chatapp.session.config import Values
from chatapp.session.connection import Connection, ModelChoice, ModelState
from chatapp.session.draft import LiveDraft
from chatapp.session.modes import Mode, mode_of
from chatapp.session.runner import Runner
from chatapp.session.saved_chats import SavedChats
from chatapp.session.settings import SettingSources
from chatapp.session.turn import State, Turn

# A front end polls at least this often during a reply, so what is saved is never half a second behind.
POLL_SECONDS = 0.2
# An engine that ignores Stop for this long is stuck.
_STOP_SECONDS = 5


@dataclass(frozen=True)
class Launch:
    choice: ModelChoice
    options: Values
    preset: str | None = None
    saves: bool = True
    is_interactive: bool = True  # False for a script, which neither reads nor writes drafts


class Session:
    """Joins the open chat to the objects that do the work: its draft, its settings, the store and the engine."""

    def __init__(self, launch: Launch) -> None:
        self.chat = Chat()
        self.draft = LiveDraft(Draft())
        self.chats = SavedChats(launch.saves)
        self.sources = SettingSources(launch.options, launch.preset)
        self._is_interactive = launch.is_interactive
        self._connection = Connection(launch.choice, lambda name: self.sources.settings(self.chat, name))
        self._runner = Runner(self._connection, self._request_for)
        self._saved_at = 0.0

    # What a front end shows

    @property
    def mode(self) -> Mode:
        return mode_of(self.chat)

    @property
    def model(self) -> ModelState:
        return self._connection.model

    @property
    def turn(self) -> Turn | None:
        return self._runner.turn

    @property
    def written_elsewhere(self) -> Message | None:
        """The last message, if it is a reply that another window or command is writing now."""
        return None if self.turn else self.chats.reply_in_progress(self.chat)

    @property
    def prepared(self) -> Prepared:
        return self._runner.prepared

    @property
    def settings(self) -> Settings:
        return Settings(**{name: value for name, (value, _) in self.settings_with_sources().items()})

    def settings_with_sources(self) -> dict[str, tuple[Any, str]]:
        loaded = self.model.loaded
        return self.sources.resolve(self.chat, self.model.name, loaded.sampling if loaded else None)

    def messages(self) -> list[Message]:
        """The branch on screen, with the messages of a turn that the engine has yet to accept."""
        if self.turn and self.turn.state is not State.IN_CHAT:
            return [*self.chat.path_to(self.turn.parent), *self.turn.messages]
        return self.chat.branch()

    def last(self, *roles: str) -> Message:
        found = next((message for message in reversed(self.messages()) if not roles or message.role in roles), None)
        if found is None:
            raise ChatappError(f"This chat has no {'reply' if 'assistant' in roles else 'message'} yet.")
        return found

    # Turns

    def send(self, text: str, start: str = "") -> None:
        """Ask, or in raw mode complete `text`. During a reply, a message waits for its end."""
        limits.check_message(text + start)
        self._bring_in_changes()
        turn = self.mode.turn_for(self.chat, text, start)
        if self.turn and turn.question:
            self.draft.queued.append((text, start))
            self.save()
        else:
            self.run(turn)

    def send_draft(self, text: str) -> None:
        """Send the draft's message, given as `text`, with its reply start. A refusal leaves the draft as it is."""
        self._bring_in_changes()
        if self.written_elsewhere:
            raise ChatappError("Another window is still writing this reply: send again when it has ended.")
        before = deepcopy(self.draft)
        self.mode.sent(self.draft)
        try:
            self.send(text, before.reply_start)
        except ChatappError:
            self.draft = before
            raise
        self.chats.remember(self.chat, before.text)

    def run(self, turn: Turn) -> None:
        """Begin a turn, such as one from `steering`."""
        self.require_idle()
        limits.check_message(turn.typed)
        self._runner.run(turn)
        self.save()

    def stop(self) -> None:
        """Keep the reply so far. Messages that were waiting go back to the draft."""
        self.draft.take_back()
        self._runner.stop()

    def require_idle(self) -> None:
        if self.turn:
            raise ChatappError("A reply is being written: wait for it, or stop it first.")

    def read_ahead(self, settled: bool = True, turn: Turn | None = None) -> None:
        """Have the engine prepare a turn that may come: this one, or else the one that the draft would send."""
        if self._is_interactive and not self.turn:
            is_settled = settled and bool(turn or self.draft.text.strip())
            self._runner.read_ahead(turn or self.mode.likely_turn(self.chat, self.draft), is_settled)

    def score(self, turn: Turn) -> None:
        """Ask for a `Scored` event for each token of a raw turn's text. The model must be loaded."""
        self._connection.send(Score(turn.request(self.chat, self.settings)))

    def poll(self, timeout: float = 0) -> list[Event]:
        """Apply what the engine has said since the last call, and pass it on."""
        events = []
        for event in self._runner.poll(self.chat, timeout):
            self._react(event)
            events.append(event)
        if self.turn and self.turn.state is State.IN_CHAT:
            self.mode.show_leaf(self.chat, self.draft)
            if time.monotonic() - self._saved_at >= POLL_SECONDS:
                self.save()
        return events

    def events(self) -> Iterator[Event]:
        """Block until no reply is being written, giving each event."""
        while self.turn:
            yield from self.poll(POLL_SECONDS)

    # Branches and chats

    def switch_branch(self, message: Message, step: int) -> Message:
        self.require_idle()
        siblings = self.chat.children(message.parent)
        sibling = siblings[(siblings.index(message) + step) % len(siblings)]
        self.chat.show(sibling)
        self._moved()
        return sibling

    def add(self, message: Message) -> None:
        """Put a message in the chat as it is, generating nothing."""
        self.require_idle()
        limits.check_message(message.content)
        self._moved(self.chat.add(message))

    def open(self, chat: Chat) -> None:
        """Leave this chat, with its reply so far and its draft saved, for another."""
        self._settle()
        self.chats.leave(self.chat)
        self._enter(chat)

    def open_saved(self, chat_id: str, message_id: int | None = None) -> None:
        self._settle()
        chat = self.chats.load(chat_id)
        if message_id in chat.messages and chat.messages[message_id] not in chat.branch():
            chat.show(chat.messages[message_id])
        self.open(chat)

    def refresh(self) -> bool:
        """Take in what other processes have done to this chat. A window calls this regularly; True means redraw."""
        if (changed := self._bring_in_changes()) and not self.written_elsewhere:
            self.read_ahead()
        return changed

    def rename(self, chat_id: str, title: str) -> None:
        if chat_id == self.chat.id:
            self.chat.title = checked_title(title)
            self.save()
        else:
            self.chats.rename(chat_id, title)

    def delete(self, chat_id: str) -> None:
        if chat_id == self.chat.id:
            self._settle()
        self.chats.delete(chat_id)
        self._connection.send(Forget(chat_id))
        self.draft.forget_history()
        if chat_id == self.chat.id:
            self._enter(Chat())

    def save(self, *messages: Message) -> None:
        """Save the chat's changes, these messages, and as its draft whatever was typed and is not in the chat."""
        turn, before = self.turn, self.chat.draft
        if self._is_interactive:
            unsent = self.draft.to_save(*([turn.unsent(self.chat)] if turn else []))
            self.chat.draft = self.mode.unsent(self.chat, unsent)
        streaming = [turn.answer] if turn and turn.state is State.IN_CHAT else []
        self.chats.save(self.chat, [*messages, *streaming], self.chat.draft if self._is_interactive else None)
        self._saved_at = time.monotonic()
        self._leave_deleted_draft(keeps_text=self.chat.draft != before)

    def close(self) -> None:
        self._settle()
        self._connection.close()
        self.chats.close()

    # Settings and models

    def change(self, name: str, value: Any) -> None:
        self.sources.change(self.chat, name, value)
        self._changed()

    def use_preset(self, name: str) -> None:
        self.sources.use_preset(self.chat, name)
        self._changed()

    def relaunch(self, launch: Launch) -> None:
        """Take other options, as each line of a batch does. The model stays loaded if it is the same."""
        self.sources = SettingSources(launch.options, launch.preset)
        self.open(Chat())
        self.chats.saves = launch.saves
        if launch.choice != self.model.choice:
            self._connection.connect(launch.choice)

    def load_model(self, wake: Callable[[object], None] | None = None) -> None:
        """Begin to load the model, if need be. From now on, another thread calls `wake` with each event to `poll`."""
        self._connection.wake = wake or self._connection.wake
        self._connection.ensure_current()

    def switch_model(self, name: str) -> None:
        self.require_idle()
        self._connection.connect(ModelChoice(name))

    def _request_for(self, turn: Turn, loaded: Loaded) -> Request:
        request = turn.request(self.chat, self.settings, loaded.vocabulary)
        is_saved = self.chats.saves and bool(self.chat.messages or turn is self.turn)
        earlier = turn.earlier_versions(self.chat, loaded.vocabulary) if turn is self.turn else ()
        return replace(request, chat=self.chat.id if is_saved else None, earlier=earlier)

    def _react(self, event: Event) -> None:
        finished = self._runner.finished
        match event:
            case Loaded():
                if self._is_interactive and self.model.choice.model and self.model.spec.model:
                    remember_model(Path(self.model.spec.model))
                self._runner.prepared = Prepared()
                self.read_ahead()
            case Started() if self.turn:
                self.chat.model = self.model.name
                self.sources.keep_system_text(self.chat)
                self.mode.show_leaf(self.chat, self.draft)
                self.save(*self.turn.messages)
            case Finished() if finished and finished.id == event.request:
                self._finished(finished)

    def _finished(self, turn: Turn) -> None:
        if turn.reply.finish == "error":
            self.draft.take_back(turn.unsent(self.chat))
        if turn.state is State.IN_CHAT:
            self.mode.show_leaf(self.chat, self.draft)
        elif turn.role == RAW:
            self.draft.text = turn.start
        self.save(*(turn.messages if turn.state is State.IN_CHAT else ()))
        if self.draft.queued:
            self.send(*self.draft.queued.popleft())
        else:
            self.read_ahead()

    def _settle(self) -> None:
        """Stop the reply, wait for its end, and save."""
        self.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        while self.turn:
            if time.monotonic() > deadline:
                self._runner.abandon()
            self.poll(POLL_SECONDS)
        self.save()

    def _enter(self, chat: Chat) -> None:
        # A script must not send what a person left unsent, but a raw chat's draft is the text to complete.
        for_script = Draft() if mode_of(chat).has_transcript else chat.draft
        self.chat, self.draft = chat, LiveDraft(self.chats.enter(chat) if self._is_interactive else for_script)
        if not self.draft.text:
            self.mode.show_leaf(chat, self.draft)
        self._runner.prepared = Prepared(self.prepared.format, self.prepared.can_think)
        self._changed()

    def _bring_in_changes(self) -> bool:
        is_untouched = not self.mode.unsent(self.chat, self.draft.to_save()).text
        if self.turn or not self.chats.refresh(self.chat):
            return False
        if is_untouched:
            self.mode.show_leaf(self.chat, self.draft)
        self._leave_deleted_draft(keeps_text=self.draft.to_save() != self.chat.draft)
        return True

    def _leave_deleted_draft(self, keeps_text: bool) -> None:
        """A chat that was only a draft and was deleted elsewhere must stay deleted, so a new chat takes its place.

        Its text goes too, unless the user has typed more since it was saved.
        """
        if self.chat.id in self.chats.deleted and not self.chat.messages:
            self.chat = Chat(settings=self.chat.settings, raw=self.chat.raw)
            self.draft = self.draft if keeps_text else LiveDraft(Draft())
            self.save()

    def _moved(self, *messages: Message) -> None:
        self.mode.show_leaf(self.chat, self.draft)
        self._changed(*messages)

    def _changed(self, *messages: Message) -> None:
        self.save(*messages)
        if self._is_interactive and self.model.loaded and not self.turn:
            self._connection.ensure_current()
            self.read_ahead()

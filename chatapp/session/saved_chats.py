"""A session's view of the store. A failed save loses nothing: it is reported, and tried again with the next one."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from chatapp.chat.tree import Chat, Draft, Message
from chatapp.engine.local.snapshots import forget_chat
from chatapp.errors import ChatappError, explain
from chatapp.store.chats import ChatDeletedError, ChatSummary, Store, StoreError

_SCRUB_SECONDS_AT_EXIT = 10
# An unfinished reply that another process has not changed for this long counts as interrupted.
_STILL_WRITING_SECONDS = 3


class SavedChats:
    def __init__(self, saves: bool) -> None:
        self.saves = saves
        self.problem: str | None = None
        self.deleted: set[str] = set()  # the ids of chats that were deleted while this session had them open
        self._unsaved: dict[Chat, tuple[dict[int, Message], Draft | None]] = {}
        self._entered: list[tuple[Chat, str]] = []
        self._scrubbing: list[threading.Thread] = []
        self._changed_elsewhere_at = -math.inf

    @cached_property
    def _store(self) -> Store:
        return Store()

    def search(self, query: str = "", limit: int | None = 200) -> list[ChatSummary]:
        """With no query, the newest chats."""
        return self._store.search(query, limit)

    def load(self, chat_id: str) -> Chat:
        """A chat that could not be written is newer here than in the store."""
        return next((chat for chat in self._unsaved if chat.id == chat_id), None) or self._store.load(chat_id)

    def last(self) -> Chat:
        for summary in self._store.recent():
            if summary.title:
                return self.load(summary.id)
        raise ChatappError("There is no saved chat to continue: start one with `chatapp`, or with `ask --save`.")

    def unsent_chat(self) -> Chat | None:
        """The newest chat, if it is only a draft and no other window has it open."""
        with self._noting_problems():
            return self._store.unsent_chat()
        return None

    def enter(self, chat: Chat) -> Draft:
        """Take over the chat's saved drafts, apart from any that another window is still typing."""
        if self.saves and chat not in self._unsaved:
            with self._noting_problems():
                return self._store.claim_draft(chat) if self._store.exists(chat.id) else chat.draft
        return chat.draft

    def leave(self, chat: Chat) -> None:
        if self.saves:
            with suppress(StoreError):  # Closing the store releases the draft too.
                self._store.release_draft(chat)

    def save(self, chat: Chat, messages: Iterable[Message], draft: Draft | None) -> None:
        if not self.saves:
            return
        waiting = self._unsaved.get(chat, ({}, None))[0]
        self._unsaved[chat] = waiting | {message.id: message for message in messages}, draft
        self.problem = None
        for each, (pending, its_draft) in list(self._unsaved.items()):
            with self._noting_problems(each):
                self._store.save(each, pending.values(), its_draft)
                del self._unsaved[each]

    def refresh(self, chat: Chat) -> bool:
        """Bring in what other processes have added to the chat. Says whether anything on screen has changed."""
        if not self.saves or chat.id in self.deleted or self.problem:
            return False
        with self._noting_problems(chat):
            if not self._store.refresh(chat):
                return False
            self._changed_elsewhere_at = time.monotonic()
        return True

    def reply_in_progress(self, chat: Chat) -> Message | None:
        """The chat's last message, if it is an unfinished reply that `refresh` has just seen change."""
        last = None if chat.leaf is None else chat.messages[chat.leaf]
        is_recent = time.monotonic() - self._changed_elsewhere_at < _STILL_WRITING_SECONDS
        return last if is_recent and last and last.reply and last.reply.finish is None else None

    def rename(self, chat_id: str, title: str) -> None:
        self._store.rename(chat_id, title)

    def delete(self, chat_id: str) -> None:
        if self._store.exists(chat_id):
            self._store.delete(chat_id)
        self._forget(chat_id)
        forget_chat(chat_id)
        self.scrub()

    def scrub(self) -> None:
        """Remove the last traces of deleted chats from the store's files. That can be slow, so a thread does it."""

        def work(store: Store) -> None:
            try:
                store.scrub()
            except Exception as error:
                self.problem = explain(error)

        with self._noting_problems():
            self._scrubbing.append(threading.Thread(target=work, args=(self._store,)))
            self._scrubbing[-1].start()

    def remember(self, chat: Chat, line: str) -> None:
        """Commands are not in the store, so the lines entered in this session are kept here too."""
        self._entered.append((chat, line))

    def history(self) -> list[str]:
        """The lines that the user has entered, newest first, apart from those of deleted chats."""
        sent: list[str] = []
        with suppress(StoreError):
            saved = {chat.id for chat, _ in self._entered if chat.messages and chat not in self._unsaved}
            for chat_id in [chat_id for chat_id in saved if not self._store.exists(chat_id)]:
                self._entered = [entry for entry in self._entered if entry[0].id != chat_id]
            sent = self._store.sent_texts()
        return list(dict.fromkeys(filter(None, [*(line for _, line in reversed(self._entered)), *sent])))

    def close(self) -> None:
        deadline = time.monotonic() + _SCRUB_SECONDS_AT_EXIT
        for thread in self._scrubbing:
            thread.join(max(0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in self._scrubbing):
            self.problem = "The store keeps traces of deleted chats until chatapp has next been open for a while."
        if "_store" in vars(self):
            self._store.close()  # This also ends a scrub.

    def _forget(self, chat_id: str) -> None:
        self.deleted.add(chat_id)
        self._unsaved = {chat: pending for chat, pending in self._unsaved.items() if chat.id != chat_id}
        self._entered = [entry for entry in self._entered if entry[0].id != chat_id]

    @contextmanager
    def _noting_problems(self, chat: Chat | None = None) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            self.problem = str(error)
            if chat and isinstance(error, ChatDeletedError):
                self._forget(chat.id)

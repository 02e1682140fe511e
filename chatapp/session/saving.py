"""Saves a chat as it changes. A failure loses nothing: it is reported once, and the write is tried again."""

from functools import cached_property

from chatapp.chat.tree import Chat, Message
from chatapp.store.chats import ChatDeletedError, Store, StoreError


class Saver:
    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.problem: str | None = None
        self._unsaved: dict[Chat, dict[int, Message]] = {}
        self._only_a_draft: set[str] = set()

    @cached_property
    def store(self) -> Store:
        return Store()

    def unsent_chat(self) -> Chat | None:
        """The newest chat, if it is only a draft that was never sent."""
        try:
            newest = self.store.recent(1)
            return self.store.load(newest[0].id) if newest and not newest[0].title else None
        except StoreError as error:
            self.problem = str(error)
            return None

    def load(self, chat_id: str) -> Chat:
        """A chat that could not be written is newer here than in the store."""
        return next((chat for chat in self._unsaved if chat.id == chat_id), None) or self.store.load(chat_id)

    def adopt(self, chat: Chat) -> None:
        if not chat.messages:
            self._only_a_draft.add(chat.id)

    def forget(self, chat_id: str) -> None:
        self._unsaved = {chat: messages for chat, messages in self._unsaved.items() if chat.id != chat_id}

    def save(self, chat: Chat, *messages: Message) -> None:
        if not self.enabled:
            return
        self._unsaved.setdefault(chat, {}).update({message.id: message for message in messages})
        self.problem = None
        for each, pending in list(self._unsaved.items()):
            try:
                self._write(each, list(pending.values()))
            except ChatDeletedError as error:
                del self._unsaved[each]
                self.problem = str(error) if each is chat else self.problem
            except StoreError as error:
                self.problem = str(error)
            else:
                del self._unsaved[each]

    def close(self) -> None:
        if "store" in vars(self):
            self.store.close()

    def _write(self, chat: Chat, messages: list[Message]) -> None:
        if chat.messages or chat.draft or chat.reply_start:
            self.store.save(chat, messages)
            self.adopt(chat)
        elif chat.id in self._only_a_draft:
            self.store.discard_if_empty(chat.id)
            self._only_a_draft.remove(chat.id)

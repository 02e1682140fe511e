"""The session manager: what a user can do to a chat. Every front end drives one, from one thread."""

from typing import Any

from chatapp import limits
from chatapp.chat.tree import Chat, Message, checked_title
from chatapp.engine.events import Prepared
from chatapp.engine.requests import Forget
from chatapp.safetext import well_formed
from chatapp.session.connection import ModelChoice
from chatapp.session.conversation import POLL_SECONDS, Conversation, Launch

__all__ = ["POLL_SECONDS", "Launch", "Session", "pause_after"]


def pause_after(draft: str) -> float:
    """Seconds without a key after which a draft counts as settled. The end of a sentence is often the end of all."""
    return 0.02 if draft.endswith(("?", ".", "!", "？", "。")) else 0.3


class Session(Conversation):
    """A conversation that can move to another branch, chat, setting or model."""

    # Branches and chats

    def switch_branch(self, message: Message, step: int) -> Message:
        self.require_idle()
        siblings = self.chat.children(message.parent)
        sibling = siblings[(siblings.index(message) + step) % len(siblings)]
        self.chat.show(sibling)
        self.draft = sibling.content if self.chat.raw else self.draft
        self._changed()
        return sibling

    def rewrite(self, message: Message, text: str) -> None:
        """Put `text` beside a message as it is, generating nothing."""
        self.require_idle()
        limits.check_message(text)
        self._changed(self.chat.add(Message(message.role, well_formed(text), message.parent, extra=message.extra)))

    def open(self, chat: Chat) -> None:
        """Leave this chat, with its reply so far and its draft saved, for another."""
        self._settle()
        self.chat = chat
        # A script must not send what a person left unsent. A raw chat's draft is its text.
        self.draft, self.reply_start = (chat.draft, chat.reply_start) if self._is_interactive or chat.raw else ("", "")
        self.prepared = Prepared(self.prepared.format, self.prepared.can_think)
        self.saver.adopt(chat)
        self._changed()

    def open_saved(self, chat_id: str, message_id: int | None = None) -> None:
        self._settle()
        chat = self.saver.load(chat_id)
        if message_id in chat.messages and chat.messages[message_id] not in chat.branch():
            chat.show(chat.messages[message_id])
        self.open(chat)

    def rename(self, chat_id: str, title: str) -> None:
        if chat_id == self.chat.id:
            self.chat.title = checked_title(title)
            self.save()
        else:
            self.saver.store.rename(chat_id, title)

    def delete(self, chat_id: str) -> None:
        if chat_id == self.chat.id:
            self._settle()
        self.saver.store.delete(chat_id)
        self.saver.forget(chat_id)
        self.connection.send(Forget(chat_id))
        if chat_id == self.chat.id:
            self.chat, self.draft, self.reply_start = Chat(), "", ""
            self._changed()

    # Settings and models

    def change(self, name: str, value: Any) -> None:
        self.preferences.change(self.chat, name, value)
        self._changed()

    def use_preset(self, name: str) -> None:
        self.preferences.use_preset(self.chat, name)
        self._changed()

    def relaunch(self, launch: Launch) -> None:
        """Take other options, as each line of a batch does. The model stays loaded if it is the same."""
        self.preferences.replace_options(launch.options, launch.preset)
        self.open(Chat())
        self.saver.enabled = launch.saves
        if launch.choice != self.connection.choice:
            self.connection.connect(launch.choice)

    def switch_model(self, name: str) -> None:
        self.require_idle()
        self.prepared = Prepared()
        self.connection.switch(ModelChoice(name))

    def _changed(self, *messages: Message) -> None:
        self.save(*messages)
        if self._is_interactive and self.connection.loaded and not self.turn:
            self.connection.ensure_current()
            self.read_ahead()

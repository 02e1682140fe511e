"""Keeps the app running after a fault in our code. Textual would end it, and the chat with it."""

from collections.abc import Callable

from textual.message import Message as Posted
from textual.message_pump import MessagePump
from textual.screen import Screen

from chatapp.ui.host import host


class Recovers(MessagePump):
    """A fault in one of this object's handlers is logged and shown as a notice, and the next message is handled."""

    async def _dispatch_message(self, message: Posted) -> None:
        try:
            await super()._dispatch_message(message)
        except Exception as error:
            host(self).report(error)


class Overlay(Recovers, Screen[None]):
    """A screen that opens over another. Inputs that were queued before it closed must not close it again."""

    def action_close(self, then: Callable[[], None] = lambda: None) -> None:
        if self.app.screen is self:
            self.dismiss()
            then()

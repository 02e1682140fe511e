"""What widgets may ask of the app. They cannot import its class, because it imports them."""

from typing import Protocol, cast

from textual.message_pump import MessagePump

from chatapp.ui.themes import Theme


class Host(Protocol):
    colours: Theme

    def report(self, error: Exception) -> None: ...
    def use_theme(self, name: str) -> None: ...
    def edit_outside(self, text: str) -> str: ...


def host(node: MessagePump) -> Host:
    return cast(Host, node.app)

"""What can go wrong with the store."""

from chatapp.errors import ChatappError


class StoreError(ChatappError):
    """A read or write failed. A failed write changed nothing, and can be repeated."""


class ChatDeletedError(StoreError):
    """The chat was deleted after it was opened."""

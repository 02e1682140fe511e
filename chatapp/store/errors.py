"""What can go wrong with the store."""

from chatapp.errors import ChatappError


class StoreError(ChatappError):
    """A read or write failed. A failed write changed nothing, and can be repeated."""


class ChatDeletedError(StoreError):
    """The chat was deleted after it was opened."""


class DamagedError(Exception):
    """A stored value cannot be decoded. `Database` turns this into a `StoreError` that names the file."""

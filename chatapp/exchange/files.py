"""Writes the chat on screen to a file. It needs no store, so it works when saving does not."""

import re
from pathlib import Path
from typing import Literal

from chatapp.chat.tree import Chat
from chatapp.errors import ChatappError, UsageError
from chatapp.inputs import typed_path
lazy from chatapp.exchange.export import export_chat

_KINDS: dict[str, Literal["md", "json", "html"]] = {"md": "md", "json": "json", "html": "html"}


def export_to(chat: Chat, name: str) -> str:
    """Says where it went. With no name, or only `html` or its like, the file is named after the chat."""
    path = typed_path(name or "md")
    if str(path).lower() in _KINDS:
        stem = re.sub(r"\W+", "-", chat.title.lower()).strip("-")[:50] or "chat"
        path = Path(f"{stem}.{str(path).lower()}")
    if path.suffix[1:].lower() not in _KINDS:
        raise UsageError("The file's name must end in .md, .json or .html.")
    text = export_chat(chat, _KINDS[path.suffix[1:].lower()])
    try:
        path.touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        raise ChatappError(f"{path} exists already: give another name.") from None
    except OSError as error:
        raise ChatappError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        path.write_text(text, encoding="utf-8", errors="replace", newline="\n")
    except OSError as error:
        path.unlink()
        raise ChatappError(f"Cannot write {path}: {error.strerror}.") from None
    return f"Exported to {path.absolute()}."

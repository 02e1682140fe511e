"""Writes the chat on screen to a file. It needs no store, so it works when saving does not."""

import re
from pathlib import Path
from typing import Literal

from chatapp.chat.tree import Chat
from chatapp.errors import ChatappError, UsageError

_KINDS: dict[str, Literal["md", "json", "html"]] = {"md": "md", "json": "json", "html": "html"}


def export_to(chat: Chat, path: Path | None) -> Path:
    """With no path, or only a kind such as `html`, the file is named after the chat. Nothing is overwritten."""
    from chatapp.store.export import export_chat

    if path is None or str(path).lower() in _KINDS:
        name = re.sub(r"\W+", "-", chat.title.lower()).strip("-")[:50] or "chat"
        path = Path(f"{name}.{str(path or 'md').lower()}")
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
    return path.absolute()

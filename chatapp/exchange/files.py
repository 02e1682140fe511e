"""Writes the chat on screen to a file. It needs no store, so it works when saving does not."""

import re
from contextlib import ExitStack
from pathlib import Path

from chatapp.chat.tree import Chat
from chatapp.errors import ChatappError, UsageError
from chatapp.inputs import typed_path
lazy from chatapp.exchange import export

KINDS = ("md", "json", "html")


def export_to(chat: Chat, name: str) -> str:
    """Returns a sentence that names the file. With no name, or only a kind, the file is named after the chat."""
    path = typed_path(name or "md")
    if str(path).lower() in KINDS:
        stem = re.sub(r"\W+", "-", chat.title.lower()).strip("-")[:50] or "chat"
        path = Path(f"{stem}.{str(path).lower()}")
    if (kind := path.suffix[1:].lower()) not in KINDS:
        raise UsageError(f"The file's name must end in .{', .'.join(KINDS[:-1])} or .{KINDS[-1]}.")
    try:
        path.touch(mode=0o600, exist_ok=False)
        with ExitStack() as on_failure:
            on_failure.callback(path.unlink)
            with path.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(export.export_chat(chat, kind))
            on_failure.pop_all()
    except FileExistsError:
        raise ChatappError(f"{path} exists already: give another name.") from None
    except OSError as error:
        raise ChatappError(f"Cannot write {path}: {error.strerror}.") from None
    return f"Exported to {path.absolute()}."

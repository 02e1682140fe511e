"""Remembers the models that were opened. The file `last-model` has their paths, newest first, with NULs between."""

import os
from contextlib import suppress
from pathlib import Path

from chatapp.folders import data_folder, written_whole

_MOST_MODELS = 100


def remembered_models() -> list[Path]:
    with suppress(OSError):
        return [Path(os.fsdecode(path)) for path in (data_folder() / "last-model").read_bytes().split(b"\0") if path]
    return []


def remember_model(path: Path) -> None:
    """Make this model the default, and keep it in `list_models`."""
    _save([path.absolute(), *remembered_models()])


def forget_model(path: Path) -> None:
    _save([other for other in remembered_models() if other != path])


def _save(paths: list[Path]) -> None:
    # Failing to remember a choice is no reason to stop a chat.
    with suppress(OSError), written_whole(data_folder() / "last-model") as partial:
        partial.write_bytes(b"\0".join(map(os.fsencode, list(dict.fromkeys(paths))[:_MOST_MODELS])))

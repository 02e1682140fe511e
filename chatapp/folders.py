"""Where chatapp keeps its files: the XDG folders, or the system's equivalent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return platformdirs.user_config_path("chatapp", appauthor=False)


def data_folder() -> Path:
    return platformdirs.user_data_path("chatapp", appauthor=False)


def cache_folder() -> Path:
    return platformdirs.user_cache_path("chatapp", appauthor=False)


def cached_repository_name(folder: Path) -> str | None:
    """Return `repo` for `models--user--repo/snapshots/revision` in the Hugging Face cache, and otherwise None."""
    return folder.parent.parent.name.rpartition("--")[2] if folder.parent.name == "snapshots" else None


def make_private(folder: Path) -> Path:
    """Create a folder, and each missing parent, readable by the user alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Write a file atomically: yield a private temporary path, and rename it to `path` if the block completes."""
    partial = make_private(path.parent) / f"{path.name}.{os.getpid()}.partial"
    try:
        partial.touch(mode=0o600)
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

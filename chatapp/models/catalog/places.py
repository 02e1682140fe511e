"""Where models are kept, by chatapp and by other programs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout

from chatapp.errors import ChatappError
from chatapp.folders import cache_folder, data_folder, make_private
from chatapp.inputs import read_object
from chatapp.models.progress import Report


def _models_folder() -> Path:
    return data_folder() / "models"


def pulled_folder() -> Path:
    """The folder of downloaded models, each at `user/repo/file.gguf`."""
    return _models_folder() / "hub"


def imported_folder() -> Path:
    """The folder of imported models, with one subfolder for each safetensors folder."""
    return _models_folder() / "imported"


def download_folder(repository: str) -> Path:
    """The folder of a repository's unfinished downloads. It is beside the models, so finishing one is a rename."""
    return _models_folder() / "downloads" / _flat(repository)


def tokenizer_folder(repository: str) -> Path:
    return cache_folder() / "tokenizers" / _flat(repository)


def _flat(repository: str) -> str:
    # The hub ignores letter case, and allows no `--` in a name.
    return repository.lower().replace("/", "--")


@contextmanager
def sole_writer(folder: Path, name: str, report: Report) -> Iterator[None]:
    """Lock a folder, so that two processes that want the same model take turns and only one does the work."""
    lock = FileLock(make_private(folder.parent) / f"{folder.name}.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        report(f"Waiting for another chatapp that is preparing {name}.", 0, 0)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def remove_partials(folder: Path) -> None:
    """Delete what killed imports left behind. Call this only inside `sole_writer`."""
    for partial in folder.glob("*.partial"):
        partial.unlink()


def hugging_face_cache() -> Path:
    """Find the cache as huggingface_hub.constants does. Importing that would make listing models slow."""
    home = os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return Path(os.path.expandvars(cache)).expanduser()


def cached_repositories() -> dict[str, Path]:
    folders = sorted(hugging_face_cache().glob("models--*"))
    return {folder.name.removeprefix("models--").replace("--", "/"): folder for folder in folders}


def snapshots(repository_folder: Path) -> list[Path]:
    """The revisions of a repository in the Hugging Face cache: the main branch's, then the newest first."""
    main = None
    with suppress(OSError, ValueError):
        main = (repository_folder / "refs" / "main").read_text().strip()
    folders = repository_folder.glob("snapshots/*")
    return sorted(folders, key=lambda folder: (folder.name != main, -folder.lstat().st_mtime))


def cached_snapshots(repository: str) -> list[Path]:
    folders = [folder for name, folder in cached_repositories().items() if name.lower() == repository.lower()]
    return [snapshot for folder in folders for snapshot in snapshots(folder)]


def ollama_folders() -> list[Path]:
    if chosen := os.environ.get("OLLAMA_MODELS"):
        return [Path(chosen)]
    # The second belongs to the service that Ollama's installer sets up on Linux.
    return [Path.home() / ".ollama" / "models", Path("/usr/share/ollama/.ollama/models")]


def lm_studio_folders() -> list[Path]:
    homes = [Path.home() / ".lmstudio", Path.home() / ".cache" / "lm-studio"]
    folders = [home / "models" for home in homes]
    for home in homes:
        with suppress(ChatappError):
            if isinstance(chosen := read_object(home / "settings.json").get("downloadsFolder"), str) and chosen:
                folders.append(Path(chosen))
    return folders

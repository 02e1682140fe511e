"""Downloads a repository's model or tokenizer."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.folders import make_private
from chatapp.models.catalog import places
from chatapp.models.catalog.known import local_copy
from chatapp.models.catalog.names import STARTER, HubName, choose, parts_of, quantization_of, short_name, whole_models
from chatapp.models.convert.layout import DESCRIPTION_FILES, TOKENIZER_FILES, WEIGHTS, weight_files
from chatapp.models.hub import client as hub
from chatapp.models.hub.client import RemoteFile
from chatapp.models.progress import Report, size_text
lazy from chatapp.models.convert.importer import check_importable, import_safetensors

_STARTER_REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"
_SHARD = re.compile(r"model[^/]*-of-\d+\.safetensors")


def pull_model(name: HubName, report: Report) -> Path:
    """Download one of the repository's GGUFs. If it has none, download and import its safetensors."""
    staging = places.download_folder(name.repository)
    with places.sole_writer(staging, name.repository, report):
        if copy := local_copy(name):
            return copy.path
        takes_import = (name.quantization or "Q8_0").upper() == "Q8_0"
        if takes_import and (snapshot := _cached_weights(name.repository)):
            return _import(snapshot, name.repository, report)
        files = _list_files(name.repository)
        models = whole_models(files)
        if first := choose(name, models):
            return _pull_gguf([files[part] for part in parts_of(first)], staging, report)
        weights = [WEIGHTS] if WEIGHTS in files else [path for path in files if _SHARD.fullmatch(path)]
        importable = bool(weights) and "config.json" in files
        if importable and takes_import:
            return _pull_safetensors(files, weights, staging, report)
        offered = {quantization_of(model) or short_name(model) for model in models}
        offered |= {"Q8_0"} if importable else set()
        if not offered:
            raise ChatappError(f"{name.repository} holds no GGUF or safetensors model: look for a GGUF of it.")
        raise ChatappError(f"{name.repository} has no {name.quantization}: choose from {', '.join(sorted(offered))}.")


def pull_tokenizer(repository: str, report: Report) -> Path | None:
    """Download the repository's tokenizer files and return their folder, or None if it has no tokenizer.json."""
    files = _list_files(repository)
    if "tokenizer.json" not in files:
        return None
    folder = places.tokenizer_folder(repository)
    # tokenizer.json comes last, since it marks the folder as complete.
    wanted = [files[path] for path in reversed(TOKENIZER_FILES) if path in files]
    with places.sole_writer(folder, repository, report):
        _Download(f"the tokenizer of {repository}", wanted, folder, report).fetch(wanted)
    return folder


def _list_files(repository: str) -> dict[str, RemoteFile]:
    is_starter = repository.lower() == STARTER.repository.lower()
    return hub.list_files(repository, _STARTER_REVISION if is_starter else "main")


class _Download:
    """Downloads several files under one progress bar."""

    def __init__(self, subject: str, files: list[RemoteFile], folder: Path, report: Report) -> None:
        self._folder, self._report = folder, report
        self._done, self._total = 0, sum(file.size for file in files)
        self._what = f"Downloading {subject} ({size_text(self._total)}) from {hub.host()}."
        needed = self._total - sum(hub.bytes_held(file, folder) for file in files)
        if needed > (free := shutil.disk_usage(folder.parent).free):
            raise ChatappError(
                f"Downloading {subject} needs {size_text(needed)}, and the disk of {folder.parent} has "
                f"{size_text(free)} free: make room."
            )
        self._advance(0)

    def fetch(self, files: list[RemoteFile]) -> None:
        for file in files:
            hub.download(file, self._folder, self._advance)
            self._done += file.size
            self._advance(0)

    def _advance(self, in_file: int) -> None:
        self._report(self._what, self._done + in_file, self._total)


def _pull_gguf(parts: list[RemoteFile], staging: Path, report: Report) -> Path:
    repository = parts[0].repository
    _Download(f"{short_name(parts[0].path)} of {repository}", parts, staging, report).fetch(parts)
    folder = places.pulled_folder() / repository
    for part in parts:
        make_private((folder / part.path).parent)
        (staging / part.path).replace(folder / part.path)
    # Keep the folder if it has an unfinished download of another quantization.
    if not any(path.is_file() for path in staging.rglob("*")):
        shutil.rmtree(staging)
    return folder / parts[0].path


def _pull_safetensors(files: dict[str, RemoteFile], weight_paths: list[str], staging: Path, report: Report) -> Path:
    description = [files[path] for path in DESCRIPTION_FILES if path in files]
    weights = [files[path] for path in weight_paths]
    repository = weights[0].repository
    download = _Download(repository, description + weights, staging, report)
    download.fetch(description)
    with _discarded_if_refused(staging):
        check_importable(staging, repository)
    download.fetch(weights)
    with _discarded_if_refused(staging):
        path = _import(staging, repository, report)
    shutil.rmtree(staging)
    return path


@contextmanager
def _discarded_if_refused(staging: Path) -> Iterator[None]:
    """Delete the download if it cannot be imported. After an interruption or a full disk, keep it for a retry."""
    try:
        yield
    except ChatappError:
        shutil.rmtree(staging)
        raise


def _cached_weights(repository: str) -> Path | None:
    """Find a snapshot in the Hugging Face cache that has every file that an import needs."""
    for snapshot in places.cached_snapshots(repository):
        with suppress(ChatappError):
            needed = ["config.json", "tokenizer.json", "tokenizer_config.json", *weight_files(snapshot)]
            if all((snapshot / name).is_file() for name in needed):
                return snapshot
    return None


def _import(folder: Path, repository: str, report: Report) -> Path:
    path = places.pulled_folder() / repository / f"{repository.partition('/')[2]}-Q8_0.gguf"
    places.remove_partials(path.parent)
    import_safetensors(folder, path, report, repository)
    return path

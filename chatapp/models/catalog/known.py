"""Lists and deletes local models: chatapp's, the Hugging Face cache's, Ollama's, LM Studio's and any opened by path."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.inputs import read_object
from chatapp.models.catalog import history, places
from chatapp.models.catalog.names import HubName, choose, parse_hub_name, parts_of, short_name, whole_models

_CHATAPP, _BY_PATH = "chatapp", "opened by path"
_OLLAMA_BLOB = re.compile("sha256-[0-9a-f]{64}")


@dataclass(frozen=True)
class KnownModel:
    name: str
    path: Path
    size: int
    source: str
    # Where a model from the hub came from: `user/repo`, and the file's path in it.
    repository: str | None = None
    file: str = ""


def list_models() -> list[KnownModel]:
    """List each model once, starting with those that chatapp downloaded or imported."""
    return _distinct(_all_models())


def model_name(path: Path) -> str:
    """The name to show for a model file: its Ollama name, or else its file name without the part number and suffix."""
    if _OLLAMA_BLOB.fullmatch(path.name):
        for model in _ollama_models(path.absolute().parent.parent):
            if model.path.name == path.name:
                return model.name
    return short_name(path.name)


def named(name: str) -> list[KnownModel]:
    """The models with this name, in any letter case. As in Ollama, `:latest` may be left out."""
    models = list(_all_models())
    for spelling in (name.casefold(), f"{name.casefold()}:latest"):
        if matches := [model for model in models if model.name.casefold() == spelling]:
            # Opening a file by its path must not make a name ambiguous that worked before.
            return _distinct([model for model in matches if model.source != _BY_PATH] or matches)
    return []


def only(name: str, models: list[KnownModel]) -> KnownModel:
    if len(models) > 1:
        paths = ", ".join(str(model.path) for model in models)
        raise ChatappError(f"{len(models)} models go by {name}, so give the path of one: {paths}.")
    return models[0]


def local_copy(name: HubName) -> KnownModel | None:
    """Find a GGUF from this repository that is already on this machine, whichever program downloaded it."""
    copies = {model.file: model for model in reversed(_from_repository(name.repository))}
    file = choose(name, sorted(copies))
    return copies[file] if file else None


def remove_model(name: str) -> list[Path]:
    """Delete a model that chatapp downloaded or imported, or an unfinished download. Return the deleted paths."""
    hub_name = parse_hub_name(name)
    matches = [model for model in _all_models() if model.path == Path(name).absolute()] or named(name)
    if hub_name and not matches:
        matches = _from_repository(hub_name.repository)
        if hub_name.quantization:
            file = choose(hub_name, sorted({model.file for model in matches}))
            matches = [model for model in matches if model.file == file]
    ours = [model for model in matches if model.source == _CHATAPP]
    # `user/repo` may name both a model and an unfinished download. The download goes first, since it is of less use.
    could_be_download = not (ours and hub_name and hub_name.quantization)
    if hub_name and could_be_download and (unfinished := places.download_folder(hub_name.repository)).is_dir():
        shutil.rmtree(unfinished)
        return [unfinished]
    if not matches:
        raise ChatappError(f"No model is named {name}: `chatapp models list` shows the names.")
    if not ours:
        origin = "was opened by path" if matches[0].source == _BY_PATH else f"belongs to {matches[0].source}"
        raise ChatappError(f"{name} {origin}, and chatapp deletes only its own models.")
    path = only(name, ours).path
    parts = [path.with_name(part) for part in parts_of(path.name)]
    for part in parts:
        part.unlink()
    return parts


def _from_repository(repository: str) -> list[KnownModel]:
    return [model for model in _all_models() if (model.repository or "").lower() == repository.lower()]


def _distinct(models: Iterable[KnownModel]) -> list[KnownModel]:
    """Keep the first entry for each file. Links and Ollama's tags give one file several names."""
    firsts: dict[str, KnownModel] = {}
    for model in models:
        firsts.setdefault(os.path.realpath(model.path), model)
    return list(firsts.values())


def _all_models() -> Iterator[KnownModel]:
    yield from _repository_models(places.pulled_folder(), _CHATAPP)
    for folder in _found(places.imported_folder(), "*"):
        yield from _models_in(folder, _CHATAPP, None)
    for repository, folder in places.cached_repositories().items():
        revisions = (_models_in(snapshot, "Hugging Face", repository) for snapshot in places.snapshots(folder)[::-1])
        yield from {model.file: model for revision in revisions for model in revision}.values()
    for folder in places.ollama_folders():
        yield from _ollama_models(folder)
    for folder in places.lm_studio_folders():
        yield from _repository_models(folder, "LM Studio")
    for path in history.remembered_models():
        with suppress(OSError):
            yield KnownModel(model_name(path), path, _size(path.parent, path.name), _BY_PATH)


def _size(folder: Path, file: str) -> int:
    return sum((folder / part).stat().st_size for part in parts_of(file))


def _found(folder: Path, pattern: str) -> list[Path]:
    """Search a folder, and treat one that cannot be read as empty."""
    with suppress(OSError, ValueError):
        return sorted(folder.glob(pattern))
    return []


def _repository_models(root: Path, source: str) -> Iterator[KnownModel]:
    for folder in _found(root, "*/*"):
        yield from _models_in(folder, source, f"{folder.parent.name}/{folder.name}")


def _models_in(folder: Path, source: str, repository: str | None) -> Iterator[KnownModel]:
    files = [path.relative_to(folder).as_posix() for path in _found(folder, "**/*.[gG][gG][uU][fF]")]
    for file in whole_models(files):
        with suppress(OSError):
            # Links stay unresolved: llama.cpp finds a split model's parts by name, and a blob's name is only a hash.
            yield KnownModel(short_name(file), folder / file, _size(folder, file), source, repository, file)


def _ollama_models(root: Path) -> Iterator[KnownModel]:
    for manifest in _found(root, "manifests/*/*/*/*"):
        host, user, model, tag = manifest.parts[-4:]
        name = f"{host}/{user}/{model}:{tag}".removeprefix("registry.ollama.ai/").removeprefix("library/")
        # A damaged manifest or a missing blob leaves out this model only.
        with suppress(ChatappError, OSError):
            layers = read_object(manifest).get("layers")
            for layer in layers if isinstance(layers, list) else []:
                match layer:
                    case {"mediaType": "application/vnd.ollama.image.model", "digest": str(digest)}:
                        if _OLLAMA_BLOB.fullmatch((blob := root / "blobs" / digest.replace(":", "-")).name):
                            yield KnownModel(name, blob, blob.stat().st_size, "Ollama")

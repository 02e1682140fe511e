"""Turns the value of -m or -t into a path, downloading or importing only what this machine lacks."""

import hashlib
import os
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.folders import cached_repository_name, written_whole
from chatapp.llamacpp.header import check_gguf
from chatapp.models.catalog import history, known, places
from chatapp.models.catalog.history import forget_model as forget_model
from chatapp.models.catalog.history import remember_model as remember_model
from chatapp.models.catalog.names import STARTER, HubName, has_hub_prefix, parse_hub_name, whole_models
from chatapp.models.convert.layout import DESCRIPTION_FILES, has_weights, weight_files
from chatapp.models.progress import Report, silent
lazy from chatapp.models.convert.importer import import_safetensors
lazy from chatapp.models.hub.pull import pull_model, pull_tokenizer
lazy from chatapp.tokens import is_encoding_name

_FILE_SUFFIXES = (".gguf", ".safetensors", ".json", ".model", ".tiktoken", ".bin")


def locate_model(name: str | None, report: Report = silent) -> Path:
    """Return the path of a GGUF file. With no name, use the last model chosen, or else the starter model."""
    source = _model_source(name, report)
    if isinstance(source, HubName):
        return fetch_model(source, report)
    if source.is_dir():
        return _imported(source, report)
    check_gguf(source)
    return source


def present_model(name: str | None) -> Path | None:
    """Predict the result of `locate_model` without downloading or importing. None means that it needs a download."""
    source = _model_source(name, silent)
    if isinstance(source, HubName):
        return _local_gguf(source)
    return _import_path(source) if source.is_dir() else source


def fetch_model(name: HubName, report: Report = silent) -> Path:
    return _local_gguf(name) or pull_model(name, report)


def locate_tokenizer(tokenizer: str | None, model: str | None, report: Report = silent) -> str | Path:
    """Return a source for `open_tokenizer`. Weights are downloaded only if the vocabulary is available no other way."""
    if tokenizer is None:
        source = _model_source(model, report)
        if not isinstance(source, HubName):
            return source
        return _local_gguf(source) or _hub_tokenizer(source, report) or fetch_model(source, report)

    if is_encoding_name(tokenizer) and not _existing(tokenizer):
        return tokenizer
    source = _source(tokenizer, "tokenizer", "a file, a folder, user/repo or a tiktoken name such as cl100k_base")
    if not isinstance(source, HubName):
        return source
    if found := _cached_tokenizer(source) or _local_gguf(source) or _hub_tokenizer(source, report):
        return found
    raise ChatappError(f"{source.repository} has no tokenizer.json: if it holds GGUFs, give it with -m instead.")


def _model_source(name: str | None, report: Report) -> Path | HubName:
    """Resolve the value of -m to a file, a folder of safetensors or a Hugging Face repository."""
    if name is None:
        last = next(iter(history.remembered_models()), None)
        if last and last.is_file():
            return last
        if last:
            report(f"The last model chosen, {last}, is gone, so the starter model takes its place.", 0, 0)
        return STARTER
    source = _source(name, "model", "a GGUF file, a safetensors folder, user/repo or a name from `chatapp models list`")
    if isinstance(source, HubName) or not source.is_dir() or has_weights(source):
        return source
    if ggufs := whole_models([path.name for path in source.iterdir()]):
        raise ChatappError(f"{source} is a folder: give a GGUF in it, such as {source / ggufs[0]}.")
    raise ChatappError(f"{source} holds no model.safetensors and no GGUF file.")


def _source(name: str, kind: str, forms: str) -> Path | HubName:
    if path := _existing(name):
        return path
    if models := known.named(name):
        return known.only(name, models).path
    hub_name = parse_hub_name(name)
    if hub_name and has_hub_prefix(name):
        return hub_name
    if hub_name is None:
        if name.lower().endswith(_FILE_SUFFIXES) or (Path(name).name != name and not has_hub_prefix(name)):
            raise ChatappError(f"{name} does not exist.")
        raise ChatappError(f"No {kind} is named {name!r}: give {forms}.")
    # `models/tiny` could be a repository or a mistyped path. A path may be private, so it is not sent to the hub.
    if hub_name.repository.lower().endswith(_FILE_SUFFIXES) or _existing(name.partition("/")[0]):
        raise ChatappError(f"{name} does not exist: if it is a Hugging Face repository, write hf.co/{name}.")
    return hub_name


def _existing(name: str) -> Path | None:
    path = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises on an unknown ~user)
    return Path(path) if path and Path(path).exists() else None


def _local_gguf(name: HubName) -> Path | None:
    copy = known.local_copy(name)
    return copy.path if copy else None


def _cached_tokenizer(name: HubName) -> Path | None:
    if ((folder := places.tokenizer_folder(name.repository)) / "tokenizer.json").is_file():
        return folder
    for snapshot in places.cached_snapshots(name.repository):
        if (snapshot / "tokenizer.json").is_file() and (snapshot / "tokenizer_config.json").is_file():
            return snapshot
    return None


def _hub_tokenizer(name: HubName, report: Report) -> Path | None:
    return _cached_tokenizer(name) or pull_tokenizer(name.repository, report)


def _import_path(folder: Path) -> Path:
    folder = folder.resolve()
    home = places.imported_folder() / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return home / f"{cached_repository_name(folder) or folder.name}-Q8_0.gguf"


def _imported(folder: Path, report: Report) -> Path:
    """Return the GGUF made from a safetensors folder. Import it first if it is missing or a source file has changed."""
    path = _import_path(folder)
    home, stamp_file = path.parent, path.with_name("stamp")
    sources = [folder / file for file in (*DESCRIPTION_FILES, *weight_files(folder))]
    stats = {source.name: source.stat() for source in sources if source.exists()}
    stamp = ascii([(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()]).encode()

    def is_current() -> bool:
        return path.is_file() and stamp_file.is_file() and stamp_file.read_bytes() == stamp

    if is_current():
        return path
    with places.sole_writer(home, str(folder), report):
        if not is_current():
            places.remove_partials(home)
            stamp_file.unlink(missing_ok=True)
            import_safetensors(folder, path, report)
            with written_whole(stamp_file) as partial:
                partial.write_bytes(stamp)
    return path

"""The files that make up a model in the layout of transformers."""

from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.inputs import read_object

WEIGHTS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
DESCRIPTION_FILES = ("config.json", "generation_config.json", SHARD_INDEX, *TOKENIZER_FILES)


def has_weights(folder: Path) -> bool:
    return (folder / WEIGHTS).is_file() or (folder / SHARD_INDEX).is_file()


def weight_files(folder: Path) -> list[str]:
    """The names of the weight files: `model.safetensors`, or else the shards that the index lists."""
    if (folder / WEIGHTS).is_file() or not (folder / SHARD_INDEX).is_file():
        return [WEIGHTS]
    shards = read_object(folder / SHARD_INDEX).get("weight_map")
    names = list(shards.values()) if isinstance(shards, dict) else []
    if not names or not all(isinstance(name, str) and name.isprintable() and Path(name).name == name for name in names):
        raise ChatappError(f"{folder / SHARD_INDEX} must have a weight_map that names files in its own folder.")
    return sorted(set(names))

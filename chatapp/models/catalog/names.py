"""Parses the names of repositories and GGUF files: the owner, the quantization and the parts of a split model."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from chatapp.errors import ChatappError

_HUB_PREFIX = re.compile(r"(https?://)?(www\.)?(hf|huggingface)\.co/", re.IGNORECASE)
_WORD = r"\w(?:[\w.-]{0,94}\w)?"
_HUB_NAME = re.compile(rf"({_WORD}/{_WORD})/?(?::([\w./+-]+))?", re.ASCII)
_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_QUANTIZATION = re.compile(
    r"(?<![A-Z0-9])(?:UD-)?(?:[IT]?Q\d(?:_(?:\d|K|X{0,2}[SML]|NL))*|B?FP?(?:16|32)|(?:MX|NV)FP4)(?![A-Z0-9])"
)
# GGUF files that go with a model, and cannot chat by themselves.
_COMPANION = re.compile(r"mmproj|(^|[-_.])imatrix\.gguf$|^mtp-|^ggml-vocab-", re.IGNORECASE)
# About 4 bits per weight is the usual balance of quality and speed. Larger sizes come next, and the lossiest last.
_PREFERENCE = ("Q4_K_M", "Q4_K", "Q4_0", "IQ4", "Q4", "FP4", "Q5_K_M", "Q5", "Q6", "Q8", "Q3_K_M", "Q3", "16", "Q2")


@dataclass(frozen=True)
class HubName:
    repository: str
    quantization: str | None = None

    def __str__(self) -> str:
        return f"{self.repository}:{self.quantization}" if self.quantization else self.repository


STARTER = HubName("HuggingFaceTB/SmolLM2-360M-Instruct")


def has_hub_prefix(name: str) -> bool:
    return _HUB_PREFIX.match(name) is not None


def parse_hub_name(name: str) -> HubName | None:
    """`hf.co/user/repo:q8_0` is `HubName("user/repo", "q8_0")`."""
    prefix = _HUB_PREFIX.match(name)
    parts = _HUB_NAME.fullmatch(name, prefix.end() if prefix else 0)
    if not parts or ".." in name or "--" in parts[1]:
        return None
    return HubName(parts[1], None if (parts[2] or "latest").lower() == "latest" else parts[2])


def short_name(file: str) -> str:
    """`Q8_0/big-Q8_0-00001-of-00002.gguf` is `big-Q8_0`."""
    return re.sub(r"(?i)\.gguf$", "", _PART.sub("", PurePosixPath(file).name))


def parts_of(file: str) -> list[str]:
    """Every file of the model that this file belongs to, in order."""
    part = _PART.search(file)
    if not part:
        return [file]
    return [f"{file[: part.start(1)]}{number:05}{file[part.end(1) :]}" for number in range(1, int(part[2]) + 1)]


def whole_models(files: Collection[str]) -> list[str]:
    """The first file of each model that has all its parts among `files`."""
    present = set(files)
    ggufs = (file for file in present if file.lower().endswith(".gguf"))
    return sorted(
        file
        for file in ggufs
        if not _COMPANION.search(PurePosixPath(file).name)
        and (parts := parts_of(file))[:1] == [file]
        and present.issuperset(parts)
    )


def quantization_of(file: str) -> str:
    """The last quantization named in the file's path, such as `Q4_K_M`, or an empty string."""
    return "".join(_QUANTIZATION.findall(file.upper())[-1:])


def choose(name: HubName, models: Collection[str]) -> str | None:
    """Pick the file with the requested quantization or name. If none was requested, follow `_PREFERENCE`."""

    def preference(file: str) -> tuple[int, str]:
        label = quantization_of(file)
        return next((rank for rank, known in enumerate(_PREFERENCE) if known in label), len(_PREFERENCE)), label

    if name.quantization:
        wanted = name.quantization.upper()
        matches = (
            [file for file in models if wanted in (file.upper(), short_name(file).upper())]
            or [file for file in models if wanted in (quantization_of(file), PurePosixPath(file).name.upper())]
            or [file for file in models if quantization_of(file) == f"UD-{wanted}"]
        )
    else:
        best = min(map(preference, models), default=None)
        matches = [file for file in models if preference(file) == best]
    # Some repositories hold a model twice: whole, and in parts.
    matches = [file for file in matches if _PART.sub("", file) == file or _PART.sub("", file) not in matches]
    if len(matches) > 1:
        raise ChatappError(f"{name} fits {', '.join(matches)}: name one, as in {name.repository}:{matches[0]}.")
    return matches[0] if matches else None

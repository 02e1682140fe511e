"""Opens a tokenizer. A file's contents decide its format, since three formats use the name `tokenizer.model`."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.folders import cached_repository_name
from chatapp.inputs import opened, parse_json, read_text
from chatapp.tokens.ranks import RANK_LINE, ranks_from_json, read_rank_file
from chatapp.tokens.sidecars import read_sidecars
from chatapp.tokens.tokenizer import TextOrId, Tokenizer
lazy from chatapp.llamacpp.model import Model
lazy from chatapp.tokens.gguf_tokenizer import GgufTokenizer
lazy from chatapp.tokens.json_tokenizer import JsonTokenizer
lazy from chatapp.tokens.tiktoken_tokenizer import TiktokenTokenizer

# Copied from tiktoken, so that checking a name does not import it.
ENCODING_NAMES = ("gpt2", "r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony")

_IN_A_FOLDER = ("tokenizer.json", "tokenizer.model", "*-tokenizer.json", "*-tokenizer.model", "*.tiktoken", "*.gguf")
_SAVED_KEY = re.compile(rb'\{\s*"(encoding_name|pat_str|special_tokens|mergeable_ranks)"')
# A SentencePiece model is a protocol buffer that starts with a piece's text and score.
_SENTENCEPIECE = re.compile(rb"\n.\n.{2,64}\x15", re.DOTALL)


def is_encoding_name(name: str) -> bool:
    return name.lower() in ENCODING_NAMES


def open_tokenizer(
    source: str | Path,
    *,
    bos: TextOrId | None = None,
    eos: TextOrId | None = None,
    pad: TextOrId | None = None,
    unknown: TextOrId | None = None,
) -> Tokenizer:
    """Open a GGUF, `tokenizer.json`, rank file or saved `tokenizer.model`, a folder that has one, or a tiktoken name.

    The keywords name special tokens by their text or id, and override what the files say.
    """
    path = Path(source)
    if isinstance(source, str) and is_encoding_name(source) and not path.exists():
        tokenizer: Tokenizer = TiktokenTokenizer.from_name(source.lower())
    else:
        tokenizer = _open_file(_file_in(path) if path.is_dir() else path)
    tokenizer.assign_roles(bos=bos, eos=eos, pad=pad, unknown=unknown)
    return tokenizer


def _file_in(folder: Path) -> Path:
    for pattern in _IN_A_FOLDER:
        found = sorted(folder.glob(pattern))
        if len(found) > 1:
            raise ChatappError(f"{folder} has several tokenizers: name one, such as {found[0]}.")
        if found:
            return found[0]
    raise ChatappError(f"{folder} has no tokenizer.json, tokenizer.model or GGUF file.")


def _open_file(path: Path) -> Tokenizer:
    with opened(path) as file:
        raw = file.read(4096)
    if raw.startswith(b"GGUF") or path.suffix.lower() == ".gguf":
        return GgufTokenizer(Model(path, vocabulary_only=True))
    start = raw.removeprefix(BOM_UTF8).lstrip()
    if _SENTENCEPIECE.match(raw):
        raise ChatappError(f"{path} is a SentencePiece model: use the same model's tokenizer.json or GGUF instead.")
    if start.startswith(b"{") and not _SAVED_KEY.match(start):
        tokenizer: Tokenizer = JsonTokenizer(_name(path), read_text(path))
    elif start.startswith((b"{", BOM_UTF16_LE, BOM_UTF16_BE)) or RANK_LINE.match(start.decode("latin-1")):
        tokenizer = _open_tiktoken(path, read_text(path))
    else:
        raise ChatappError(f"{path} is not a tokenizer: give a GGUF, a tokenizer.json or a tiktoken rank file.")
    read_sidecars(tokenizer, path)
    return tokenizer


def _open_tiktoken(path: Path, text: str) -> Tokenizer:
    if not text.lstrip().startswith("{"):
        return TiktokenTokenizer.from_ranks(_name(path), read_rank_file(text, str(path)))
    saved = parse_json(text, str(path))
    if "encoding_name" not in saved:
        return TiktokenTokenizer.from_ranks(_name(path), ranks_from_json(saved, str(path)))
    name = str(saved["encoding_name"])
    if not is_encoding_name(name):
        raise ChatappError(f"{path} names the encoding {name[:40]!r}, which is none of {', '.join(ENCODING_NAMES)}.")
    return TiktokenTokenizer.from_name(name.lower())


def _name(path: Path) -> str:
    """The name to show. It includes the folder, since so many files are called `tokenizer.json`."""
    folder = path.absolute().parent
    return cached_repository_name(folder) or (f"{folder.name}/{path.name}" if path.stem == "tokenizer" else path.name)

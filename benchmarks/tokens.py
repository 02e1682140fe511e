"""Times chatapp.tokens beside each bare library, and `chatapp tokenize` from launch.

python -m benchmarks.tokens [TOKENIZER ...]

The default is the test model's tokenizer.json, Llama 3's ranks and llama.cpp's Llama 3 GGUF.
"""

import ctypes
import statistics
import subprocess
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.arguments import parser_for
from benchmarks.terminal import CHATAPP
from chatapp.tokens import Detokenizer, Tokenizer, healing_cuts, open_tokenizer

SIZES = (100, 10_000, 1_000_000, 10_000_000)
EMOJI_TEXT = "Привет, 東京は晴れです 👩‍🚀 🇳🇿 naïve ❤️ "


def default_sources() -> list[Path]:
    from huggingface_hub import snapshot_download

    from tests.support import llama3, places

    folder = snapshot_download(
        places.TEST_MODEL_REPOSITORY, revision=places.TEST_MODEL_REVISION, allow_patterns="tokenizer*.json"
    )
    return [Path(folder), llama3.rank_file(), places.vocabulary_file("llama-bpe")]


def corpus(size: int) -> str:
    """Python's manual, then its library's code: text that does not repeat, which would flatter a cache."""
    parts = list(topics.values())
    files = iter(sorted(Path(sysconfig.get_path("stdlib")).glob("**/*.py")))
    length = sum(map(len, parts))
    while length < size:
        parts.append(next(files).read_text(encoding="utf-8", errors="replace"))
        length += len(parts[-1])
    return "".join(parts)[:size]


def bare_encoder(tokenizer: Tokenizer) -> Callable[[str], list[int]]:
    """The library's own call for a list of ids, on the same loaded vocabulary."""
    if hasattr(tokenizer, "_encoding"):
        return tokenizer._encoding.encode_ordinary
    if hasattr(tokenizer, "_compiled"):
        compiled = tokenizer._compiled
        return lambda text: compiled.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
    from chatapp.llamacpp.library import api

    def encode(text: str) -> list[int]:
        data = text.encode()
        ids = (ctypes.c_int32 * (len(data) + 1))()
        return ids[: api.llama_tokenize(tokenizer._vocabulary._pointer, data, len(data), ids, len(ids), False, False)]

    return encode


def best_seconds(*calls: Callable[[], object], repeats: int = 1, rounds: int = 5) -> list[float]:
    """The least processor time of each call, taken in turn."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for at, call in enumerate(calls):
            start = time.process_time()
            for _ in range(repeats):
                call()
            best[at] = min(best[at], (time.process_time() - start) / repeats)
    return best


def stream(tokenizer: Tokenizer, ids: list[int]) -> None:
    push = Detokenizer(tokenizer).push
    for token_id in ids:
        push(token_id)


def launch_seconds(source: str | Path) -> float:
    command = [*CHATAPP, "tokenize", "The capital of France is Paris.", "-t", str(source)]
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(source: str | Path, text: str) -> None:
    tokenizer = open_tokenizer(source)
    bare = bare_encoder(tokenizer)
    print(f"\n{tokenizer.name} ({type(tokenizer).__name__}, {tokenizer.size:,} tokens)")
    print(f"{'characters':>12} {'encode MB/s':>12} {'of bare':>8} {'stream µs/token':>16} {'cuts ms':>8}")
    for size in (size for size in SIZES if size <= len(text)):
        sample = text[:size]
        timed = partial(best_seconds, repeats=max(100_000 // size, 1), rounds=5 if size < SIZES[-1] else 2)
        ours, theirs = timed(partial(tokenizer.encode, sample), partial(bare, sample))
        ids = tokenizer.encode(sample + " The capital of Fran")
        [streaming] = timed(partial(stream, tokenizer, ids))
        [cuts] = best_seconds(partial(healing_cuts, tokenizer, ids), repeats=20)
        speed, each = size / ours / 1e6, streaming / len(ids) * 1e6
        print(f"{size:>12,} {speed:>12.1f} {theirs / ours:>8.2f} {each:>16.2f} {cuts * 1e3:>8.2f}")
    ids = tokenizer.encode(EMOJI_TEXT * 2000)
    print(
        f"streaming emoji and other scripts: {best_seconds(partial(stream, tokenizer, ids))[0] / len(ids) * 1e6:.2f} µs"
    )
    print(f"tokenize from launch: {launch_seconds(source):.2f} s")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("sources", nargs="*", metavar="TOKENIZER")
    parser.add_argument("--largest", type=int, default=SIZES[-1], help="the most characters to time")
    arguments = parser.parse_args()
    print("Targets: 0.8 of bare, streaming under 2 µs, cuts under 1 ms, launch in 0.5 s.")
    text = corpus(arguments.largest)
    for source in arguments.sources or default_sources():
        report(source, text)


if __name__ == "__main__":
    main()

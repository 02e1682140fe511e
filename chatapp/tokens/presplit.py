"""The patterns that split text into words before byte-pair merging."""

from collections.abc import Sequence
from typing import Any

lazy import regex

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_BEFORE, _AFTER = r"[^\r\n\p{L}\p{N}]?", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
O200K = (
    f"{_BEFORE}{_UPPER}*{_LOWER}+{_AFTER}|{_BEFORE}{_UPPER}+{_LOWER}*{_AFTER}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# SentencePiece merges across the whole text, but its pieces hold spaces only at their start.
SENTENCEPIECE_WORDS = r" *[^ ]+| +"

_QWEN2 = LLAMA3.replace(r"\p{N}{1,3}", r"\p{N}")
_QWEN35 = _QWEN2.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"[^\s\p{L}", r"[^\s\p{L}\p{M}")
_TEKKEN = O200K.replace(_AFTER, "").replace(r"\p{N}{1,3}", r"\p{N}")
_DEEPSEEK3 = (
    r"\p{N}{1,3}",
    "[一-龥぀-ゟ゠-ヿ]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
)
_DIGIT = r"\p{N}"
_PUNCTUATION = r"[\p{P}$+<=>^~|]+"
_THREE_DIGITS = "[0-9]{3}"

# Maps a GGUF's `tokenizer.ggml.pre` to its patterns, and to whether a word that is itself a token skips the merges.
LLAMA_CPP_SPLITS = frozendict(
    (name, (patterns, whole_words))
    for names, patterns, whole_words in [
        ("llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2 glm4 glm5", (LLAMA3,), True),
        ("dbrx smaug-bpe chatglm-bpe", (LLAMA3,), False),
        ("qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez grok-2 solar-open", (_QWEN2,), False),
        ("gpt-4o llama4 minimax-m2", (O200K,), False),
        ("tekken pixtral", (_TEKKEN,), True),
        ("deepseek-v3 hunyuan-dense", _DEEPSEEK3, False),
        ("gemma4", (r"\n+|[^\n]+", SENTENCEPIECE_WORDS), False),
        ("qwen35", (_QWEN35,), False),
        ("gpt-2 phi-2 mpt olmo jais exaone4 roberta-bpe modern-bert", (GPT2,), False),
        ("smollm starcoder refact command-r codeshell exaone minerva-7b", (_DIGIT, GPT2), False),
        ("falcon", (_PUNCTUATION.replace("|", "|`"), GPT2, _THREE_DIGITS), False),
        ("default", (_PUNCTUATION, GPT2, r"\p{N}+", _THREE_DIGITS), False),
    ]
    for name in names.split()
)


def pipeline_steps(stage: Any) -> list[dict[str, Any]]:
    """Flatten a stage of a `tokenizer.json`, such as its normalizer, into steps. A malformed step becomes `{}`."""
    if not isinstance(stage, dict):
        return [{}] if stage else []
    if stage.get("type") != "Sequence":
        return [stage]
    return [step for parts in stage.values() if type(parts) is list for part in parts for step in pipeline_steps(part)]


def split_words(text: str, patterns: Sequence[str]) -> list[str]:
    """Apply the patterns in order. Each splits every word into its matches and the text between them."""
    words = [text]
    for pattern in map(regex.compile, patterns):
        finer = []
        for word in words:
            end = 0
            for match in pattern.finditer(word):
                finer += [word[end : match.start()], match[0]]
                end = match.end()
            finer.append(word[end:])
        words = finer
    return list(filter(None, words))

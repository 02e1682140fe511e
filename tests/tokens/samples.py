"""Texts and small vocabularies for the tests of tokens."""

import json

import gguf
from hypothesis import strategies as st

from chatapp.tokens import Tokenizer
from chatapp.tokens.alphabet import to_alphabet

FRAGMENTS = [
    *("The", " capital", " of", " Fran", "ce", "I'LL", "it's", "1234567", ".89", "naïve", "e\u0301", "Привет", "東京"),
    *(
        " ",
        "  ",
        "\n",
        "\r\n",
        "\t",
        "\u00a0",
        "\0",
        "\x1b[2J",
        "\ufffd",
        "▁",
        "https://",
        "def f(x):",
        "-----",
        "<",
        ">",
    ),
    *("👩‍🚀", "🇳🇿", "👍🏽", "❤️", "🦊", "<s>", "</s>", "<unk>", "<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<|12|>"),
]
familiar_texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
# SmolLM2 has no token for some control characters, nor for the bytes that start planes 4 to 11.
_characters = st.characters(min_codepoint=0x20, max_codepoint=0x1FFFF, exclude_categories=["Cs"])
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(_characters, max_size=5), max_size=12).map("".join)


class TableTokenizer(Tokenizer):
    """The least that a back end can be."""

    def __init__(self, pieces, controls=()):
        self.name = "table"
        self.pieces = [piece.encode() for piece in (*pieces, *controls)]
        self.control_ids = frozenset(range(len(pieces), len(self.pieces)))

    def _encode(self, text):
        return self._index.spell(text.encode())


def write_gguf(path, model, tokens, types, *, pre=None, merges=()):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model(model)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if pre:
        writer.add_tokenizer_pre(pre)
    if merges:
        writer.add_token_merges(merges)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def byte_pair_gguf(path, pre, user_defined=()):
    """Each byte, `aa`, and the user-defined tokens."""
    tokens = [*(to_alphabet(bytes([byte])) for byte in range(256)), "aa"]
    types = [gguf.TokenType.NORMAL] * len(tokens) + [gguf.TokenType.USER_DEFINED] * len(user_defined)
    return write_gguf(path, "gpt2", [*tokens, *user_defined], types, pre=pre, merges=["a a"])


def write_tokenizer_json(folder, model, controls=(), **parts):
    """`controls` maps each spelling to the flags that it sets."""
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    added = [{"id": model["vocab"][token], "content": token} | flags | controls[token] for token in controls]
    path = folder / "tokenizer.json"
    path.write_text(json.dumps({"version": "1.0", "added_tokens": added, "model": model, **parts}))
    return path

import subprocess
import sys

import pytest
from gguf import TokenType

from chatapp.errors import ChatappError
from chatapp.llamacpp.model import Model
from chatapp.llamacpp.vocabulary import Vocabulary
from chatapp.tokens import open_tokenizer
from tests.support.command import chatapp
from tests.support.places import ROOT, vocabulary_file
from tests.tokens.samples import byte_pair_gguf, write_gguf

# In a process of its own, since a failure is an abort.
LONG_RUNS = """
import sys
from chatapp.tokens import open_tokenizer
from tests.support.command import chatapp
from tests.support.places import vocabulary_file

tokenizer = open_tokenizer(sys.argv[1])
for unit in ("a", "A", "1", " ", "\\n", "!", "\\u6771", "\\u0301", "a "):
    text = unit * 40_000
    assert tokenizer.decode(tokenizer.encode(text)) == text
"""


def vocabulary_of(path):
    return Vocabulary(Model(path, vocabulary_only=True))


@pytest.mark.parametrize("pre", ["default", "tekken", "deepseek-llm", "exaone-moe"])
def test_a_long_run_does_not_overflow_the_stack(tmp_path, pre):
    path = byte_pair_gguf(tmp_path / "tiny.gguf", pre)
    assert subprocess.run([sys.executable, "-c", LONG_RUNS, path], timeout=120).returncode == 0


@pytest.mark.parametrize("line_end", ["\n", " "])
def test_sections_change_no_id(line_end):
    vocabulary = vocabulary_of(vocabulary_file("qwen2"))
    text = (ROOT / "chatapp" / "tokens" / "tokenizer.py").read_text(encoding="utf-8").replace("\n", line_end) * 15
    assert len(text) > 150_000
    assert vocabulary.tokenize(text) == vocabulary._tokenize(text)


def test_long_pieces_are_whole_and_other_ids_are_refused():
    vocabulary = vocabulary_of(vocabulary_file("llama-bpe"))
    assert b" " * 128 in vocabulary.pieces()
    for token_id in (-1, vocabulary.size):
        with pytest.raises(ChatappError, match="no token"):
            vocabulary.piece(token_id)


def test_a_character_that_sentencepiece_cannot_spell_is_refused(tmp_path):
    types = [TokenType.UNKNOWN, TokenType.CONTROL, TokenType.CONTROL, TokenType.NORMAL, TokenType.NORMAL]
    vocabulary = vocabulary_of(write_gguf(tmp_path / "tiny.gguf", "llama", ["<unk>", "<s>", "</s>", "▁", "a"], types))
    assert vocabulary.tokenize("a a") == [3, 4, 3, 4]
    with pytest.raises(ChatappError, match="no token for 'é'"):
        vocabulary.tokenize("aé")


@pytest.mark.parametrize("pre", ["whitespace", "soprano"])
def test_a_pre_tokenizer_that_does_not_fit_is_refused(tmp_path, pre):
    with pytest.raises(ChatappError, match="does not fit"):
        vocabulary_of(byte_pair_gguf(tmp_path / "tiny.gguf", pre))


def test_turn_markers_that_llama_cpp_calls_text_cannot_be_typed(tmp_path):
    tokenizer = open_tokenizer(byte_pair_gguf(tmp_path / "tiny.gguf", "gpt-4o", ["<|start|>", "<think>"]))
    assert tokenizer.encode("<|start|><think>") == [*b"<|start|>", 258]
    assert tokenizer.encode("<|start|><think>", special=True) == [257, 258]


def test_cuts_before_user_defined_tokens_change_no_id(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", *"▁a<b>\n", "<b>", "\n\n"]
    types = [TokenType.UNKNOWN, *[TokenType.CONTROL] * 2, *[TokenType.NORMAL] * 6, *[TokenType.USER_DEFINED] * 2]
    vocabulary = vocabulary_of(write_gguf(tmp_path / "tiny.gguf", "llama", tokens, types))
    text = "a <b>a<b><b>\n\n\na" * 600
    assert len(list(vocabulary._parts_at_added_tokens(text))) > 3
    assert vocabulary.tokenize(text) == vocabulary._tokenize(text)


SPECIAL = {"<unk>": TokenType.UNKNOWN, "<s>": TokenType.CONTROL, "</s>": TokenType.CONTROL}
RWKV_BYTES = [repr(bytes([byte]))[2:-1] for byte in range(256)]


def small_gguf(folder, model, tokens):
    types = [SPECIAL.get(token, TokenType.BYTE if token.startswith("<0x") else TokenType.NORMAL) for token in tokens]
    return write_gguf(folder / "tiny.gguf", model, tokens, types, merges=["a a"])


@pytest.mark.parametrize(
    ("model", "tokens", "cause"),
    [
        ("gpt2", ["a", "b", "a"], "lists the token 'a' more than once"),
        ("llama", [*SPECIAL, "", "", "▁é", "▁é"], "lists the token '▁é' more than once"),
        ("gpt2", ["a", "a\0b"], "lists the token 'a' more than once"),
        ("gpt2", ["[EMPTY_1]", ""], r"failed a check \(llama-vocab.cpp:\d+: GGML_ASSERT"),
        ("bert", ["a", "<0x41>"], "has byte tokens"),
        ("rwkv", [*(token for token in RWKV_BYTES if token != r"\n"), r"\n\n"], r"no token for '\\n'"),
        ("llama", [*SPECIAL, "▁", "a", *(f"<0x{byte:02x}>" for byte in range(256))], "no token for 'é'"),
        ("bert", ["▁a"], "needs an unknown token"),
    ],
)
def test_a_malformed_vocabulary_is_an_error_and_the_next_one_still_loads(tmp_path, model, tokens, cause):
    with pytest.raises(ChatappError, match=cause):
        open_tokenizer(small_gguf(tmp_path, model, tokens)).encode("a é")
    assert open_tokenizer(byte_pair_gguf(tmp_path / "good.gguf", "default")).encode("aa") == [256]


def test_a_whole_rwkv_vocabulary_loads(tmp_path):
    assert open_tokenizer(small_gguf(tmp_path, "rwkv", RWKV_BYTES)).encode("a\né") == [*"a\né".encode()]


def test_the_command_exits_normally_after_a_failed_assertion(tmp_path):
    result = chatapp("tokenize", "-t", small_gguf(tmp_path, "gpt2", ["a", "a"]), "a")
    assert result.returncode == 1
    assert "'a' more than once" in result.stderr and result.stderr.count("\n") == 1

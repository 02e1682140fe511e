"""One vocabulary gives the same answers through every back end, and the same as its makers' own code."""

import pytest
import tiktoken
import tokenizers
from hypothesis import given

from chatapp.tokens import open_tokenizer
from chatapp.tokens.opening import ENCODING_NAMES
from tests.support import llama3
from tests.support.places import vocabulary_file, vocabulary_files
from tests.tokens.samples import texts

PAIRS = [
    ("smollm-json", "smollm-gguf"),
    ("llama3-ranks", "llama-bpe"),
    ("llama3-ranks", "saved-llama3-ranks"),
    ("cl100k_base", "saved-cl100k_base"),
]
SEPARATOR = "\n__ggml_vocab_test__\n"
WITH_EXPECTED_IDS = [name for name, path in vocabulary_files().items() if path.with_suffix(".gguf.out").exists()]


@pytest.mark.parametrize("names", PAIRS, ids="=".join)
@given(text=texts)
def test_the_same_ids(opened, names, text):
    first, second = map(opened, names)
    assert first.encode(text) == second.encode(text)


@pytest.mark.parametrize("names", PAIRS, ids="=".join)
def test_the_same_pieces_and_roles(opened, names):
    first, second = map(opened, names)
    # Llama 3.1 gave names to some of Llama 3's reserved tokens, and renumbered the rest.
    differing = [piece for piece, own in zip(second.pieces, first.pieces, strict=True) if piece != own]
    assert all(piece.startswith(b"<|reserved_") for piece in differing)
    assert (first.fingerprint == second.fingerprint) == (not differing) == (names[1] != "llama-bpe")
    for attribute in ("control_ids", "bos_id", "eos_id", "adds_bos", "adds_space", "chat_template"):
        assert getattr(first, attribute) == getattr(second, attribute)


@pytest.fixture(scope="module")
def reference():
    return llama3.reference_tokenizer()


@given(text=texts)
def test_llama3_agrees_with_metas_tokenizer(opened, reference, text):
    ids = opened("llama3-ranks").encode(text, special=True, bos=True, eos=True)
    assert ids == reference.encode(text, bos=True, eos=True, allowed_special="all")


def test_llama3_has_metas_control_tokens(opened, reference):
    tokenizer = opened("llama3-ranks")
    assert {tokenizer.token(each): each for each in tokenizer.control_ids} == reference.special_tokens
    assert (tokenizer.end_ids, tokenizer.pad_id) == (set(reference.stop_tokens), reference.pad_id)


@given(text=texts)
def test_cl100k_agrees_with_tiktoken(opened, text):
    expected = tiktoken.get_encoding("cl100k_base").encode(text, allowed_special="all")
    assert opened("cl100k_base").encode(text, special=True) == expected


def test_tokenizers_itself_keeps_the_ids_of_a_saved_vocabulary_with_gaps(opened, tmp_path):
    tokenizer = opened("cl100k_base")
    library = tokenizers.Tokenizer.from_file(tokenizer.save(tmp_path)[1]).compile()
    text = "1234567 \n \nend<|endofprompt|><|endoftext|>  "
    assert library.encode(text).ids == tokenizer.encode(text, special=True)
    assert tokenizer.label(100_256) == "<unused id 100256>"


def test_the_list_of_names_is_tiktokens():
    assert sorted(ENCODING_NAMES) == sorted(tiktoken.list_encoding_names())


@pytest.mark.parametrize("name", WITH_EXPECTED_IDS)
def test_the_ids_that_llama_cpps_own_tests_expect(name):
    path = vocabulary_file(name)
    samples = path.with_suffix(".gguf.inp").read_bytes().decode().removesuffix(SEPARATOR).split(SEPARATOR)
    expected = [list(map(int, line.split())) for line in path.with_suffix(".gguf.out").read_text().splitlines()]
    assert list(map(open_tokenizer(path).encode, samples)) == expected

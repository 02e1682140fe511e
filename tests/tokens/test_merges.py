import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.errors import ChatappError
from chatapp.tokens import differences, explain_merges, open_tokenizer, token_offsets
from tests.tokens.samples import TableTokenizer, byte_pair_gguf, texts


@given(text=texts, special=st.booleans())
def test_merges_end_in_the_real_ids(tokenizer, text, special):
    words = explain_merges(tokenizer, text, special=special)
    assert [each for word in words for each in word.ids] == tokenizer.encode(text, special=special)
    for word in words:
        parts = word.parts
        for merge in word.merges:
            assert parts[merge.index : merge.index + 2] == (merge.left, merge.right)
            parts = merge.parts
        assert b"".join(parts) == word.text.encode() == tokenizer.join(word.ids)


@pytest.mark.parametrize("name", ["smollm-json", "smollm-gguf"])
def test_a_worked_example(opened, name):
    word, digit, _ = explain_merges(opened(name), " the42")
    assert [(merge.left, merge.right, merge.rank) for merge in word.merges] == [
        (b" ", b"t", 0),
        (b"h", b"e", 3),
        (b" t", b"he", 8),
    ]
    assert (digit.text, digit.merges) == ("4", ())


def test_what_cannot_be_shown_is_refused(opened, tmp_path):
    with pytest.raises(ChatappError, match="not a byte-pair vocabulary"):
        explain_merges(TableTokenizer(["a"]), "a")
    with pytest.raises(ChatappError, match="kimi-k2 pre-split"):
        explain_merges(open_tokenizer(byte_pair_gguf(tmp_path / "k.gguf", "kimi-k2")), "a")
    with pytest.raises(ChatappError, match="40,000 bytes"):
        explain_merges(opened("cl100k_base"), "a" * 40_000)


def test_differences(opened):
    text = "é 12345 and 🦊"
    results = [(each, each.encode(text)) for each in map(opened, ["cl100k_base", "smollm-json"])]
    first = differences(text, results)[0]
    assert text[first.start : first.end] == "123"
    assert [len(indexes) for indexes in first.tokens] == [1, 3]
    assert differences(text, [results[0], results[0]]) == []


def test_the_tokens_of_one_character_all_span_it(opened):
    tokenizer = opened("cl100k_base")
    assert token_offsets(tokenizer, "a🦊b", tokenizer.encode("a🦊b")) == [(0, 1), (1, 2), (1, 2), (1, 2), (2, 3)]

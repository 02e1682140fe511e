import gguf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.tokens import classic_healing, healing_cuts, open_tokenizer, text_healing_cuts
from tests.tokens.samples import TableTokenizer, texts, write_gguf


@given(text=texts, strategy=st.sampled_from(["weighted", "suffix"]), special=st.booleans())
def test_healing_never_changes_typed_bytes(tokenizer, text, strategy, special):
    ids = tokenizer.encode(text, special=special)
    cuts = healing_cuts(tokenizer, ids, strategy)
    for cut in cuts:
        assert tokenizer.join([*ids[: cut.keep], *cut.head]) + cut.remainder == tokenizer.join(ids)
        assert cut.remainder and cut.candidates
        assert all(tokenizer.piece(each).startswith(cut.remainder) for each in cut.candidates[:50])
        assert tokenizer.control_ids.isdisjoint([*ids[cut.keep :], *cut.head])
        assert cut.head[:1] != (ids[cut.keep],)
    lengths = [len(cut.remainder) for cut in cuts]
    assert lengths == sorted(lengths, reverse=True)
    assert len({(*ids[: cut.keep], *cut.head) for cut in cuts}) == len(cuts)
    assert len(cuts) <= 1 or strategy == "weighted"


@given(text=texts.filter(lambda text: "▁" not in text))
def test_weighted_finds_every_cut_and_tokenizes_its_head_afresh(tokenizer, text):
    text = "Some words come first, " * 12 + text
    ids, cuts = text_healing_cuts(tokenizer, text)
    heads = [(cut.remainder, [*ids[: cut.keep], *cut.head]) for cut in cuts]
    for at in range(len(text) - 60, len(text)):
        if tokenizer.prefix_matches(text[at:]):
            assert (text[at:].encode(), tokenizer.encode(text[:at])) in heads
    assert all(cut in cuts for cut in healing_cuts(tokenizer, ids, "suffix"))


def test_the_classic_form(tokenizer):
    ids = tokenizer.encode("The capital of Fran")
    start, candidates = classic_healing(tokenizer, ids)
    assert tokenizer.decode(ids[:start]) == "The capital of"
    assert tokenizer.token_id(" France") in candidates
    assert classic_healing(tokenizer, "The capital of Fran") == (start, candidates)


def test_nothing_is_healed_after_a_control_token(tokenizer):
    ids = tokenizer.encode("Hi", eos=True)
    assert healing_cuts(tokenizer, ids) == healing_cuts(tokenizer, []) == []
    assert classic_healing(tokenizer, ids) == (len(ids), ())


@pytest.mark.parametrize("strategy", ["weighted", "suffix"])
def test_a_candidate_may_cover_several_tokens(strategy):
    tokenizer = TableTokenizer(["gar", "d", "en", "garden"], controls=["gardening"])
    ids, cuts = text_healing_cuts(tokenizer, "gard", strategy)
    assert ids == [0, 1]
    assert (cuts[0].keep, cuts[0].head, cuts[0].remainder, list(cuts[0].candidates)) == (0, (), b"gard", [3])


def test_only_the_end_of_a_long_text_is_tokenized_again(opened, monkeypatch):
    tokenizer = opened("cl100k_base")
    ids = tokenizer.encode("A long text. " * 10_000 + "The capital of Fran")
    seen, encode = [], tokenizer._encode
    monkeypatch.setattr(tokenizer, "_encode", lambda text: seen.append(text) or encode(text))
    assert healing_cuts(tokenizer, ids)[0].remainder == b" Fran"
    assert 0 < max(map(len, seen)) < 100


def test_a_head_is_also_tokenized_as_it_is_before_its_remainder(opened):
    tokenizer = opened("smollm-json")
    ids, cuts = text_healing_cuts(tokenizer, "import os\n\ncla")
    heads = [[*ids[2 : cut.keep], *cut.head] for cut in cuts if cut.remainder == b"cla"]
    assert [list(map(tokenizer.piece, head)) for head in heads] == [[b"\n", b"\n"], [b"\n\n"]]


def test_text_after_a_stray_byte_is_still_cut(opened):
    tokenizer = opened("cl100k_base")
    ids = [tokenizer.token_id(b"\xe4"), *tokenizer.encode("Fran")]
    cuts = healing_cuts(tokenizer, ids)
    assert [cut.remainder for cut in cuts] == [b"Fran", b"ran", b"an", b"n"]
    assert {tokenizer.join([*ids[: cut.keep], *cut.head]) + cut.remainder for cut in cuts} == {b"\xe4Fran"}


def test_a_vocabulary_with_no_byte_tokens_is_cut(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "▁", "a", "b", "▁b", "▁ba"]
    types = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.NORMAL] * 5]
    tokenizer = open_tokenizer(write_gguf(tmp_path / "letters.gguf", "llama", tokens, types))
    assert [cut.remainder for cut in text_healing_cuts(tokenizer, "a b")[1]] == [b" b", b"b"]


def test_duplicate_pieces_all_match(opened):
    tokenizer = opened("llama-spm")
    assert len([each for each in tokenizer.prefix_matches("a") if tokenizer.piece(each) == b"a"]) == 2

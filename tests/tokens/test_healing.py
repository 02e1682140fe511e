import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.tokens import classic_healing, healing_cuts, text_healing_cuts
from tests.tokens.samples import TableTokenizer, texts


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
    assert lengths == sorted(set(lengths), reverse=True)
    assert len(cuts) <= 1 or strategy == "weighted"


@given(text=texts.filter(lambda text: "▁" not in text))
def test_weighted_finds_every_cut_and_tokenizes_its_head_afresh(tokenizer, text):
    text = "Some words come first, " * 12 + text
    ids, cuts = text_healing_cuts(tokenizer, text)
    heads = {cut.remainder: [*ids[: cut.keep], *cut.head] for cut in cuts}
    for at in range(len(text) - 60, len(text)):
        if tokenizer.prefix_matches(text[at:]):
            assert heads[text[at:].encode()] == tokenizer.encode(text[:at])
    assert {cut.remainder for cut in healing_cuts(tokenizer, ids, "suffix")} <= heads.keys()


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


def test_duplicate_pieces_all_match(opened):
    tokenizer = opened("llama-spm")
    assert len([each for each in tokenizer.prefix_matches("a") if tokenizer.piece(each) == b"a"]) == 2

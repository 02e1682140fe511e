"""What holds for every back end."""

from functools import cache

import pygtrie
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.errors import ChatappError
from chatapp.tokens import Detokenizer, token_offsets
from tests.tokens.samples import texts


def spelling(tokenizer, token_id):
    return tokenizer.piece(token_id).decode()


@given(text=texts)
def test_text_comes_back(tokenizer, text):
    expected = text.replace("▁", " ") if tokenizer.adds_space else text
    assert tokenizer.decode(tokenizer.encode(text)) == expected


@given(text=texts)
def test_a_continuation_is_exactly_its_bytes(tokenizer, text):
    ids = tokenizer.encode(text, continues=True)
    assert tokenizer.join(ids) == text.encode()
    assert tokenizer.decode(ids, continues=True) == text


def test_a_continuation_gets_the_tokens_that_it_has_in_mid_text(tokenizer):
    for start, rest in [("Hello", " wide world"), ("Hello\n", "wide world"), ("Hello", "\nwide")]:
        assert tokenizer.encode(start) + tokenizer.encode(rest, continues=True) == tokenizer.encode(start + rest)


@given(text=texts, data=st.data(), continues=st.booleans())
def test_text_never_gives_a_control_id(tokenizer, text, data, continues):
    control = spelling(tokenizer, data.draw(st.sampled_from(sorted(tokenizer.control_ids))))
    assert tokenizer.control_ids.isdisjoint(tokenizer.encode(control + text + control, continues=continues))


def test_control_spellings_are_read_on_request(tokenizer):
    end = spelling(tokenizer, tokenizer.eos_id)
    assert tokenizer.control_id(end) == tokenizer.eos_id
    assert tokenizer.control_id("hello") is None
    assert tokenizer.split_controls(f"a{end}{end}b<") == ["a", tokenizer.eos_id, tokenizer.eos_id, "b<"]
    expected = [*tokenizer.encode("a"), tokenizer.eos_id, *tokenizer.encode("b")]
    assert tokenizer.encode(f"a{end}b", special=True) == expected


def test_bos_and_eos_are_added_on_request(tokenizer):
    ids = tokenizer.encode("Hi")
    assert tokenizer.encode("Hi", bos=True, eos=True) == [tokenizer.bos_id, *ids, tokenizer.eos_id]
    assert tokenizer.encode_batch(["Hi", ""], eos=True) == [[*ids, tokenizer.eos_id], [tokenizer.eos_id]]
    assert tokenizer.eos_id in tokenizer.end_ids <= tokenizer.control_ids


def test_post_processing_joins_a_pair(tokenizer):
    start = [tokenizer.bos_id] if tokenizer.adds_bos else []
    assert tokenizer.post_process([500]) == [*start, 500]
    assert tokenizer.post_process([500], [600]) == [*start, 500, *start, 600]


@pytest.mark.parametrize("continues", [False, True])
def test_lone_surrogates_become_replacement_characters(tokenizer, continues):
    ids = tokenizer.encode("a\ud83d\ude00b\udc80", continues=continues)
    assert ids == tokenizer.encode("a\ufffd\ufffdb\ufffd", continues=continues)


@pytest.mark.parametrize("character", "a1 \n!東")
def test_40000_of_one_character(tokenizer, character):
    assert tokenizer.decode(tokenizer.encode(character * 40_000)) == character * 40_000


def test_decoding_options(tokenizer):
    ids = [*tokenizer.encode("one", eos=True), *tokenizer.encode(" two", continues=True)]
    end = spelling(tokenizer, tokenizer.eos_id)
    assert tokenizer.decode(ids) == f"one{end} two"
    assert tokenizer.decode(ids, skip_controls=True) == "one two"
    assert tokenizer.decode(ids, until_eos=True) == f"one{end}"
    assert tokenizer.decode(ids, until_eos=True, until_pad=True) == f"one{end}"
    if tokenizer.pad_id is not None:
        assert tokenizer.decode([*tokenizer.encode("one"), tokenizer.pad_id, 500], until_pad=True) == "one"


@given(data=st.data())
def test_ids_as_strings_come_back(tokenizer, data):
    token_id = data.draw(st.integers(0, 400) | st.integers(0, tokenizer.size - 1))
    assert tokenizer.token_id(tokenizer.token(token_id)) == token_id
    assert tokenizer.token_id(f"<|{token_id}|>") == token_id


def test_the_listing_has_each_token_once(tokenizer):
    assert len(tokenizer.pieces) == tokenizer.size
    assert sorted(tokenizer.vocabulary().values()) == [at for at, piece in enumerate(tokenizer.pieces) if piece]
    assert tokenizer.token_id(" the") == tokenizer.encode(" the", continues=True)[0]
    assert tokenizer.token_id("no such token, surely") is None


def test_an_unknown_id_is_marked_or_refused(tokenizer):
    the = tokenizer.token_id(" the")
    assert tokenizer.describe([the, -1, 10**12]) == f"{the}:·the -1:<unknown id -1> {10**12}:<unknown id {10**12}>"
    for token_id in (-1, tokenizer.size, 2**40):
        for use in (tokenizer.piece, lambda each: tokenizer.decode([each]), Detokenizer(tokenizer).push):
            with pytest.raises(ChatappError, match=f"no token {token_id}"):
                use(token_id)


@given(data=st.data(), skip=st.booleans(), continues=st.booleans())
def test_streamed_chunks_join_to_the_whole(tokenizer, data, skip, continues):
    emoji = st.sampled_from([*tokenizer.encode("👩‍🚀 🇳🇿 ❤️é"), tokenizer.eos_id])
    ids = data.draw(st.lists(emoji | st.integers(0, 400) | st.integers(0, tokenizer.size - 1), max_size=30))
    stream = Detokenizer(tokenizer, skip_controls=skip, continues=continues)
    streamed = "".join(map(stream.push, ids)) + stream.flush()
    assert streamed == tokenizer.decode(ids, skip_controls=skip, continues=continues)


@cache
def trie_of(tokenizer, first_byte):
    trie = pygtrie.Trie()
    for token_id, piece in enumerate(tokenizer.pieces):
        if piece[:1] == first_byte and token_id not in tokenizer.control_ids and token_id not in tokenizer.unused_ids:
            trie.setdefault(piece, []).append(token_id)
    return trie


@given(first=st.sampled_from([b"<", b"a", b"\n", b"[", b"\xe2", b"\xff"]), data=st.data())
def test_the_prefix_index_agrees_with_a_trie(tokenizer, first, data):
    trie = trie_of(tokenizer, first)
    piece = bytes(data.draw(st.sampled_from(trie.keys() or [first])))
    prefix = piece[: data.draw(st.integers(1, len(piece)))] + data.draw(st.sampled_from([b"", b"", b"e", b"\xff"]))
    expected = [each for ids in trie.values(prefix) for each in ids] if trie.has_node(prefix) else []
    assert sorted(tokenizer.prefix_matches(prefix)) == sorted(expected)


def test_only_ordinary_tokens_match_a_prefix(tokenizer):
    everything = tokenizer.prefix_matches("")
    assert tokenizer.control_ids.isdisjoint(everything)
    assert all(tokenizer.piece(each) and not tokenizer.piece(each).startswith(b"[PAD") for each in everything)


@given(text=texts.filter(lambda text: "▁" not in text))
def test_offsets_cover_each_token(tokenizer, text):
    ids = tokenizer.encode(text, bos=True, eos=True)
    offsets = token_offsets(tokenizer, text, ids)
    assert (offsets[0], offsets[-1]) == ((0, 0), (len(text), len(text)))
    for token_id, (start, end) in zip(ids[1:-1], offsets[1:-1], strict=True):
        assert tokenizer.piece(token_id) in (b" " if start == 0 else b"") + text[start:end].encode()

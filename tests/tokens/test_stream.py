import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.tokens import TextStream, label
from tests.tokens.samples import texts


def released(pieces):
    stream = TextStream()
    return [*map(stream.push, pieces), stream.flush()]


def bytewise(text):
    return [bytes([byte]) for byte in text.encode()]


@given(st.lists(st.binary(max_size=4) | texts.map(str.encode) | st.sampled_from(bytewise("👩‍🚀🇳🇿"))))
def test_chunks_join_to_the_whole(pieces):
    assert "".join(released(pieces)) == b"".join(pieces).decode(errors="replace")


def test_one_byte_a_token_never_shows_half_an_emoji():
    chunks = list(filter(None, released(bytewise("ok 🦊 👩‍🚀 🇳🇿"))))
    assert chunks == ["o", "k", " ", "🦊 ", "👩‍🚀 ", "🇳🇿"]


@pytest.mark.parametrize("emoji", ["👨‍👩‍👧‍👦", "👍🏽", "❤️", "❤️‍🔥", "🏴󠁧󠁢󠁳󠁣󠁴󠁿", "🇧🇷", "🧑🏽‍❤️‍💋‍🧑🏻"])
def test_each_of_a_row_of_emoji_comes_whole(emoji):
    assert list(filter(None, released(bytewise(emoji * 3)))) == [emoji] * 3


def test_a_real_replacement_character_is_not_held():
    assert released(bytewise("\ufffd" * 40)) == ["", "", "\ufffd"] * 40 + [""]


def test_ordinary_text_is_not_held():
    assert released([b" " * 80, "東京é".encode(), b"1"]) == [" " * 80, "東京é", "1", ""]


def test_it_says_what_is_held_and_why():
    stream = TextStream()
    states = [(stream.push(piece), stream.held, stream.why_held) for piece in (b"a\xf0\x9f", b"\xa6\x8a", "🇳".encode())]
    assert states == [
        ("a", b"\xf0\x9f", "unfinished character"),
        ("", "🦊".encode(), "emoji may go on"),
        ("🦊", "🇳".encode(), "half a flag"),
    ]
    assert (stream.flush(), stream.held, stream.why_held, stream.flush()) == ("🇳", b"", None, "")


def test_an_endless_emoji_is_not_held_for_ever():
    stream = TextStream()
    for _ in range(1000):
        stream.push("👩\u200d".encode())
        assert len(stream.held) < 200


def test_labels():
    assert label(b" a\n\t\r\x1b\xf0\x9f") == "·a↵⇥␍␛<0xF0><0x9F>"
    assert label("é\u200d\u202e\u009b\ufe0f".encode()) == "é<U+200D><U+202E><U+009B><U+FE0F>"
    assert label(b" " * 80) == "·" * 80


@given(st.binary() | st.text().map(str.encode))
def test_a_label_is_printable_and_has_no_space(piece):
    assert label(piece).isprintable() and " " not in label(piece)

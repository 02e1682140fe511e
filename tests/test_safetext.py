import unicodedata

from chatapp.safetext import visible, well_formed


def test_no_control_character_reaches_a_terminal():
    every = "".join(map(chr, range(0x10000)))
    shown = visible(every)
    assert len(shown) == len(every)
    assert {character for character in shown if unicodedata.category(character) in ("Cc", "Cs")} == {"\n", "\t"}
    assert visible("\x1b[2J\u202e👩‍🚀") == "␛[2J\ufffd👩‍🚀"


def test_only_lone_surrogates_are_ill_formed():
    assert well_formed("a\ud800\0é🦊") == "a\ufffd\0é🦊"

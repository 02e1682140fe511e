"""Wherever a text is cut, the tokens that the whole text has are among the pairs that healing weighs."""

import random
from bisect import bisect_left
from itertools import accumulate

import pytest

from chatapp.tokens import open_tokenizer, text_healing_cuts
from chatapp.tokens.heads import Head, Tail
from tests.support.kinds_of_text import kinds_of_text, random_cuts
from tests.support.places import vocabulary_files

CUTS_OF_EACH_KIND = 25
# The other vocabularies of the source package all belong to models that write text.
EMBEDDING_VOCABULARIES = {"bert-bge", "nomic-bert-moe"}
AWKWARD = {
    "blanks": [" ", "  ", " " * 23, "\t", "\t\t", "\n", "\n" * 17, "\r\n", "\u00a0", "x", "1", "}", "é", "東", "🦊"],
    "contractions": ["I'll ", "we're ", "they've ", "don't ", "I'LL", "O'Reilly ", "'l", "'", " '", "’s ", "x"],
    "digits": [*"0123456789" * 6, "0" * 20, " ", ".", ",", "١٢"],
    "punctuation": ["=", "==", "-" * 7, "*" * 30, ".", "/", ")", '"', "\n", " ", "a"],
    "mixed case": ["get", "Element", "By", "Id", "XML", "Http", "_", "a", "B", "(", "iOS", " ", "東"],
    "marks": ["e\u0301", "नमस्ते ", "สวัสดี", " Việt", " nghiệp", " hợp", "مَرْحَبًا", " ", "한국어", " даже", " jeho"],
    "added tokens": ["<think>", "</think>", "<tool_call>", "<table>", " ", "  ", "\n", "a", ".", "<"],
}
# Each is cut at every character.
HARD = ["import os\n\nclass A:\n\t\traise", "pos_parts\n\t\t\t\t\tlines = 1", "a     12   345\n   \n  x", "I'll"]


def pytest_generate_tests(metafunc):
    if "vocabulary" in metafunc.fixturenames:
        names = sorted(vocabulary_files().keys() - EMBEDDING_VOCABULARIES)
        metafunc.parametrize("vocabulary", [*names, "smollm-json", "cl100k_base"])


def cut_texts():
    mixtures = ("".join(random.Random(0).choices(fragments, k=500)) for fragments in AWKWARD.values())
    for text in (*kinds_of_text().values(), *mixtures):
        yield from random_cuts(text, CUTS_OF_EACH_KIND, seed=0, context=80)
    yield from ((text[:at], text[at:]) for text in HARD for at in range(1, len(text) + 1))


def test_the_whole_texts_tokens_are_exactly_one_pair(vocabulary, opened):
    files = vocabulary_files()
    tokenizer = open_tokenizer(files[vocabulary]) if vocabulary in files else opened(vocabulary)
    for typed, rest in cut_texts():
        ids, cuts = text_healing_cuts(tokenizer, typed)
        whole = tokenizer.encode(typed + rest)
        ends = list(accumulate(len(tokenizer.piece(token_id)) for token_id in whole))
        *head, covering = whole[: bisect_left(ends, len(tokenizer.join(ids))) + 1]
        found = [cut for cut in cuts if [*ids[: cut.keep], *cut.head] == head and covering in cut.candidates]
        assert len(found) == 1, (typed, rest)
        assert not Tail(tokenizer, ids).rules_out(Head(found[0].keep, found[0].head), [covering]), (typed, rest)


@pytest.mark.parametrize(("text", "remainder"), [("The capital of Fran", b"Fran"), ("x" + " " * 60, b" " * 55)])
def test_a_split_that_the_tokenizer_never_makes_is_ruled_out(opened, text, remainder):
    tokenizer = opened("smollm-json")
    ids, cuts = text_healing_cuts(tokenizer, text)
    [cut] = (cut for cut in cuts if cut.remainder == remainder)
    assert Tail(tokenizer, ids).rules_out(Head(cut.keep, cut.head), cut.candidates)

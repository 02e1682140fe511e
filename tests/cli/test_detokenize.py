import json
import re

import pytest

from tests.support.command import chatapp, chatapp_json, refusal
from tests.support.places import vocabulary_file

ASTRONAUT = [243, 162, 148, 172, 30722, 243, 162, 157, 131]


@pytest.fixture
def spm():
    return vocabulary_file("llama-spm")


def test_one_can_watch_an_emoji_being_assembled(spm):
    text, _, *table = chatapp("detokenize", *ASTRONAUT, "-t", spm).stdout.splitlines()
    rows = [re.split(r"  +", line) for line in table]
    assert text == "👩‍🚀"
    assert rows[1] == ["243", "f0", "<0xF0>", "unfinished character"]
    assert rows[5] == ["30722", "e2 80 8d", "👩<U+200D>", "emoji may go on"]
    assert rows[-1] == ["end", "👩‍🚀", "WOMAN + ZERO WIDTH JOINER + ROCKET"]


def test_json_from_a_pasted_list(spm):
    answer = chatapp_json("detokenize", "-t", spm, stdin=f"\ufeff{[1, 15043, *ASTRONAUT]}\r\n")
    assert (answer["text"], answer["chunks"]) == ("<s>Hello👩‍🚀", ["<s>", "Hello", "👩‍🚀"])
    assert chatapp_json("detokenize", "1,15043", "--skip-controls", "-t", spm)["text"] == "Hello"


def test_a_batch(spm):
    lines = '{"ids": [15043]}\n{"ids": [32000]}\n{"ids": [1.5]}\n{"ids": []}\n{}\n'
    answers = map(json.loads, chatapp("detokenize", "-t", spm, "--batch", "-", stdin=lines).stdout.splitlines())
    assert [answer.get("text") for answer in answers] == ["Hello", None, None, "", None]


def test_refusals(spm):
    assert "no token 32000" in refusal("detokenize", "32000", "-t", spm)
    assert "'hello' is not a token id" in refusal("detokenize", "hello", "-t", spm, status=2)
    assert "no ids" in refusal("detokenize", "-t", spm, status=2)

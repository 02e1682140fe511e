import json

import pytest

from chatapp.cli import pieces
from tests.support import llama3
from tests.support.command import chatapp, chatapp_json, refusal
from tests.support.places import vocabulary_file


@pytest.fixture
def spm():
    return vocabulary_file("llama-spm")


def ids(answer):
    return [token["id"] for token in answer["tokens"]]


def test_plain_output_when_piped(spm):
    result = chatapp("tokenize", "Hello, \x1b[/", "-t", spm)
    assert result.stdout == "·Hello , · ␛ [ /\n15043 29892 29871 30 29961 29914\n6 tokens, 10 characters, 10 bytes\n"


def test_colours_on_a_terminal(spm, monkeypatch):
    monkeypatch.setattr(pieces, "wants_colour", lambda: True)
    shown = pieces.coloured_pieces(pieces.chosen_tokenizer(str(spm), None), [15043, 29892])
    assert shown == "\x1b[38;5;16m\x1b[48;5;153m\x1b[22m·Hello\x1b[0m\x1b[38;5;16m\x1b[48;5;223m\x1b[22m,\x1b[0m"


def test_json_and_its_flags(spm):
    answer = chatapp_json("tokenize", "Hello</s>", "-t", spm, "--special", "--bos", "--eos")
    assert ids(answer) == [1, 15043, 2, 2]
    assert answer["tokens"][1] == {"id": 15043, "hex": b" Hello".hex(), "label": "·Hello"}


def test_piped_text_is_taken_exactly(spm):
    answer = chatapp_json("tokenize", "-t", spm, stdin="\ufeffa\r\n\n")
    assert bytes.fromhex("".join(token["hex"] for token in answer["tokens"])).decode() == " \ufeffa\r\n\n"


def test_the_default_is_the_models_tokenizer(smollm_folder):
    assert ids(chatapp_json("tokenize", "Hello, world", "-m", smollm_folder)) == [19556, 28, 905]


def test_two_tokenizers_are_compared(spm, smollm_folder):
    arguments = ["tokenize", "the tokenizer works", "-t", spm, "-t", smollm_folder, "-t", llama3.rank_file()]
    answer = chatapp_json(*arguments)
    assert [each["count"] for each in answer["tokenizers"]] == [4, 3, 3]
    assert answer["differences"] == [{"start": 3, "end": 13, "text": " tokenizer"}]
    assert chatapp(*arguments).stdout.splitlines()[-1].split() == ["3", "·token", "izer", "·tokenizer", "·tokenizer"]


def test_merges(smollm_folder):
    lines = [
        " ".join(line.split())
        for line in chatapp("tokenize", " the", "--merges", "-t", smollm_folder).stdout.split("\n")
    ]
    assert lines[:5] == ["pre-split ·the", "", "·the", "start · t h e", "rank 0 · + t ·t h e"]
    answer = chatapp_json("tokenize", " the", "--merges", "-t", smollm_folder)
    assert answer["words"][0]["merges"][0] == {"left": "20", "right": "74", "rank": 0}


def test_vocab(spm):
    assert chatapp("tokenize", " Frankf", "--vocab", "-t", spm).stdout.split()[1:] == [
        "·Frankfurt",
        "1",
        "of",
        "32,000",
        "pieces",
    ]
    assert chatapp_json("tokenize", "--vocab", "-t", spm)["count"] == 32_000


def test_save(tmp_path):
    saved = chatapp("tokenize", "-t", llama3.rank_file(), "--save", tmp_path, "--prefix", "my").stdout.splitlines()
    assert saved[0] == str(tmp_path / "my-tokenizer.model")
    assert ids(chatapp_json("tokenize", "Hello, world!", "-t", tmp_path)) == [9906, 11, 1917, 0]


def test_a_failed_line_does_not_stop_a_batch(spm):
    lines = [
        '{"text": "Hello"}',
        "oops",
        "",
        "{}",
        '{"text": "a", "tokenizer": "./missing"}',
        '{"text": "", "bos": true}',
    ]
    result = chatapp("tokenize", "-t", spm, "--batch", "-", stdin="\ufeff" + "\r\n".join(lines))
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert ["error" in answer for answer in answers] == [False, True, True, True, False]
    assert (ids(answers[0]), ids(answers[-1]), result.returncode) == ([15043], [1], 1)


def test_refusals(spm, tmp_path):
    (tmp_path / "notes.txt").write_text("Dear diary,")
    assert "is not a tokenizer" in refusal("tokenize", "a", "-t", tmp_path / "notes.txt")
    assert "only tiktoken" in refusal("tokenize", "-t", spm, "--save", tmp_path)
    assert "Choose one" in refusal("tokenize", "a", "-t", spm, "--merges", "--vocab", status=2)
    assert "not UTF-8" in refusal("tokenize", "-t", spm, stdin=b"caf\xe9")

import base64
import json
import subprocess
import sys

import pytest
import tiktoken.load
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chatapp.errors import ChatappError
from chatapp.tokens import is_encoding_name, open_tokenizer
from chatapp.tokens.presplit import GPT2
from tests.support import llama3
from tests.tokens.samples import FRAGMENTS

TEXT = "".join(FRAGMENTS)
BYTE_RANKS = {base64.b64encode(bytes([byte])).decode(): byte for byte in range(256)}
SAVED = {"pat_str": GPT2, "special_tokens": {"<|end|>": 300}, "mergeable_ranks": BYTE_RANKS}
reuses_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_importing_loads_no_back_end():
    heavy = "{'numpy', 'llama_cpp', 'tokenizers', 'tiktoken', 'regex', 'textual'}"
    code = f"import sys, chatapp.tokens; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_names_in_any_case(tiktoken_cache):
    assert is_encoding_name("CL100K_base") and not is_encoding_name("cl100k")
    assert open_tokenizer("CL100K_base").encode("hello world") == [15339, 1917]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is not a tokenizer"),
        (b"Dear diary,\n", "is not a tokenizer"),
        (b"<!DOCTYPE html>", "is not a tokenizer"),
        (b"\n\x0e\n\x05<unk>\x15\x00\x00\x00\x00\x18\x02", "is a SentencePiece model"),
        (b"IQ== 0\nIg== 1\n", "split pattern is unknown"),
        (b"IQ== 0\n\nIg==\n", "Line 3"),
        ("IQ== 0\n".encode("utf-16"), "not UTF-8"),
        (b'{"hidden_size": 576}', "not a tokenizer.json"),
        (b'{"model": ' + b"[" * 100_000, "not a tokenizer.json"),
        (b'{"encoding_name": "cl100k', "not valid JSON"),
        (b'{"encoding_name": "nope"}', "none of gpt2"),
        (b"GGUF\x03\0\0\0", "cannot load"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_tokenizer(tmp_path, content, cause):
    (tmp_path / "tokenizer.model").write_bytes(content)
    with pytest.raises(ChatappError, match=cause):
        open_tokenizer(tmp_path / "tokenizer.model")


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(ChatappError, match="No such file"):
        open_tokenizer(tmp_path / "missing.json")
    with pytest.raises(ChatappError, match="has no tokenizer"):
        open_tokenizer(tmp_path)


def test_a_name_with_no_network(monkeypatch):
    def offline(url):
        raise ConnectionError(url)

    monkeypatch.setattr(tiktoken.load, "read_file", offline)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    with pytest.raises(ChatappError, match=r"Cannot download the o200k_base .* rank file"):
        open_tokenizer("o200k_base")


def test_a_rank_file_as_windows_saves_it(opened, tmp_path):
    path = tmp_path / "ranks.txt"
    path.write_bytes(b"\xef\xbb\xbf\r\n" + llama3.cl100k_ranks().replace(b"\n", b" \r\n\r\n").rstrip())
    tokenizer, named = open_tokenizer(path), opened("cl100k_base")
    assert tokenizer.fingerprint == named.fingerprint
    assert tokenizer.encode(TEXT) == named.encode(TEXT)


def test_a_million_spaces_do_not_panic_tiktoken(opened, capfd):
    tokenizer, text = opened("llama3-ranks"), " " * 1_100_000 + "x"
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["cl100k_base", "llama3-ranks"])
def test_saved_with_a_prefix_and_loaded_again(opened, tmp_path, name):
    tokenizer = opened(name)
    paths = tokenizer.save(tmp_path / "new", "mine")
    assert [path.name for path in paths] == [
        "mine-tokenizer.model",
        "mine-tokenizer.json",
        "mine-tokenizer_config.json",
    ]
    assert (json.loads(paths[0].read_text()) == {"encoding_name": name}) == (name == "cl100k_base")
    for again in map(open_tokenizer, (paths[0], tmp_path / "new")):
        assert (again.fingerprint, again.eos_id, again.pad_id) == (
            tokenizer.fingerprint,
            tokenizer.eos_id,
            tokenizer.pad_id,
        )
        assert again.encode(TEXT, special=True) == tokenizer.encode(TEXT, special=True)


def test_saving_replaces_no_other_file(tmp_path):
    (tmp_path / "small.model").write_text(json.dumps(SAVED))
    (tmp_path / "tokenizer.json").write_text("mine")
    tokenizer = open_tokenizer(tmp_path / "small.model")
    with pytest.raises(ChatappError, match="already exists"):
        tokenizer.save(tmp_path)
    with pytest.raises(ChatappError, match="not a path"):
        tokenizer.save(tmp_path, "../x")
    assert (tmp_path / "tokenizer.json").read_text() == "mine"
    assert not (tmp_path / "tokenizer.model").exists()


def works_or_is_refused(path, content):
    path.write_bytes(content)
    try:
        tokenizer = open_tokenizer(path)
        ids = tokenizer.encode(TEXT)
    except ChatappError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert all(map(tokenizer.piece, ids))


@reuses_tmp_path
@given(st.lists(st.sampled_from([b"IQ== 0", b"YQ==", b" ", b"\n", b"\r", b"-1", b"9" * 30]) | st.binary(max_size=5)))
def test_fuzzed_rank_files(tmp_path, parts):
    works_or_is_refused(tmp_path / "ranks", b"IQ== 0\n" + b"".join(parts))


values = st.sampled_from([None, True, -1, 5, 256, 2**40, 1.5, "", "(", "a*", "x|", r"\b", ".", "\ud800", [], {}])
keys = st.sampled_from(["", "YQ==", "YWE=", "YQ", "é", "<|x|>", "\ud800"])


@settings(reuses_tmp_path, max_examples=400)
@given(field=st.sampled_from([*SAVED, "encoding_name"]), key=st.none() | keys, value=values)
def test_fuzzed_saved_ranks(tmp_path, field, key, value):
    changed = SAVED[field] | {key: value} if key is not None and isinstance(SAVED.get(field), dict) else value
    works_or_is_refused(tmp_path / "tokenizer.model", json.dumps(SAVED | {field: changed}).encode())

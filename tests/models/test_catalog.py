import json
import os
import subprocess
import sys

import pytest

from chatapp.errors import ChatappError
from chatapp.models.catalog import places
from chatapp.models.catalog.known import list_models, model_name, remove_model
from chatapp.models.locate import locate_model

pytestmark = pytest.mark.usefixtures("hub")
DIGEST = "ab" * 32


def put(path, data=b"GGUF"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def put_cached(root, file, commit="c1", blob="b1"):
    link = root / "hf/hub/models--org--Cached-GGUF/snapshots" / commit / file
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(put(root / "hf/hub/models--org--Cached-GGUF/blobs" / blob))
    return link


def put_ollama(root, manifest, digest=DIGEST):
    layers = [
        {"mediaType": "application/vnd.ollama.image.template", "digest": "sha256:" + "0" * 64},
        {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"},
    ]
    put(root / "ollama/manifests" / manifest, json.dumps({"layers": layers}).encode())
    return put(root / f"ollama/blobs/sha256-{digest}")


@pytest.fixture
def others(tmp_path):
    return {
        "cached-Q8_0": put_cached(tmp_path, "cached-Q8_0.gguf"),
        "llama3.2:latest": put_ollama(tmp_path, "registry.ollama.ai/library/llama3.2/latest"),
        "hf.co/a/b:Q4_0": put_ollama(tmp_path, "hf.co/a/b/Q4_0", "cd" * 32),
        "Studio-Q4_0": put(tmp_path / "home/.lmstudio/models/maker/Studio/Studio-Q4_0.GGUF"),
    }


def test_models_of_other_programs_are_listed_and_found_by_name(others, hub):
    assert {model.name: model.path for model in list_models()} == others
    assert {model.source for model in list_models()} == {"Hugging Face", "Ollama", "LM Studio"}
    for name, path in others.items():
        assert model_name(path) == name
        assert locate_model(name.swapcase()) == path
    assert locate_model("llama3.2") == others["llama3.2:latest"]
    assert locate_model("ORG/cached-gguf:q8_0") == others["cached-Q8_0"]
    assert locate_model("maker/Studio") == others["Studio-Q4_0"]
    assert not hub.requests


def test_they_are_never_deleted(others):
    for name in [*others, *map(str, others.values()), "org/Cached-GGUF"]:
        with pytest.raises(ChatappError, match="deletes only its own"):
            remove_model(name)
    assert all(path.exists() for path in others.values())


def test_a_file_elsewhere_is_never_deleted(tmp_path):
    path = put(tmp_path / "mine.gguf")
    with pytest.raises(ChatappError, match="No model is named"):
        remove_model(str(path))
    assert path.exists()


def test_a_split_model_is_one_entry_and_is_deleted_whole():
    parts = [put(places.pulled_folder() / f"a/b/big-Q8_0-0000{n}-of-00002.gguf") for n in (1, 2)]
    kept = put(places.pulled_folder() / "a/b/big-Q4_0.gguf")
    assert [(m.name, m.path, m.size) for m in list_models()] == [("big-Q4_0", kept, 4), ("big-Q8_0", parts[0], 8)]
    with pytest.raises(ChatappError, match="give the path of one"):
        remove_model("a/b")
    assert remove_model("a/b:q8_0") == parts
    assert list(kept.parent.iterdir()) == [kept]


def test_what_cannot_chat_is_left_out(tmp_path):
    put_cached(tmp_path, "mmproj-F16.gguf")
    put_cached(tmp_path, "half-00001-of-00002.gguf", blob="b2")
    put_cached(tmp_path, "dangling.gguf", blob="b3").resolve().unlink()
    put_ollama(tmp_path, "registry.ollama.ai/library/gone/latest").unlink()
    for number, junk in enumerate([b"\xff", b"[]", b"{}", b'{"layers": [1]}', b'{"layers": [{"digest": 1}]}']):
        put(tmp_path / f"ollama/manifests/a/b/c/{number}", junk)
    put(tmp_path / "home/.lmstudio/settings.json", b"{")
    assert list_models() == []


def test_the_main_revision_is_listed_once(tmp_path):
    main = put_cached(tmp_path, "m.gguf", "c1", "b1")
    put_cached(tmp_path, "m.gguf", "c2", "b2")
    put(main.parents[2] / "refs/main", b"c1")
    assert [model.path for model in list_models()] == [main]


def test_two_tags_of_one_blob_are_one_model(tmp_path):
    for tag in ("3b", "latest"):
        blob = put_ollama(tmp_path, f"registry.ollama.ai/library/llama/{tag}")
    assert [model.name for model in list_models()] == [model_name(blob)] == ["llama:3b"]
    assert locate_model("llama") == blob


def test_lm_studios_chosen_folder_is_read(tmp_path):
    path = put(tmp_path / "disk/a/b/m.gguf")
    put(tmp_path / "home/.lmstudio/settings.json", json.dumps({"downloadsFolder": str(tmp_path / "disk")}).encode())
    assert locate_model("m") == path


def test_two_files_with_one_name_are_not_guessed_between(tmp_path):
    paths = [put(tmp_path / f"home/.lmstudio/models/{maker}/m/model.gguf") for maker in "ab"]
    with pytest.raises(ChatappError) as caught:
        locate_model("model")
    assert all(str(path) in str(caught.value) for path in paths)


@pytest.mark.parametrize("variables", [{}, {"HF_HOME": "~/h"}, {"HF_HUB_CACHE": "$HOME/c", "HF_HOME": "/unused"}])
def test_the_cache_is_where_huggingface_hub_puts_it(monkeypatch, variables):
    monkeypatch.delenv("HF_HOME")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    code = "from huggingface_hub import constants; print(constants.HF_HUB_CACHE)"
    theirs = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    assert str(places.hugging_face_cache()) == os.path.normpath(theirs)

import socket

import pytest

from chatapp.models.catalog.names import STARTER
from chatapp.models.locate import locate_model, locate_tokenizer, remember_model
from tests.support.command import chatapp, chatapp_json, refusal
from tests.support.hub import hub  # noqa: F401

pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture
def repository(request):
    mock = request.getfixturevalue("hub")
    mock.add("a/b", {"m-Q4_0.gguf": b"GGUF"})
    mock.add(STARTER.repository, {"tokenizer.json": b"{}"})


def test_pull_list_and_rm(repository):
    pulled = chatapp("models", "pull", "hf.co/a/b")
    assert pulled.stdout == "m-Q4_0\n"
    assert [line.split(" (")[0] for line in pulled.stderr.splitlines()] == ["Downloading m-Q4_0 of a/b"]
    path = locate_model("m-Q4_0")
    entry = {"name": "m-Q4_0", "path": str(path), "size": 4, "source": "chatapp", "repository": "a/b"}
    assert chatapp_json("models", "list") == [chatapp_json("models", "pull", "a/b")] == [entry]
    assert chatapp("models").stdout.splitlines()[1].split() == ["m-Q4_0", "1", "kB", "chatapp", "a/b"]
    assert chatapp_json("models", "rm", "M-q4_0") == {"deleted": [str(path)]}
    assert chatapp_json("models", "list") == []


def test_deleting_the_last_model_goes_back_to_the_starter_quietly(repository):
    remember_model(locate_model("a/b"))
    assert "Deleted" in chatapp("models", "rm", "a/b").stderr
    sentences = set()
    locate_tokenizer(None, None, lambda what, *_: sentences.add(what.split(" (")[0]))
    assert sentences == {f"Downloading the tokenizer of {STARTER}"}


def test_an_empty_list_says_how_to_get_a_model():
    result = chatapp("models", "list")
    assert (result.returncode, result.stdout) == (0, "")
    assert "models pull" in result.stderr


def test_a_file_name_cannot_drive_the_terminal(tmp_path):
    folder = tmp_path / "home/.lmstudio/models/a/b"
    folder.mkdir(parents=True)
    (folder / "see [\x1b[2J\n.gguf").touch()
    assert chatapp("models", "list").stdout.splitlines()[1].startswith("see [␛[2J ")


def test_no_network_is_one_sentence(monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert refusal("models", "pull", STARTER).startswith("Cannot reach 127.0.0.1")


def test_wrong_names_are_one_sentence():
    assert "user/repo" in refusal("models", "pull", "llama3", status=2)
    assert "models list" in refusal("models", "rm", "llama3")


@pytest.mark.parametrize("command", ["list", "pull", "rm"])
def test_help_has_examples(command):
    assert f"  chatapp models {command}" in chatapp("models", command, "--help").stdout.partition("Examples:")[2]

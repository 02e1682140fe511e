import random
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub import HfApi, constants

from chatapp.errors import ChatappError
from chatapp.folders import data_folder
from chatapp.llamacpp.model import Model
from chatapp.models.catalog.known import list_models, remove_model
from chatapp.models.locate import locate_model
from tests.models.tiny import write_tiny

DATA = random.Random(0).randbytes(300_000)
PARTS = {f"Q8_0/m-Q8_0-0000{n}-of-00002.gguf": DATA[n:] for n in (1, 2)}


@pytest.fixture(autouse=True)
def repository(hub):
    hub.add("a/M", {"README.md": b"hi", "m-Q2_K.gguf": b"2", "mmproj-F16.gguf": b"p", **PARTS, "m-Q4_K_M.gguf": DATA})


def kept_bytes():
    return sum(path.stat().st_size for path in data_folder().rglob("*") if path.is_file())


def ranges(hub):
    return [headers["Range"] for path, headers in hub.requests if "/s/" in path]


def test_the_official_client_understands_the_mock(hub):
    api = HfApi(endpoint=hub.url)
    tree = api.list_repo_tree("a/M", revision=api.model_info("a/M", revision="main").sha, recursive=True)
    assert {entry.path for entry in tree} == {"Q8_0", *hub.repositories["a/M"]}


def test_a_sensible_quantization_arrives_privately_with_progress(hub, reports, capfd):
    path = locate_model("A/m", reports)
    assert path.read_bytes() == DATA
    assert hub.downloaded()[-1:] == list(set(hub.downloaded())) == ["m-Q4_K_M.gguf"]
    assert reports.sentences == [f"Downloading m-Q4_K_M of A/m (300 kB) from {hub.url.removeprefix('http://')}."]
    assert (reports[0][1], reports[-1][1:]) == (0, (len(DATA), len(DATA)))
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(path.parent.stat().st_mode)) == (0o600, 0o700)
    assert locate_model("a/M:q4_k_m") == path
    assert capfd.readouterr() == ("", "")


def test_a_split_model_resumes_and_is_unlisted_until_whole(hub):
    hub.allowance = 400_000
    with pytest.raises(ChatappError, match="it will resume"):
        locate_model("a/M:Q8_0")
    assert list_models() == []
    hub.allowance = None
    hub.requests.clear()
    first = locate_model("a/M:Q8_0")
    assert ranges(hub) == ["bytes=100001-"]
    assert {f"Q8_0/{path.name}": path.read_bytes() for path in first.parent.iterdir()} == PARTS
    assert first.name == "m-Q8_0-00001-of-00002.gguf"
    assert kept_bytes() == sum(map(len, PARTS.values()))


def test_a_connection_that_keeps_dropping_still_finishes(hub):
    hub.most_per_answer = 100_000
    assert locate_model("a/M").read_bytes() == DATA
    assert ranges(hub) == [None, "bytes=100000-", "bytes=200000-"]


@pytest.mark.parametrize("change", ["no ranges", "new revision"])
def test_bytes_that_cannot_be_resumed_are_not_kept(hub, change):
    hub.allowance = 1000
    with pytest.raises(ChatappError, match="broke off"):
        locate_model("a/M")
    hub.allowance, hub.honours_ranges = None, change != "no ranges"
    if change == "new revision":
        hub.add("a/M", {"m-Q4_K_M.gguf": DATA[::-1]})
    assert locate_model("a/M").read_bytes() == hub.repositories["a/M"]["m-Q4_K_M.gguf"]
    assert kept_bytes() == len(DATA)


def test_an_unfinished_download_can_be_deleted(hub):
    hub.allowance = 1000
    with pytest.raises(ChatappError, match="broke off"):
        locate_model("a/M")
    assert kept_bytes() == 1000
    remove_model("a/M")
    assert kept_bytes() == 0


def test_damaged_bytes_are_discarded(hub):
    hub.damages = True
    with pytest.raises(ChatappError, match="arrived damaged"):
        locate_model("a/M")
    assert kept_bytes() == 0


def test_two_pulls_at_once_download_once(hub):
    started, waiting = threading.Event(), threading.Event()

    def hold(*_):
        started.set()
        assert waiting.wait(30)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(locate_model, "a/M", hold)
        assert started.wait(30)
        assert locate_model("a/M", lambda *_: waiting.set()) == first.result()
    assert hub.downloaded() == ["m-Q4_K_M.gguf"]


def test_a_disk_that_is_too_small_is_reported_first(hub, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=5000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ChatappError, match=r"needs 300 kB.*5 kB free"):
        locate_model("a/M")
    assert not hub.downloaded()


def test_the_token_opens_a_gated_repository_and_goes_to_the_hub_alone(hub, monkeypatch):
    hub.gated["a/M"] = "hf_made_up"
    with pytest.raises(ChatappError, match="is gated"):
        locate_model("a/M")
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    assert locate_model("a/M").read_bytes() == DATA
    assert [headers["Authorization"] for path, headers in hub.requests if "/s/" in path] == [None]


def test_a_token_that_no_header_can_carry_is_not_repeated(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made\vup”")
    with pytest.raises(ChatappError, match="access token") as caught:
        locate_model("a/M")
    assert "hf_made" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("a/M:Q5_0", None, "has no Q5_0: choose from Q2_K, Q4_K_M, Q8_0"),
        ("a/typo", None, "has no repository a/typo"),
        ("a/empty", None, "holds no GGUF or safetensors"),
        ("a/M", (503, b""), "503 Service Unavailable.*later"),
        ("a/M", (429, b""), "429.*later"),
        ("a/M", (200, b"<html>Sign in</html>"), "not a list of files"),
        ("a/M", (200, b'{"sha": "1"}'), "not a list of files"),
        ("a/M", (200, b'{"sha": "\xff"}'), "not a list of files"),
    ],
)
def test_refusals_name_their_cause(hub, name, answer, cause):
    hub.add("a/empty", {"README.md": b"", "../../outside.gguf": b"GGUF"})
    hub.fixed_answer = answer
    with pytest.raises(ChatappError, match=cause):
        locate_model(name)
    assert kept_bytes() == 0


def test_a_fault_in_the_client_is_not_blamed_on_the_network(monkeypatch):
    monkeypatch.setattr("chatapp.models.hub.client._stays_in_folder", None)
    with pytest.raises(TypeError):
        locate_model("a/M")


def test_offline_mode_is_honoured(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ChatappError, match="HF_HUB_OFFLINE"):
        locate_model("a/M")
    assert not hub.requests


def test_an_interrupted_import_keeps_its_download_and_a_finished_one_does_not(hub, tmp_path):
    def interrupt(what, done, total):
        if what.startswith("Importing") and done:
            raise KeyboardInterrupt

    hub.add("a/tiny", write_tiny(tmp_path / "tiny", shards=2))
    with pytest.raises(KeyboardInterrupt):
        locate_model("a/tiny", interrupt)
    assert list_models() == []
    hub.requests.clear()
    path = locate_model("a/tiny")
    assert Model(path).vocabulary_size == 264
    assert not hub.downloaded()
    assert kept_bytes() == path.stat().st_size


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, tmp_path):
    hub.add("a/qwen", write_tiny(tmp_path / "tiny", {"architectures": ["Qwen3ForCausalLM"]}))
    with pytest.raises(ChatappError, match="Cannot import a/qwen, since its architecture is Qwen3ForCausalLM"):
        locate_model("a/qwen")
    assert "model.safetensors" not in hub.downloaded()
    assert kept_bytes() == 0

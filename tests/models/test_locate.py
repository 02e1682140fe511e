import subprocess
import sys

import pytest

from chatapp.errors import ChatappError
from chatapp.folders import data_folder
from chatapp.llamacpp.model import Model
from chatapp.models.catalog.known import list_models, remove_model
from chatapp.models.catalog.names import STARTER
from chatapp.models.locate import locate_model, locate_tokenizer, present_model, remember_model
from chatapp.tokens import open_tokenizer
from tests.models.tiny import write_tiny

pytestmark = pytest.mark.usefixtures("hub")


def test_a_model_must_be_a_gguf_but_any_file_may_be_a_tokenizer(tmp_path):
    path = tmp_path / "home" / "page.gguf"
    path.parent.mkdir()
    for data, cause in ((b"<html>", "is a web page"), (b"", "not a GGUF")):
        path.write_bytes(data)
        with pytest.raises(ChatappError, match=cause):
            locate_model("~/page.gguf")
    assert locate_tokenizer(None, str(path)) == locate_tokenizer(str(path), None) == path
    path.write_bytes(b"GGUF")
    assert locate_model("~/page.gguf") == path


@pytest.mark.parametrize(
    "name",
    ["x.gguf", "some/x.GGUF", "here/tiny", "./a/b", "/a/b", "~nobody/b", "a/b/c", "tiny", "", "x" * 5000, "a\0b"],
    ids=lambda name: repr(name[:12]),
)
def test_a_mistyped_path_is_never_a_request(tmp_path, monkeypatch, hub, name):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path)
    for locate in (locate_model, lambda name: locate_tokenizer(name, None)):
        with pytest.raises(ChatappError, match=r"does not exist|is named"):
            locate(name)
    assert not hub.requests


def test_a_folder_without_safetensors_says_what_to_give(tmp_path):
    with pytest.raises(ChatappError, match=r"holds no model\.safetensors"):
        locate_model(str(tmp_path))
    (tmp_path / "m.gguf").touch()
    with pytest.raises(ChatappError, match=r"such as .*m\.gguf"):
        locate_model(str(tmp_path))


def test_a_folder_is_imported_once_and_again_when_it_changes(tiny, reports):
    path = locate_model(str(tiny))
    assert locate_model(str(tiny), reports) == path
    assert not reports
    (path.parent / "killed.gguf.1.partial").touch()
    write_tiny(tiny, {"max_position_embeddings": 1024})
    assert Model(locate_model(str(tiny))).trained_context == 1024
    assert [(model.name, model.path) for model in list_models()] == [("Tiny modèle-Q8_0", path)]
    assert not list(path.parent.glob("*.partial"))


def test_the_first_run_says_what_it_fetches_and_the_second_needs_no_network(hub, tiny, reports, tmp_path):
    hub.add(STARTER.repository, tiny)
    path = locate_model(None, reports)
    assert Model(path).vocabulary_size == 264
    assert reports.sentences[0].startswith(f"Downloading {STARTER} (")
    assert reports.sentences[1:] == [f"Importing {STARTER} as SmolLM2-360M-Instruct-Q8_0.gguf."]
    assert not [path for path, _ in hub.requests if "/main" in path]
    assert list(tmp_path.rglob("*.safetensors")) == [tiny / "model.safetensors"]
    hub.requests.clear()
    assert locate_model(None) == locate_tokenizer(None, None) == locate_tokenizer(STARTER.repository, None) == path
    assert not hub.requests


def test_safetensors_in_the_hugging_face_cache_are_used_and_kept(hub, tmp_path):
    snapshot = write_tiny(tmp_path / "hf/hub/models--a--b/snapshots/c1")
    assert locate_tokenizer(None, "a/b") == snapshot
    assert locate_model("a/b").name == locate_model(str(snapshot)).name == "b-Q8_0.gguf"
    assert (snapshot / "model.safetensors").exists()
    assert not hub.requests


def test_the_last_model_is_the_default_while_it_exists(hub, tiny, tmp_path, monkeypatch, reports):
    hub.add(STARTER.repository, tiny)
    path = tmp_path / "é m.gguf"
    path.write_bytes(b"GGUF")
    monkeypatch.chdir(tmp_path)
    remember_model(locate_model(path.name))
    monkeypatch.chdir(tiny)
    assert locate_model(None) == path
    path.unlink()
    assert locate_model(None, reports).name == "SmolLM2-360M-Instruct-Q8_0.gguf"
    assert f"{path}, is gone" in reports.sentences[0]


def test_models_opened_by_path_stay_in_the_list_and_are_never_deleted(tiny, tmp_path):
    first, second, link = (tmp_path / name for name in ("first.gguf", "sec\nond.gguf", "link.gguf"))
    for path in (first, second):
        path.write_bytes(b"GGUF")
    link.symlink_to(first)
    imported = locate_model(str(tiny))
    for path in (link, first, imported, second, first):
        remember_model(path)
    listed = [(model.path, model.source) for model in list_models()]
    assert listed == [(imported, "chatapp"), (first, "opened by path"), (second, "opened by path")]
    assert locate_model("FIRST") == locate_model(None) == first
    for name in ("first", str(first)):
        with pytest.raises(ChatappError, match="was opened by path"):
            remove_model(name)
    second.unlink()
    assert [model.path for model in list_models()] == [imported, first]


def test_a_copy_opened_by_path_does_not_take_over_a_name(tiny, tmp_path):
    imported = locate_model(str(tiny))
    remember_model(imported.copy(tmp_path / imported.name))
    assert locate_model(imported.stem) == imported


def test_a_last_model_file_that_holds_one_path_is_kept(tmp_path):
    old, new = tmp_path / "old.gguf", tmp_path / "new.gguf"
    for path in (old, new):
        path.write_bytes(b"GGUF")
    data_folder().mkdir(parents=True)
    (data_folder() / "last-model").write_bytes(bytes(old))
    assert locate_model(None) == old
    remember_model(new)
    assert [model.name for model in list_models()] == ["new", "old"]


def test_asking_where_a_model_is_neither_downloads_nor_imports(hub, tiny):
    hub.add(STARTER.repository, tiny)
    expected = present_model(str(tiny))
    assert (present_model(None), list_models(), hub.requests) == (None, [], [])
    assert locate_model(str(tiny)) == expected
    assert locate_model(None) == present_model(None)


def test_remembering_never_fails(tmp_path):
    data_folder().parent.write_text("in the way")
    remember_model(tmp_path / "m.gguf")
    assert data_folder().parent.read_text() == "in the way"


@pytest.mark.parametrize("names", [("a/b", None), (None, "hf.co/a/b")])
def test_only_tokenizer_files_are_fetched_and_only_once(hub, tiny, names):
    (tiny / "chat_template.jinja").write_text("x")
    hub.add("a/b", tiny)
    folder = locate_tokenizer(*names)
    assert sorted(hub.downloaded()) == ["chat_template.jinja", "tokenizer.json", "tokenizer_config.json"]
    assert open_tokenizer(folder).encode("hi") == [256]
    hub.requests.clear()
    assert locate_tokenizer(*names) == folder
    assert not hub.requests


def test_a_gguf_repository_gives_its_weights_for_m_but_not_for_t(hub):
    hub.add("a/b", {"m.gguf": b"GGUF"})
    with pytest.raises(ChatappError, match=r"has no tokenizer\.json"):
        locate_tokenizer("a/b", None)
    assert not hub.downloaded()
    assert locate_tokenizer(None, "a/b").read_bytes() == b"GGUF"


def test_tiktoken_names_and_folders_need_no_work(tiny):
    assert locate_tokenizer("cl100k_base", "ignored") == "cl100k_base"
    assert locate_tokenizer(None, str(tiny)) == tiny
    assert list_models() == []


def test_finding_a_present_model_loads_nothing_heavy(hub, tiny):
    hub.add(STARTER.repository, tiny)
    locate_model(None)
    locate_model(str(tiny))
    code = """
import sys
from chatapp.models.locate import locate_model, locate_tokenizer
locate_model(None), locate_model(sys.argv[1]), locate_tokenizer(None, None)
print(sys.modules.keys() & {"huggingface_hub", "numpy", "gguf", "filelock", "llama_cpp"})
"""
    assert subprocess.check_output([sys.executable, "-c", code, tiny], text=True).strip() == "set()"

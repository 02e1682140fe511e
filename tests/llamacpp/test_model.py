import gguf
import numpy as np
import pytest

from chatapp.errors import ChatappError
from chatapp.llamacpp.model import Model
from tests.support.places import vocabulary_file
from tests.support.scripted import add_own_vocabulary, finish, scripted_model


def refusal(path):
    with pytest.raises(ChatappError) as caught:
        Model(path)
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)
    return str(caught.value)


def test_a_model_under_a_path_with_spaces_and_accents_loads(tmp_path):
    model = Model(scripted_model(tmp_path / "mon modèle.gguf", ["Hi"], context=300, template="é" * 5000))
    assert (model.trained_context, model.rewinds, model.generates_text) == (300, True, True)
    assert model.metadata["tokenizer.chat_template"] == "é" * 5000


def test_a_missing_file_and_a_folder(tmp_path):
    assert "No such file" in refusal(tmp_path / "missing.gguf")
    assert "Cannot read" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<!DOCTYPE html><html>", "is a web page"),
        (b"\xef\xbb\xbf\r\n<html>", "is a web page"),
        (b"", "not a GGUF file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not a GGUF file"),
        (b"GGUF", "cannot load"),
        (b"GGUF" + b"\xff" * 100, "cannot load"),
    ],
)
def test_a_file_that_is_no_model(tmp_path, data, cause):
    (tmp_path / "tiny.gguf").write_bytes(data)
    assert cause in refusal(tmp_path / "tiny.gguf")


def test_a_download_that_was_cut_short(tmp_path):
    path = scripted_model(tmp_path / "cut.gguf", ["Hi"])
    path.write_bytes(path.read_bytes()[:-5000])
    assert "incomplete" in refusal(path)


@pytest.mark.parametrize("name", ["llama-bpe", "llama-spm", "qwen2"])
def test_a_vocabulary_is_no_model(name):
    assert "vocabulary but no weights" in refusal(vocabulary_file(name))


def test_an_unknown_architecture(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "new.gguf", "tomorrow")
    add_own_vocabulary(writer)
    writer.add_tensor("token_embd.weight", np.zeros((4, 32), np.float32))
    finish(writer)
    assert "unknown model architecture: 'tomorrow'" in refusal(tmp_path / "new.gguf")


def test_a_split_model_loads_from_its_first_part_alone(tmp_path):
    whole = gguf.GGUFReader(scripted_model(tmp_path / "whole.gguf", ["Hi"]))
    writer = gguf.GGUFWriter(tmp_path / "split.gguf", "llama", split_max_tensors=8)
    for key, field in whole.fields.items():
        if key.startswith(("llama.", "tokenizer.")):
            writer.add_key_value(key, field.contents(), *field.types)
    for tensor in whole.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    finish(writer)
    first, second = sorted(tmp_path.glob("split-*"))
    assert Model(first).generates_text
    assert f"choose its first part, {first.name}" in refusal(second)
    second.unlink()
    assert second.name in refusal(first)


def test_an_assertion_about_the_weights_is_an_error_too(tmp_path):
    path = scripted_model(tmp_path / "flat.gguf", ["Hi"])
    gguf.GGUFReader(path, "r+").fields["llama.block_count"].parts[-1][0] = 0
    assert "n_layer_all > 0" in refusal(path)

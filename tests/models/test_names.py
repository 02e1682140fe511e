import pytest

from chatapp.errors import ChatappError
from chatapp.models.catalog.names import HubName, choose, parse_hub_name, whole_models


@pytest.mark.parametrize(
    ("name", "parsed"),
    [
        ("a/b-1.5", HubName("a/b-1.5")),
        ("hf.co/a/b:q8_0", HubName("a/b", "q8_0")),
        ("https://HuggingFace.co/a/b/", HubName("a/b")),
        ("a/b:latest", HubName("a/b")),
        *((name, None) for name in ("b", "a/b/c", "./b", "../b", "/a/b", "~/b", "a/b:", "a/b?x", "a--b/c", "C:/b")),
    ],
)
def test_hub_names(name, parsed):
    assert parse_hub_name(name) == parsed


@pytest.mark.parametrize(
    ("files", "wanted", "chosen"),
    [
        ("m-Q8_0 m-Q4_K_S m-Q4_K_M m-f16 m-Q2_K", None, "m-Q4_K_M"),
        ("m-UD-Q4_K_M m-Q4_K_M", None, "m-Q4_K_M"),
        ("m.q8_0 m.fp16 m.q2_k", None, "m.q8_0"),
        ("m-BF16 m-MXFP4", None, "m-MXFP4"),
        ("model", None, "model"),
        ("mmproj-m-Q4_K_M m-F16", None, "m-F16"),
        ("m-F16 m-BF16 mmproj-F16", "f16", "m-F16"),
        ("m-Q6_K_L m-Q6_K", "Q6_K", "m-Q6_K"),
        ("m-Q4_0_4_8 m-Q4_0", "q4_0", "m-Q4_0"),
        ("m-UD-Q4_K_XL m-Q4_K_M", "Q4_K_XL", "m-UD-Q4_K_XL"),
        ("m-bf16-Q8_0 m-bf16-Q4_0", "Q8_0", "m-bf16-Q8_0"),
        ("a-Q8_0 b-Q8_0", "B-q8_0.gguf", "b-Q8_0"),
        ("Q8_0/m-00001-of-00002 Q8_0/m-00002-of-00002", "Q8_0", "Q8_0/m-00001-of-00002"),
        ("m-q4_0 m-q4_0-00001-of-00002 m-q4_0-00002-of-00002", "Q4_0", "m-q4_0"),
        ("m-Q4_K_M-00001-of-00002 m-Q8_0", None, "m-Q8_0"),
        ("m-IQ4_XS m-Q4_K_M", "Q4_K", None),
    ],
)
def test_choice_of_quantization(files, wanted, chosen):
    models = whole_models([f"{file}.gguf" for file in files.split()])
    assert choose(HubName("a/b", wanted), models) == (chosen and f"{chosen}.gguf")


def test_two_different_models_are_not_guessed_between():
    with pytest.raises(ChatappError, match=r"as in a/b:base-Q8_0\.gguf"):
        choose(HubName("a/b"), ["base-Q8_0.gguf", "chat-Q8_0.gguf"])

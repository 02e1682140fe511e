import pytest

from tests.engine.driving import local
from tests.engine.random_models import ARCHITECTURES, random_model
from tests.support.places import vocabulary_file
from tests.support.scripted import scripted_model
from tests.support.server import llama_server  # noqa: F401


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    """The path of a scripted model; the same one for the same arguments."""
    paths = {}

    def build(script, **options):
        key = repr((script, options))
        if key not in paths:
            paths[key] = scripted_model(tmp_path_factory.mktemp("scripted") / "scripted.gguf", script, **options)
        return paths[key]

    return build


@pytest.fixture(scope="session")
def random_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    return {name: random_model(folder / f"{name}.gguf", name) for name in ARCHITECTURES}


@pytest.fixture(scope="session")
def llama3_model(scripted):
    return scripted(["Hello", " 🦊", "!"], vocabulary=vocabulary_file("llama-bpe"))


@pytest.fixture(scope="session")
def llama3(llama3_model):
    return local(llama3_model, context=512)


@pytest.fixture(scope="session")
def sentencepiece(scripted):
    template = "{% for m in messages %}{{ m.content + eos_token }}{% endfor %}"
    vocabulary = vocabulary_file("llama-spm")
    return local(scripted([" garden", " party"], vocabulary=vocabulary, template=template), context=512)


@pytest.fixture(scope="session")
def real(smollm):
    return local(smollm, context=1024)

from functools import cache

import pytest

from chatapp.tokens import open_tokenizer
from tests.support import llama3
from tests.support.places import vocabulary_file

GGUFS = ["llama-bpe", "qwen2", "llama-spm"]


@pytest.fixture(scope="session")
def tiktoken_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(llama3.fill_tiktoken_cache(tmp_path_factory.mktemp("tiktoken"))))
        yield


@pytest.fixture(scope="session")
def opened(request, tiktoken_cache, tmp_path_factory):
    """Gives a real vocabulary by a short name, and opens each once."""

    @cache
    def source(name):
        if name in GGUFS:
            return vocabulary_file(name)
        if name.startswith("saved-"):
            return tokenizer(name.removeprefix("saved-")).save(tmp_path_factory.mktemp(name))[1]
        fixtures = {"smollm-json": "smollm_folder", "smollm-gguf": "smollm"}
        if name in fixtures:
            return request.getfixturevalue(fixtures[name])
        return llama3.rank_file() if name == "llama3-ranks" else name

    @cache
    def tokenizer(name):
        return open_tokenizer(source(name))

    return tokenizer


@pytest.fixture(scope="session", params=[*GGUFS, "smollm-json", "llama3-ranks", "cl100k_base"])
def tokenizer(request, opened):
    return opened(request.param)

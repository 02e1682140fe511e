import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.places import TEST_MODEL_REPOSITORY, TEST_MODEL_REVISION

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")

# Downloads stay in the real Hugging Face cache, so that each is fetched once.
os.environ.setdefault("HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "huggingface"))


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Each test has its own config, data and cache folders."""
    for kind in ("config", "data", "cache"):
        monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", str(tmp_path / f"xdg-{kind}"))


@pytest.fixture(scope="session")
def smollm_folder():
    """SmolLM2-135M-Instruct's safetensors, config and tokenizer.json."""
    from huggingface_hub import snapshot_download

    files = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    return Path(snapshot_download(TEST_MODEL_REPOSITORY, revision=TEST_MODEL_REVISION, allow_patterns=files))


@pytest.fixture(scope="session")
def smollm(smollm_folder, tmp_path_factory):
    """The real test model as a Q8_0 GGUF, under a path with a space and an accent."""
    from chatapp.models.convert.importer import import_safetensors

    path = tmp_path_factory.mktemp("mes modèles") / "SmolLM2-135M-Instruct-Q8_0.gguf"
    import_safetensors(smollm_folder, path)
    return path

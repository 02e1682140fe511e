"""Where the tests and the benchmarks find the checkout, the test model, and real vocabularies and templates."""

from pathlib import Path

from tests.support.source_package import models_folder

ROOT = Path(__file__).resolve().parents[2]
TEST_MODEL_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEST_MODEL_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"


def vocabulary_file(name):
    """A GGUF with a vocabulary and no weights: "llama-bpe" gives ggml-vocab-llama-bpe.gguf."""
    return (models_folder() / f"ggml-vocab-{name}.gguf").resolve(strict=True)


def vocabulary_files():
    """Every such GGUF, by the name that `vocabulary_file` takes."""
    return {path.stem.removeprefix("ggml-vocab-"): path for path in sorted(models_folder().glob("ggml-vocab-*.gguf"))}


def template_file(name):
    """A real chat template: "Qwen-Qwen3-0.6B" gives Qwen-Qwen3-0.6B.jinja."""
    return (models_folder() / "templates" / f"{name}.jinja").resolve(strict=True)

from functools import cache

import pytest

from chatapp.tokens import open_tokenizer
from tests.support.places import template_file, vocabulary_file

TEMPLATES = {
    "Qwen2.5": "Qwen-Qwen2.5-7B-Instruct",
    "Qwen3": "Qwen-Qwen3-0.6B",
    "gemma": "google-gemma-2-2b-it",
    "3.1": "meta-llama-Llama-3.1-8B-Instruct",
    "3.2": "meta-llama-Llama-3.2-3B-Instruct",
    "Nemo": "mistralai-Mistral-Nemo-Instruct-2407",
}


@pytest.fixture(scope="session")
def vocabulary():
    return cache(lambda name: open_tokenizer(vocabulary_file(name)))


@pytest.fixture(scope="session")
def template():
    """The source of a real template, by a short name."""
    return lambda name: template_file(TEMPLATES[name]).read_text(encoding="utf-8")

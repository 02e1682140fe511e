from functools import cache

import pytest

from chatapp.tokens import open_tokenizer


@pytest.fixture(scope="session")
def vocabulary(shared):
    return cache(lambda name: open_tokenizer(shared / "data" / "vocab" / f"{name}.gguf"))


@pytest.fixture(scope="session")
def template(shared):
    """The source of the one real template whose name holds `part`."""

    def read(part):
        (path,) = (shared / "data" / "templates").glob(f"*{part}*")
        return path.read_text(encoding="utf-8")

    return read

import io

import pytest

from chatapp.errors import ChatappError
from chatapp.inputs import read_stream


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("text", ["Hi", "Hello, world.\r\n" * 50, "Привет, мир", "مرحبا بالعالم\n"], ids=len)
def test_text_that_is_full_of_nuls_is_refused(text, encoding):
    with pytest.raises(ChatappError, match=r"Standard input is not UTF-8 text .*NUL.*UTF-16"):
        read_stream(io.BytesIO(text.encode(encoding)), "Standard input")


@pytest.mark.parametrize("text", ["", "\0", "a\0b", "one\0two\0three\0", "A log line\0\0\nand the next"])
def test_a_stray_nul_is_kept(text):
    assert read_stream(io.BytesIO(text.encode()), "Standard input") == text

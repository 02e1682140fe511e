import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.errors import ChatappError
from chatapp.models.convert.safetensors import read_table
from tests.models.tiny import safetensors_bytes, with_table

WEIGHTS = {"a": np.array([[1, -2.5, 0], [4, 0.125, 6]], "<f4"), "b": np.array([7], "<f4")}
GOOD = safetensors_bytes(WEIGHTS)
ENTRY = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "model.safetensors"

    def read(data):
        path.write_bytes(data)
        return {name: [v for chunk in tensor.chunks(4) for v in chunk] for name, tensor in read_table(path).items()}

    return read


def is_read_or_refused(read, data):
    try:
        return sum(map(len, read(data).values())) * 2 < len(data)
    except ChatappError as error:
        return "model.safetensors" in str(error) and "\n" not in str(error)


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
def test_values_come_back(read, dtype):
    assert read(safetensors_bytes(WEIGHTS, dtype)) == {"a": [1, -2.5, 0, 4, 0.125, 6], "b": [7]}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a safetensors file"),
        (b"<!DOCTYPE html><html>", "not a safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\xff" * 8 + b"{}", "not a safetensors file"),
        (GOOD[:20], "cut short"),
        (GOOD[:-1], "cut short"),
        (GOOD + b"\0", "goes on after"),
        (with_table({"a": ENTRY, "b": ENTRY}, bytes(16)), "overlap"),
        (with_table({"a": ENTRY | {"dtype": "F8_E4M3"}}, bytes(8)), "F8_E4M3"),
        (with_table({"a": ENTRY | {"shape": [-1, -2]}}, bytes(8)), "no sense"),
        (with_table({"a": ENTRY | {"shape": [2**60], "data_offsets": [0, 2**62]}}), "cut short"),
        ((10**5 + 5).to_bytes(8, "little") + b'{"a":' + b"[" * 10**5, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(read, data, cause):
    with pytest.raises(ChatappError, match=cause):
        read(data)


@given(st.integers(0, len(GOOD) - 1))
def test_no_truncation_is_accepted(read, length):
    with pytest.raises(ChatappError):
        read(GOOD[:length])


@given(st.integers(0, len(GOOD)), st.integers(0, 4), st.binary(max_size=4))
def test_fuzzed_bytes(read, at, removed, inserted):
    assert is_read_or_refused(read, GOOD[:at] + inserted + GOOD[at + removed :])


NUMBERS = st.lists(st.integers(-1, 8) | st.integers(), max_size=3)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)
ENTRIES = st.fixed_dictionaries(
    {"dtype": st.sampled_from(["F32", "BF16"]) | JSON, "shape": NUMBERS | JSON, "data_offsets": NUMBERS | JSON}
)


@given(st.dictionaries(st.text(max_size=3), st.just(ENTRY) | ENTRIES | JSON, max_size=2) | JSON, st.integers(0, 8))
def test_fuzzed_tables(read, table, size):
    assert is_read_or_refused(read, with_table(table, bytes(size)))

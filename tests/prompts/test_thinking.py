from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.prompts import Thinking, split_thinking


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think>hm</think> Use List<T> here.", Thinking("hm", "Use List<T> here.", False)),
        ("\n<think>\n\n</think>\n\nYes </think>", Thinking("", "Yes </think>", False)),
        ("<think>\nhm </thi", Thinking("hm </thi", "", True)),
        (" Write <think>hm</think>", Thinking(None, " Write <think>hm</think>", False)),
        ("<thi", Thinking(None, "<thi", False)),
    ],
)
def test_split_thinking(text, expected):
    assert split_thinking(text) == expected


@given(st.lists(st.sampled_from(["<think>", "</think>", "<thi", "</thi", "<", " ", "\n", "x"])).map("".join))
def test_the_thought_and_the_answer_only_grow(text):
    frames = [split_thinking(text[:end], final=False) for end in range(len(text) + 1)] + [split_thinking(text)]
    for earlier, later in pairwise(frames):
        assert later.answer.startswith(earlier.answer)
        assert (later.thought or "").startswith(earlier.thought or "")
    assert text.endswith(frames[-1].answer)

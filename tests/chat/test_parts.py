import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.chat.alignment import reply_ends, token_ends
from chatapp.chat.openai import from_openai, reworded, to_openai
from chatapp.chat.parts import OtherKey, Text, Thinking, ToolCall, ToolResult
from chatapp.chat.reply import Healing, Reply, Token
from chatapp.chat.tree import Message
from chatapp.prompts import split_thinking

CALL = {"id": "1", "type": "function", "function": {"name": "map", "arguments": '{"of": "Île"}'}}


@given(st.lists(st.sampled_from(["<think>", "</think>", "think", "\n", " ", "a", "<"])).map("".join))
def test_the_parts_of_a_reply_spell_it_exactly(text):
    message = Message.of("assistant", text)
    assert (message.content, message.answer) == (text, split_thinking(text).answer)


def test_only_a_reply_has_thinking():
    text = "<think>\nHm.\n</think>\n\nYes."
    assert Message.of("assistant", text).parts == (Thinking("Hm.", "<think>\n", "\n</think>\n\n"), Text("Yes."))
    assert Message.of("user", text).parts == (Text(text),)


@pytest.mark.parametrize(
    ("message", "parts"),
    [
        ({"role": "user", "content": "Hi", "name": "Ann"}, (Text("Hi"), OtherKey("name", "Ann"))),
        ({"role": "assistant", "content": "Hi", "reasoning_content": "Hm"}, (Thinking("Hm"), Text("Hi"))),
        ({"role": "assistant", "content": "", "tool_calls": [CALL]}, (ToolCall("map", '{"of": "Île"}', "1"),)),
        ({"role": "tool", "content": "Paris", "tool_call_id": "1"}, (ToolResult("Paris", "1"),)),
        ({"role": "assistant", "content": "", "tool_calls": None}, (OtherKey("tool_calls", None),)),
        (
            {"role": "assistant", "content": "", "tool_calls": [{"name": "f"}]},
            (OtherKey("tool_calls", [{"name": "f"}]),),
        ),
    ],
)
def test_an_openai_message_becomes_parts_and_comes_back_whole(message, parts):
    assert from_openai(message).parts == parts
    assert to_openai(from_openai(message)) == message
    assert to_openai(reworded(from_openai(message), "new")) == message | {"content": "new"}


def tokens(*pieces):
    return [Token(0, piece) for piece in pieces]


@pytest.mark.parametrize(
    ("text", "pieces", "ends"),
    [
        ("a🦊!", [b"a\xf0\x9f", b"\xa6", b"\x8a", b"!", b"<|im_end|>"], [1, 1, 2, 3, 3]),
        ("Hello world", [b" Hello", b" world"], [5, 11]),
        ("It is b", [b"It", b" is", b" big"], [2, 5, 7]),
        ("\ufffda", [b"\xff", b"a"], [1, 2]),
    ],
)
def test_where_tokens_end(text, pieces, ends):
    assert token_ends(text, tokens(*pieces)) == ends


def test_generated_tokens_follow_a_typed_text_that_was_normalized():
    reply = Reply(start="IN Fra", typed=tokens(b"in"), tokens=tokens(b" France", b"."))
    reply.healing = Healing("weighted", remainder=b" Fra")
    assert reply_ends("IN France.", reply)[1:] == [9, 10]

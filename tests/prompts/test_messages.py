import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp import limits
from chatapp.errors import ChatappError
from chatapp.prompts import apply_chat_template, check_messages, check_tools, tools_beside
from tests.prompts.samples import BytesVocabulary, assistant, system, user

CALL = {"id": "1", "function": {"name": "height", "arguments": "{}"}}


def test_messages_are_normalized_and_other_keys_kept():
    given_messages = [
        {"Role": "Developer", "Content": "Be brief."},
        {"role": "USER", "content": [{"type": "text", "text": "A"}, {"type": "text", "text": "B"}], "Mine": 1},
        {"role": "assistant", "tool_calls": [CALL]},
        assistant(None),
    ]
    expected = [system("Be brief."), user("A\nB") | {"Mine": 1}, assistant("", tool_calls=[CALL]), assistant("")]
    assert check_messages({"model": "x", "messages": given_messages}, "chat.json") == expected


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("Hi", "chat.json must be a list"),
        (user("Hi"), 'an object with that list as "messages"'),
        ([user("Hi"), "Hi"], "chat.json, message 2 must be an object, not 'Hi'"),
        ([{"content": "Hi"}], 'message 1: "role" must be system, user, assistant or tool, and it is missing'),
        ([{"role": "usr", "content": "Hi"}], "not 'usr'"),
        ([{"role": "user", "text": "Hi"}], '"content" must be a string, null or a list of text parts, and it is'),
        ([user(3)], "not 3"),
        ([user("A") | {"Content": "B"}], 'has "content" twice'),
        ([user([{"type": "image_url"}])], 'message 1, part 1: "type" must be "text"'),
        ([assistant("", tool_calls={})], '"tool_calls" must be a list'),
        ([assistant("", tool_calls=[{"function": {}}])], 'tool call 1: "name" must be'),
    ],
)
def test_malformed_messages_name_the_item_and_key(value, message):
    with pytest.raises(ChatappError, match=re.escape(message)):
        check_messages(value, "chat.json")


def test_a_message_past_the_limit_is_refused():
    with pytest.raises(ChatappError, match="message 1: The message has 4,000,001 characters"):
        check_messages([user("a" * (limits.MESSAGE_CHARACTERS + 1))], "chat.json")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"type": "function"}, "tools.json must be a list"),
        ([{"function": "height"}], 'tool 1: "function" must be an object'),
        ([{"type": "function"}], 'tool 1: "name" must be'),
        ([{"name": "height", "parameters": []}], '"parameters" must be an object, not a list'),
    ],
)
def test_malformed_tools_name_the_item_and_key(value, message):
    with pytest.raises(ChatappError, match=re.escape(message)):
        check_tools(value, "tools.json")


def test_a_tools_own_parameter_names_keep_their_spelling():
    tools = [{"type": "function", "function": {"name": "f", "parameters": {"properties": {"Name": {}}}}}]
    assert check_tools({"tools": tools}, "tools.json") == tools


keys = st.sampled_from(["role", "content", "tool_calls", "function", "name", "type", "text", "arguments", "messages"])
values = st.recursive(
    st.sampled_from([None, 1, True, "", "user", "text"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=10,
)


@given(st.lists(st.dictionaries(keys, values).map(lambda extra: user("Hi") | extra), max_size=2))
def test_any_json_is_refused_or_comes_out_stable(value):
    for check in (check_messages, check_tools):
        checked = []
        with suppress(ChatappError):
            checked = check(value, "it")
        assert check(checked, "it") == checked


@pytest.mark.parametrize("given", ["A\nB", [{"type": "text", "text": "A", "cache_control": {}}, {"text": "B"}]])
def test_a_top_level_system_becomes_the_first_message(given):
    expected = [system("A\nB"), user("Hi")]
    assert check_messages({"System": given, "messages": [user("Hi")]}, "body") == expected
    assert check_messages({"system": given, "messages": expected}, "body") == expected
    with pytest.raises(ChatappError, match='top-level "system" and a different system message'):
        check_messages({"system": given, "messages": [system("C"), user("Hi")]}, "body")


def test_a_top_level_system_must_be_text_or_empty():
    assert check_messages({"system": None, "messages": [system("C")]}, "body") == [system("C")]
    with pytest.raises(ChatappError, match='body, "system"'):
        check_messages({"system": 5, "messages": []}, "body")


def test_top_level_tools_are_read_in_each_shape():
    function = {"name": "height", "description": "In metres", "parameters": {"type": "object"}}
    openai = [{"type": "function", "function": function}]
    anthropic = [{"name": "height", "description": "In metres", "input_schema": {"type": "object"}}]
    assert tools_beside({"TOOLS": openai}, "body") == tools_beside({"tools": anthropic}, "body") == openai
    assert tools_beside({"functions": [function]}, "body") == [function]
    assert tools_beside([user("Hi")], "body") == tools_beside({"tools": None}, "body") == []
    with pytest.raises(ChatappError, match='body, "tools", tool 1: "name"'):
        tools_beside({"tools": [{"input_schema": {}}]}, "body")


def test_a_request_body_reaches_the_template_whole():
    template = "{{ tools[0].name }}|{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}"
    body = {"system": "Be brief.", "tools": [{"name": "height"}], "messages": [user("Hi")]}
    assert apply_chat_template(BytesVocabulary(), body, template=template).text == "height|system:Be brief.;user:Hi;"
    with pytest.raises(ChatappError, match="differ from the tools argument"):
        apply_chat_template(BytesVocabulary(), body, [{"name": "width"}], template=template)

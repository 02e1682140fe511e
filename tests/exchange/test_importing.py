import io
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chatapp import limits
from chatapp.chat.openai import other_keys
from chatapp.chat.reply import Token
from chatapp.errors import ChatappError
from chatapp.exchange import json_stream
from chatapp.exchange.importing import read_chats
from chatapp.store.chats import Store
from tests.store.samples import contents, every_field, new_in_version_2, talk, text_of, tokens

HELLO = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]


@pytest.fixture
def read(tmp_path):
    def read(value):
        path = tmp_path / "chat.json"
        path.write_bytes((value if isinstance(value, str) else json.dumps(value)).encode())
        return read_chats(path)

    return read


def exported():
    chat = every_field()
    chat.messages[0].reply.tokens = tokens(b" France", b":")
    return json.loads(text_of(chat, "json"))


def changed(path, value):
    whole = holder = exported()
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    return whole


@pytest.mark.parametrize("sample", [every_field, new_in_version_2])
@pytest.mark.parametrize("order", [list, reversed])
def test_our_json_loses_nothing_whatever_the_order_of_its_keys(read, store, sample, order):
    value = json.loads(text_of(sample(), "json"))
    store.add(read(dict(order(value.items()))))
    assert contents(store.load(sample().id)) == contents(sample())


def test_an_export_of_version_1_opens_whole_and_version_2_keeps_its_keys():
    old = Path(__file__).with_name("version-1.json")
    assert [contents(chat) for chat in read_chats(old)] == [contents(every_field())]
    before, now = json.loads(old.read_bytes()), json.loads(text_of(every_field(), "json"))
    for message in (*before["messages"], *now["messages"]):
        message |= {"extra": None, "parts": None}
    assert now == before | {"version": 2, "edits": {}}


def test_export_import_export_is_identical_even_where_logprobs_are_rounded(read, store):
    chat = every_field()
    chat.messages[3].reply.tokens = [Token(1, b"cut", -0.1234567890123), Token(2, b" of", float("-inf"))]
    first = text_of(chat, "json")
    store.add(read(first))
    assert text_of(store.load(chat.id), "json") == first


def test_an_import_never_overwrites(read, store):
    store.add(read(exported()))
    store.rename("0123", "Mine")
    store.add(read([exported(), exported()]))
    assert len({each.id for each in store.recent()}) == 3
    assert store.summary("0123456789ab").title == "Mine"


def test_chats_are_added_all_or_none(store):
    broken = talk("text")
    broken.created = None
    with pytest.raises(sqlite3.IntegrityError):
        store.add([talk("sound"), broken])
    assert store.recent() == store.search("sound") == []


@pytest.mark.parametrize("value", [HELLO, {"model": "/etc/passwd", "id": "..", "messages": HELLO}, [HELLO]])
def test_openai_messages(read, value):
    (chat,) = read(value)
    assert [{"role": each.role, "content": each.content} for each in chat.branch()] == HELLO
    assert (chat.title, chat.model) == ("Hello", "") and re.fullmatch("[0-9a-f]{12}", chat.id)


def test_openai_system_text_tool_calls_and_titles(read):
    calls = [{"id": "1", "type": "function", "function": {"name": "map", "arguments": "{}"}}]
    messages = [{"role": "system", "content": "Be brief."}, *HELLO, {"role": "assistant", "tool_calls": calls}]
    first, second = read([{"messages": messages}, {"title": "Named", "messages": HELLO}])
    assert (first.settings, first.title, second.title) == ({"system": "Be brief."}, "Hello", "Named")
    assert [other_keys(each) for each in first.branch()] == [{}, {}, {"tool_calls": calls}]


def test_a_bom_crlf_blank_lines_and_capital_keys_change_nothing(read):
    source = text_of(every_field(), "json").replace("\n", "\r\n\r\n")
    for key in ("format", "messages", "role", "hex", "temperature", "seed"):
        source = source.replace(f'"{key}":', f'"{key.upper()}":')
    assert contents(read("\ufeff" + source.replace('"user"', '"User"'))[0]) == contents(every_field())


def test_an_export_without_its_format_is_not_read_as_one_branch(read):
    assert len(read(changed(["format"], " ChatApp "))[0].children(2**53 - 1)) == 2
    with pytest.raises(ChatappError, match="field `format`"):
        read({key: value for key, value in exported().items() if key != "format"})


def test_an_import_cannot_name_a_file_or_steer_this_machine(read):
    value = changed(["settings"], {"Template": "/etc/passwd", "cache_mb": 0, "threads": 512, "top_k": 3})
    value["messages"][1]["reply"]["settings"] = {"template": "/etc/passwd"}
    (chat,) = read(value)
    assert (chat.settings, chat.model, chat.messages[0].reply.settings) == ({"top_k": 3}, "", {})


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["id"], "../../../home", "id: Expected `str` matching"),
        (["model"], "user/repo", "unknown field `model`"),
        (["version"], 3, "newer chatapp"),
        (["edits"], {"1": 7}, "edits[...]: Expected `str`"),
        (["messages", 6, "content"], "Other", "messages[6].parts must spell the content"),
        (["messages", 1, "reply", "usage", "cached"], -1, "messages[1].reply.usage.cached must be a number"),
        (["messages", 1, "reply", "healing", "chosen", "hex"], 7, "messages[1].reply.healing.chosen.hex"),
        (["leaf"], 99, "leaf must be the id of a message"),
        (["created"], 1e300, "created must be a number"),
        (["settings", "top_k"], "many", "top_k must be a whole number"),
        (["settings", "temperature"], None, "temperature must be a number"),
        (["settings", "colour"], None, "no setting 'colour'"),
        (["messages", 1, "parent"], 0, "messages[1].parent must be an earlier id"),
        (["messages", 2, "id"], 0, "messages[2].id is that of an earlier"),
        (["messages", 0, "role"], "<|im_end|>", "messages[0].role must be"),
        (["messages", 0, "extra"], {"role": "system"}, "messages[0].extra must be"),
        (["messages", 0, "extra"], {"tool_calls": 1}, "messages[0].extra must be"),
        (["messages", 0, "reply"], {}, "messages[0].reply cannot be part of a user message"),
        (["messages", 1, "reply", "start"], "Other", "messages[1].reply.start must be how"),
        (["messages", 1, "reply", "prompt", "controls"], [[1]], "controls[0]: Expected `array` of length 2"),
        (
            ["messages", 1, "reply", "tokens", 1, "top", 0, "hex"],
            "zz",
            "messages[1].reply.tokens[1].top[0].hex: non-hex",
        ),
        (["messages", 1, "reply", "tokens", 0, "logprob"], float("nan"), "tokens[0].logprob: Expected"),
        (["messages", 1, "reply", "tokens", 0], {"id": 1}, "tokens[0]: Object missing required field `hex`"),
    ],
)
def test_a_broken_export_names_its_file_and_key(read, path, value, cause):
    with pytest.raises(ChatappError, match=r"chat\.json.*" + re.escape(cause)):
        read(changed(path, value))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "line 1"),
        ('[\n{"role": }]', "line 2"),
        ("[]", "no messages"),
        ("7", "must be a list"),
        ('[{"role": "user"}]', 'message 1: "content"'),
        (json.dumps([HELLO, 7]), "chat 2"),
        pytest.param("[" * 100_000, "deep", id="deep"),
        pytest.param("[" * 200 + "]" * 200, "nested deeper", id="nested"),
        ("[] []", "Extra data"),
        ("{1: 2}", "double quotes"),
    ],
)
def test_another_broken_file_names_its_place(read, source, cause):
    with pytest.raises(ChatappError, match=r"chat\.json.*" + re.escape(cause)):
        read(source)


def test_a_message_past_the_limit_is_refused_unless_we_exported_it(read):
    long = "a," * (limits.IMPORT_VALUE_ITEMS + 1)
    assert read(text_of(talk(long), "json"))[0].branch()[0].content == long
    with pytest.raises(ChatappError, match="limit"):
        read([{"role": "user", "content": long[: limits.MESSAGE_CHARACTERS + 1]}])


@pytest.mark.parametrize("limit", ["IMPORT_MESSAGES", "IMPORT_VALUE_CHARACTERS", "IMPORT_VALUE_ITEMS"])
def test_a_file_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(ChatappError, match=r"chat\.json.*limit"):
        read([[HELLO[0] | {"more": [[]] * 200_000}, *HELLO * 1000]])


def test_the_limit_on_a_value_does_not_bound_a_reply(read, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_VALUE_CHARACTERS", 10_000)
    chat = every_field()
    chat.messages[3].reply.tokens = tokens(b"cut") * 5000
    assert contents(read(text_of(chat, "json"))[0]) == contents(chat)


leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)), st.integers(1, 9))
def test_a_stream_reads_what_json_reads_wherever_its_chunks_end(value, chunk):
    def walk(stream):
        if stream.peek() == "{":
            return {key: walk(stream) for key in stream.entries()}
        return [stream.value() for _ in stream.entries()] if stream.peek() == "[" else stream.value()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK", chunk)
        assert walk(json_stream.JsonStream(io.StringIO(json.dumps(value, indent=1)), "")) == value


def paths(value, path=()):
    steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [path, *(inner for step in steps for inner in paths(value[step], (*path, step)))]


odd = st.sampled_from([None, True, 0, -1, 2**53, 2**64, 10**400, "", "\ud800\0", "..", "ff", "user", "raw"])
keys = st.sampled_from(["id", "role", "content", "messages", "format", "title", "hex", "top", "var", "\ud800"])
anything = st.recursive(
    odd | st.floats(), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=6
)


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.builds(changed, st.sampled_from(paths(exported())[1:]), odd | anything) | anything)
def test_any_json_is_refused_in_a_sentence_or_can_be_stored_and_exported_again(read, value):
    try:
        chats = read(json.dumps(value))
    except ChatappError as error:
        assert "chat.json" in str(error) and "\n" not in str(error)
        return
    with closing(Store()) as store:
        store.add(chats)
        loaded = store.load(chats[0].id)
    assert text_of(loaded, "md").encode() and text_of(loaded, "html").encode()
    assert text_of(read(text_of(loaded, "json"))[0], "json") == text_of(chats[0], "json")

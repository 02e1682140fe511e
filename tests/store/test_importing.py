import json
import re
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chatapp import limits
from chatapp.chat.reply import Token
from chatapp.errors import ChatappError
from chatapp.exchange.export import export_chat
from chatapp.exchange.importing import read_chats
from chatapp.store.chats import Store, StoreError
from tests.store.samples import contents, every_field, talk, tokens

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
    return json.loads(export_chat(chat, "json"))


def changed(path, value):
    whole = holder = exported()
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    return whole


def test_our_json_loses_nothing(read, store):
    store.add(read(export_chat(every_field(), "json")))
    assert contents(store.load("0123")) == contents(every_field())


def test_export_import_export_is_identical_even_where_logprobs_are_rounded(read, store):
    chat = every_field()
    chat.messages[3].reply.tokens = [Token(1, b"cut", -0.1234567890123), Token(2, b" of", float("-inf"))]
    first = export_chat(chat, "json")
    store.add(read(first))
    assert export_chat(store.load(chat.id), "json") == first


def test_an_import_never_overwrites(read, store):
    store.add(read(exported()))
    store.rename("0123", "Mine")
    store.add(read([exported(), exported()]))
    assert len({each.id for each in store.recent()}) == 3
    assert store.summary("0123456789ab").title == "Mine"


def test_chats_are_added_all_or_none(store):
    broken = talk("text")
    broken.created = None
    with pytest.raises(StoreError):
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
    assert [each.extra for each in first.branch()] == [{}, {}, {"tool_calls": calls}]


def test_a_bom_crlf_blank_lines_and_capital_keys_change_nothing(read):
    source = export_chat(every_field(), "json").replace("\n", "\r\n\r\n")
    for key in ("format", "messages", "role", "hex", "temperature", "seed"):
        source = source.replace(f'"{key}":', f'"{key.upper()}":')
    assert contents(read("\ufeff" + source.replace('"user"', '"User"'))[0]) == contents(every_field())


def test_an_export_without_its_format_is_not_read_as_one_branch(read):
    assert len(read(changed(["format"], " ChatApp "))[0].children(2**53 - 1)) == 2
    with pytest.raises(ChatappError, match="lacks the key 'format'"):
        read({key: value for key, value in exported().items() if key != "format"})


def test_an_import_cannot_name_a_file_or_steer_this_machine(read):
    value = changed(["settings"], {"Template": "/etc/passwd", "cache_mb": 0, "threads": 512, "top_k": 3})
    value["messages"][1]["reply"]["settings"] = {"template": "/etc/passwd"}
    (chat,) = read(value)
    assert (chat.settings, chat.model, chat.messages[0].reply.settings) == ({"top_k": 3}, "", {})


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["id"], "../../../home", "id must be 12 hexadecimal"),
        (["model"], "user/repo", "unknown key 'model'"),
        (["version"], 2, "newer chatapp"),
        (["leaf"], 99, "leaf must be the id of a message"),
        (["created"], 1e300, "created must be a number"),
        (["settings", "top_k"], "many", "top_k must be a whole number"),
        (["settings", "temperature"], None, "temperature must be a number"),
        (["settings", "colour"], None, "no setting 'colour'"),
        (["messages", 1, "parent"], 0, "messages[1].parent must be the id of an earlier"),
        (["messages", 2, "id"], 0, "messages[2].id is that of an earlier"),
        (["messages", 0, "role"], "<|im_end|>", "messages[0].role must be"),
        (["messages", 0, "extra"], {"role": "system"}, "messages[0].extra cannot hold"),
        (["messages", 0, "extra"], {"tool_calls": 1}, "messages[0].extra must be"),
        (["messages", 0, "reply"], {}, "messages[0].reply cannot be part of a user message"),
        (["messages", 1, "reply", "start"], "Other", "messages[1].reply.start must be how"),
        (["messages", 1, "reply", "prompt", "controls"], [[1]], "controls[0] must be a start and an end"),
        (["messages", 1, "reply", "tokens", 1, "top", 0, "hex"], "zz", "messages[1].reply.tokens[1].top[0].hex must"),
        (["messages", 1, "reply", "tokens", 0, "logprob"], float("nan"), "tokens[0].logprob must be a number"),
        (["messages", 1, "reply", "tokens", 0], {"id": 1}, "tokens[0] lacks the key 'hex'"),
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
        pytest.param("[" * 100_000, "nested deeper", id="deep"),
        pytest.param(json.dumps([[{}] * (limits.IMPORT_MESSAGES + 1)]), "100,000 messages", id="many"),
    ],
)
def test_another_broken_file_names_its_place(read, source, cause):
    with pytest.raises(ChatappError, match=r"chat\.json.*" + re.escape(cause)):
        read(source)


def test_a_message_past_the_limit_is_refused(read):
    long = "a" * (limits.MESSAGE_CHARACTERS + 1)
    for value in ([{"role": "user", "content": long}], changed(["messages", 0, "content"], long)):
        with pytest.raises(ChatappError, match="limit"):
            read(value)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory limit")
@pytest.mark.parametrize("cause", ["256 MB", "JSON values"])
def test_a_file_past_a_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path, cause):
    path = tmp_path / "big.json"
    with path.open("wb") as file:
        if cause == "256 MB":
            file.truncate(4000 * limits.MB)
        else:
            file.write(b"[" + b"[]," * (limits.IMPORT_VALUES // 2) + b"[]]")
    capped = ["sh", "-c", 'ulimit -v 600000 && ulimit -t 10 && exec "$@"', "sh"]
    command = [*capped, sys.executable, "-m", "chatapp", "chats", "import", path]
    result = subprocess.run(command, capture_output=True, text=True)
    path.unlink()
    assert result.returncode == 1 and cause in result.stderr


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
    assert export_chat(loaded, "md").encode() and export_chat(loaded, "html").encode()
    assert export_chat(read(export_chat(loaded, "json"))[0], "json") == export_chat(chats[0], "json")

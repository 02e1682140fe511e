import json

from tests.support.command import chatapp
from tests.support.sessions import REPLY, write_config


def answers(*arguments, lines):
    text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
    result = chatapp(*arguments, "--threads", 1, "--batch", "-", stdin=text)
    assert result.stderr == ""
    return result.returncode, [json.loads(line) for line in result.stdout.splitlines()]


def test_each_line_has_its_own_options_and_the_model_loads_once(model, other_model, tmp_path):
    write_config("[presets.short]\nmax_tokens = 1")
    template = tmp_path / "t.jinja"
    template.write_text("{{ messages | length }}{{ tools | length if tools }}{{ pad }}")
    messages = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    status, found = answers(
        *("ask", "-m", model, "--template", template),
        lines=[
            {"text": "Hi", "format": "chatml", "Max-Tokens": 2},
            {"text": "Hi", "format": "chatml", "stop": "big", "seed": None},
            {"text": "Hi", "messages": messages, "tools": [{"name": "f"}], "var": {"pad": "xyz"}},
            {"text": "Hi", "preset": "short", "save": True},
            {"text": "Hi", "model": str(other_model)},
            {"text": "Hi\ud800", "prefill": "\ud800"},
        ],
    )
    assert status == 0
    assert [each["text"] for each in found] == ["France is", "France is ", REPLY, "France", "Spain too", "�" + REPLY]
    assert [each["finish"] for each in found[:3]] == ["length", "stop", "end"]
    assert [bool(each["chat"]) for each in found] == [False, False, False, True, False, False]
    assert found[1]["usage"]["cached"] == found[1]["usage"]["prompt"] - 1 > 40
    assert [each["usage"]["prompt"] for each in found[2:4]] == [len("31xyz"), len("1")]


def test_a_failed_line_does_not_stop_the_rest(model):
    faults = {
        "{": "double quotes: column 2",
        "[]": "JSON object",
        "{}": "no message",
        '{"text": 1}': "must be a string",
        '{"text": "a", "Text": "b"}': "twice",
        '{"text": "a", "heat": 1}': "not an option",
        '{"text": "a", "top_p": 2}': "top_p must be",
        '{"text": "a", "save": "perhaps"}': "perhaps",
        '{"text": "a", "model": "a\\u0000"}': "No file can be named",
        '{"text": "a", "messages": "\\ud800"}': "No file can be named",
        '{"text": "a", "messages": [1]}': "must be an object",
        '{"text": "a", "model": "absent.gguf"}': "does not exist",
        json.dumps({"text": "a" * 9000}): "the limit is",
        "[" * 9000 + "]" * 9000: "100 levels",
    }
    status, found = answers("ask", "-m", model, lines=[*faults, {"text": "Hi"}])
    assert (status, found.pop()["text"]) == (1, REPLY)
    for number, (cause, answer) in enumerate(zip(faults.values(), found, strict=True), 1):
        assert answer["error"].startswith(f"Line {number}: ") and cause in answer["error"]


def test_a_batch_as_people_save_it(model):
    lines = ['\ufeff{"text": "a\u2028Fra"}\r', "\r", " ", '{"TEXT": "<|eot_id|>", "special": true, "bos": true}\r']
    status, found = answers("complete", "-m", model, lines=lines)
    assert (status, [each["text"] for each in found]) == (0, ["a\u2028" + REPLY, "<|eot_id|>" + REPLY])
    assert found[1]["usage"]["prompt"] == 2

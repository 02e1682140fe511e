import json
import os

import pytest

from chatapp import limits
from chatapp.errors import ChatappError
from chatapp.prompts import read_template

SOURCE = '{"turns": {{ messages | tojson }}}'
NAMED = [{"name": "tool_use", "template": "{{ tools }}"}, {"name": "default", "template": SOURCE}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("chat.jinja", SOURCE),
        ("tokenizer_config.json", json.dumps({"chat_template": SOURCE, "padding": "x" * limits.SETTINGS_FILE_BYTES})),
        ("tokenizer_config.json", json.dumps({"chat_template": NAMED})),
        ("config.txt", "\ufeff" + json.dumps({"chat_template": SOURCE})),
    ],
    ids=["jinja", "large config", "named list", "other suffix"],
)
def test_the_jinja_source_is_found(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_template(tmp_path / name) == SOURCE


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.json", '{"a": {"b": "{{"}}', "JSON with no default"),
        ("config.json", json.dumps({"chat_template": NAMED[:1]}), "JSON with no default"),
        ("messages", "[]", "JSON with no default"),
        ("cut.json", '{"chat_template": "{{ messages }}', "not valid JSON"),
        ("notes.txt", "chatml", "no Jinja"),
        ("empty.jinja", "", "no Jinja"),
        pytest.param("long.jinja", "{{" + " " * limits.SETTINGS_FILE_BYTES, "limit of 1 MB", id="long"),
    ],
)
def test_anything_else_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ChatappError, match=cause):
        read_template(tmp_path / name)


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ChatappError, match="not a regular file"):
        read_template(tmp_path / "pipe")

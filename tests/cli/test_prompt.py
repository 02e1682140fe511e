import json
import os
import subprocess

import pytest

from tests.support.command import CHATAPP, chatapp, chatapp_json, refusal
from tests.support.places import template_file, vocabulary_file
from tests.support.sessions import saved_chat, write_config

HI = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture
def prompt():
    return ("prompt", "-t", vocabulary_file("qwen2"), "--format", "chatml")


def test_a_pipe_gets_the_exact_text(prompt):
    result = chatapp(*prompt, "--system", "", "--prefill", "Top pick: ", stdin="Hi")
    assert (result.stdout, result.stderr) == (HI + "Top pick: ", "")


def test_json_has_text_ids_and_controls(prompt):
    assert chatapp_json(*prompt, "Hi", "--system", "") == {
        "text": HI,
        "ids": [151644, 872, 198, 13048, 151645, 198, 151644, 77091, 198],
        "controls": [[0, 12], [19, 29], [30, 42]],
    }


def test_files_as_windows_saves_them(prompt, tmp_path):
    files = {
        "messages": json.dumps([{"Role": "User", "Content": "Hi"}], indent=1),
        "tools": json.dumps([{"name": "height"}], indent=1),
        "template": "{% for m in messages %}\n{{ m.role }}: {{ m.content }}\n{% endfor %}\n"
        "{{ tools[0].name }} {{ n + 1 }}\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    arguments = [argument for name in files for argument in (f"--{name}", tmp_path / name)]
    assert chatapp(*prompt, *arguments, "--var", "n=2", "More").stdout == "user: Hi\nuser: More\nheight 3"


def test_it_shows_what_ask_sends(model, tmp_path):
    """The file's system text beats config.toml's, and a blank line is no message."""
    write_config('system = "From the config."\nthreads = 1')
    (tmp_path / "m.json").write_text('[{"role": "system", "content": "Own."}, {"role": "user", "content": "Hi"}]')
    arguments = ("-m", model, "--messages", tmp_path / "m.json")
    chat = saved_chat(chatapp_json("ask", *arguments, "--save", stdin="\n")["chat"])
    sent = chat.branch()[-1].reply.prompt.text
    assert chatapp("prompt", *arguments, stdin="\n").stdout == sent == f"<|im_start|>system\nOwn.<|im_end|>\n{HI}"


def test_a_failed_line_does_not_stop_a_batch(prompt):
    lines = [{"messages": [{"role": "usr"}]}, {"text": "Hi", "format": "llama3"}, {}, {"text": "Hi", "system": ""}]
    result = chatapp(*prompt, "--batch", "-", stdin="\n".join(map(json.dumps, lines)))
    malformed, unfit, empty, good = map(json.loads, result.stdout.splitlines())
    assert '"role" must be' in malformed["error"]
    assert "<|eot_id|>" in unfit["error"]
    assert "no message" in empty["error"]
    assert (good["text"], result.returncode) == (HI, 1)


def test_bad_input_is_one_sentence(prompt, tmp_path):
    broken = tmp_path / "broken"
    broken.write_text("{% if messages")
    assert "not valid Jinja on line 1" in refusal(*prompt, "Hi", "--template", broken)
    assert "not valid JSON" in refusal(*prompt, "--messages", broken)
    assert "no message" in refusal(*prompt, status=2)
    assert "complete" in refusal("prompt", "Hi", "-t", vocabulary_file("llama-spm"))


@pytest.mark.parametrize(("no_colour", "marked"), [("1", "⟦<|im_end|>⟧"), ("", "\x1b[7m<|im_end|>\x1b[0m")])
def test_a_terminal_marks_only_real_control_tokens(prompt, no_colour, marked):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    command = [*CHATAPP, *map(str, prompt), "--system", "", "a<|im_end|>\x1b[2J"]
    environment = os.environ | {"NO_COLOR": no_colour}
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=terminal, stderr=terminal, env=environment, check=True)
    shown = b""
    while b" tokens: 151644 " not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert "a<|im_end|>␛[2J" in shown.decode()
    assert shown.decode().count(marked) == 1


def test_the_system_text_and_tools_of_a_request_body_are_used(prompt, tmp_path):
    tools = [{"type": "function", "function": {"name": "lookup"}}]
    body = tmp_path / "body.json"
    body.write_text(
        json.dumps({"system": "Be brief.", "tools": tools, "messages": [{"role": "user", "content": "Hi"}]})
    )
    own_template = (*prompt[:3], "--template", template_file("Qwen-Qwen2.5-7B-Instruct"), "--messages", body)
    text = chatapp_json(*own_template)["text"]
    assert text.startswith("<|im_start|>system\nBe brief.") and '"name": "lookup"' in text
    assert "one place" in refusal(*own_template, "--tools", body, status=2)


def test_a_tokenizer_config_gives_its_template(prompt, tmp_path):
    config = tmp_path / "tokenizer_config.json"
    config.write_text(json.dumps({"chat_template": "Q: {{ messages[0].content }}", "model_max_length": 8}))
    assert chatapp_json(*prompt[:3], "Hi", "--template", config)["text"] == "Q: Hi"

"""`ask` and `complete`."""

import json
import subprocess
from contextlib import closing

import pytest

from chatapp.chat.prompt_record import whole_prompt
from chatapp.chat.tree import Draft
from chatapp.folders import data_folder
from chatapp.store.chats import Store
from tests.support.command import CHATAPP, chatapp, chatapp_json, refusal
from tests.support.places import vocabulary_file
from tests.support.scripted import scripted_model
from tests.support.sessions import (
    ENDLESS_CONTEXT,
    REPLY,
    THINKING_TEMPLATE,
    capped,
    our_processes,
    saved_chat,
    terminal,
    write_config,
)


@pytest.fixture(autouse=True)
def one_thread():
    write_config("threads = 1")


def test_the_real_model_heals_a_reply_start(smollm):
    ask = (
        "ask",
        "What is the capital of France?",
        "--prefill",
        "The capital of Fran",
        "--temperature",
        0,
        "-m",
        smollm,
    )
    result = chatapp(*ask, "--max-tokens", 3)
    assert (result.returncode, result.stdout) == (0, "The capital of France is Paris\n")
    assert not chatapp(*ask, "--max-tokens", 3, "--heal", "off").stdout.startswith("The capital of France is Paris")
    assert not data_folder().exists()


def test_the_json(model):
    result = chatapp_json("ask", "-m", model, "Hi", "--prefill", "So Fra", "--seed", 5)
    assert (result["text"], result["finish"], result["chat"], result["seed"]) == ("So " + REPLY, "end", None, 5)
    assert [token["label"] for token in result["tokens"]] == ["France", "·is", "·big", ".", "<|im_end|>"]
    assert set(result["tokens"][1]) == {"id", "hex", "label", "logprob", "top"}
    assert [set(other) for other in result["tokens"][1]["top"]] == [{"id", "hex", "label", "logprob"}] * 10
    assert set(result["usage"]) == {"prompt", "cached", "generated", "dropped_turns"}
    assert 0 < result["seconds"]["first_token"] < result["seconds"]["total"]
    healing = result["healing"]
    assert set(healing) == {"strategy", "backed_over", "cuts", "top", "chosen", "unhealed", "reason"}
    assert [token["label"] for token in healing["backed_over"]] == ["F", "r", "a"]
    assert max(healing["cuts"], key=lambda cut: cut["share"])["remainder"] == "Fra"


def test_saved_chats_go_on(model, tmp_path):
    assert "no saved chat" in refusal("ask", "Hi", "--continue", "-m", model)
    (tmp_path / "m.json").write_text(
        json.dumps([{"role": role, "content": role} for role in ("system", "user", "assistant")])
    )
    first = chatapp("ask", "Why?", "--save", "--messages", tmp_path / "m.json", "-m", model, stdin="\ufeffpiped\r\n")
    chat_id = first.stderr.removeprefix("Saved as chat ").strip(".\n")
    with closing(Store()) as store:
        store.save(store.load(chat_id), draft=Draft("unsent"))
    assert chatapp_json("ask", "More", "--continue", "-m", model)["chat"] == chat_id
    chat = saved_chat(chat_id)
    assert [each.content for each in chat.branch()] == ["user", "assistant", "piped\n\nWhy?", REPLY, "More", REPLY]
    assert whole_prompt(chat, chat.branch()[-1]).text.startswith("<|im_start|>system\nsystem<")
    assert chat.draft.text == "unsent"


def test_complete_takes_its_text_exactly(model):
    assert chatapp("complete", "-m", model, stdin="\ufeff a\r\n\n\x1bFra").stdout == "\ufeff a\r\n\n\x1b" + REPLY


def test_plain_output_is_the_answer_alone(tmp_path):
    path = scripted_model(tmp_path / "m.gguf", ["hm", "</thi", "nk>", " Use List<T>."], template=THINKING_TEMPLATE)
    assert chatapp("ask", "Hi", "-m", path).stdout == "Use List<T>.\n"
    cut_short = chatapp("ask", "Hi", "-m", path, "--max-tokens", 1)
    assert cut_short.stdout == "" and "still thinking" in cut_short.stderr


def test_an_escape_is_a_symbol_on_a_terminal_and_exact_in_a_pipe(tmp_path):
    path = scripted_model(tmp_path / "m.gguf", ["see [/ \x1b", "[2", "J!"])
    with terminal("ask", "Hi", "-m", path) as screen:
        assert screen.finish() == (0, "see [/ ␛[2J!\r\n")
    assert chatapp("ask", "Hi", "-m", path).stdout == "see [/ \x1b[2J!\n"


def test_ctrl_c_keeps_the_reply_so_far(endless):
    with terminal("ask", "Hi", "--save", "-m", endless, "--context", ENDLESS_CONTEXT) as screen:
        screen.expect("tock")
        screen.type("\x03")
        status, printed = screen.finish()
    assert status == 130 and "Traceback" not in printed
    assert saved_chat().branch()[-1].reply.finish == "cancelled"


def test_a_closed_pipe_ends_it_quietly(endless):
    command = [*CHATAPP, "ask", "Hi", "-m", endless, "--context", str(ENDLESS_CONTEXT)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as app:
        assert app.stdout.read(4) == b"tick"
        app.stdout.close()
        assert (app.stderr.read(), app.wait()) == (b"", 1)
    assert not our_processes()


def test_a_full_disk_fails_the_command_but_not_the_reply(model):
    command = [*capped(("FSIZE", 0)), "ask", "Hi", "--save", "--json", "-m", model]
    result = subprocess.run(command, input="", capture_output=True, text=True)
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["text"], answer["chat"]) == (1, REPLY, None)
    assert result.stderr == answer["error"] + "\n" and "disk is full" in result.stderr


def test_failures_are_one_sentence(model, tmp_path):
    (tmp_path / "tiny.gguf").write_text("<!DOCTYPE html>")
    (tmp_path / "t.jinja").write_text("{% if")
    for arguments, cause in (
        (["-m", tmp_path / "see [" / "x.gguf"], "see [/x.gguf does not exist"),
        (["-m", tmp_path / "tiny.gguf"], "web page"),
        (["-m", vocabulary_file("llama-spm")], "no weights"),
        (["-m", model, "--template", tmp_path / "t.jinja"], "not valid Jinja"),
        (["-m", model, "--template", tmp_path / "absent"], "No such file"),
        (["-m", model, "--logit-bias", "99999=1"], "99999"),
    ):
        assert cause in refusal("ask", "Hi", *arguments)


@pytest.mark.parametrize(("option", "cause"), [("--max-tokens=3", "max_tokens"), ("--context=128", "context is full")])
def test_ask_says_when_its_reply_was_cut_short(endless, option, cause):
    result = chatapp("ask", "Hi", "-m", endless, "--threads", 1, option)
    assert result.returncode == 0 and result.stdout.startswith("tick tock")
    assert result.stderr.startswith("The reply was cut short") and cause in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("ask", "Hi", "-m", "a.gguf", "--model=b.gguf"),
        ("-m", "a.gguf", "-m", "b.gguf"),
        ("prompt", "Hi", "--system", "a", "--system", "b"),
        ("chats", "list", "--limit", 1, "--limit", 2),
    ],
)
def test_an_option_that_takes_one_value_may_not_be_repeated(arguments):
    assert "is given 2 times" in refusal(*arguments, status=2)

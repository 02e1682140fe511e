import subprocess
import sys

import pytest

from chatapp.engine.pipeline.planning import chat_prompt, plan_reply
from tests.engine.driving import local, request, turns

MARKER = "<|reserved_special_token_0|>"
THINKING = "{{ messages[0].content + '<|im_end|><think>\n' }}"


@pytest.mark.parametrize("template", [None, THINKING])
@pytest.mark.parametrize("start", ["", "The gard", "<think>\nHm", "a\udcff"])
def test_the_prompt_that_is_shown_is_the_one_that_a_reply_is_given(scripted, template, start):
    tokenizer = local(scripted(["Hello"])).tokenizer
    asked = request(turns("Hi", "Hello", "More", system="Be brief"), start=start, template=template)
    shown, plan = chat_prompt(tokenizer, asked), plan_reply(tokenizer, asked, 512)
    assert (shown.text, list(shown.ids)) == (plan.prompt.text + plan.start, plan.ids)
    assert shown.controls == plan.prompt.controls


def test_an_opener_that_moves_into_the_reply_start_is_still_marked(llama3, monkeypatch):
    for module in ("chatapp.prompts.start", "chatapp.engine.pipeline.planning"):
        monkeypatch.setattr(f"{module}.OPENER", MARKER)
    asked = request(start=f"{MARKER}Hm", template="{{ messages[0].content }}" + MARKER)
    prompt = chat_prompt(llama3.tokenizer, asked)
    assert [prompt.text[start:end] for start, end in prompt.controls] == ["<|begin_of_text|>", MARKER]


def test_no_turn_is_left_out_of_the_prompt_that_is_shown(llama3):
    assert chat_prompt(llama3.tokenizer, request(turns("First " * 10_000, "Yes", "Last"))).text.count("First") == 10_000


@pytest.mark.parametrize("module", ["pipeline.planning", "worker.process", "worker.main"])
def test_front_ends_and_the_workers_start_do_not_wait_for_heavy_imports(module):
    code = (
        f"import sys, chatapp.engine.{module}; print(sys.modules.keys() & {{'numpy', 'httpx', 'llama_cpp.llama_cpp'}})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

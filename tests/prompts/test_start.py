import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.prompts import begin_reply, choose_format
from tests.prompts.samples import CHATML, BytesVocabulary, controls_in, user

THINKS = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n{{ '<think>\n' }}"
HEADER = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
WITH_CONTROL_TAGS = BytesVocabulary(*CHATML, "<think>", "</think>")


@pytest.fixture(params=["text tags", "control tags"])
def thinker(request, vocabulary):
    tokenizer = vocabulary("qwen2") if request.param == "text tags" else WITH_CONTROL_TAGS
    return tokenizer, choose_format(tokenizer, template=THINKS).render([user("Hi")])


def test_a_trailing_space_survives_a_template_that_trims(vocabulary, template):
    tokenizer = vocabulary("llama-bpe")
    prompt = choose_format(tokenizer, template=template("3.1")).render([user("Hi")])
    start = begin_reply(tokenizer, prompt, "Top pick: ")
    assert (start.prompt, start.text, tokenizer.join(start.ids)) == (prompt, "Top pick: ", b"Top pick: ")


def test_no_start_leaves_a_final_control_token_alone():
    prompt = choose_format(WITH_CONTROL_TAGS, template="{{ messages[0].content }}</s>").render([user("Hi")])
    start = begin_reply(WITH_CONTROL_TAGS, prompt, "")
    assert (start.prompt, start.text, start.ids) == (prompt, "", ())


@pytest.mark.parametrize(("ending", "expected"), [("</s>", b" Top"), ("[/INST]", b"Top")])
def test_sentencepiece_adds_its_space_only_after_a_control_token(vocabulary, ending, expected):
    tokenizer = vocabulary("llama-spm")
    prompt = choose_format(tokenizer, template="{{ messages[0].content }}" + ending).render([user("Hi")])
    assert tokenizer.join(begin_reply(tokenizer, prompt, "Top").ids) == expected


def test_an_empty_start_takes_over_the_open_thinking(thinker):
    tokenizer, prompt = thinker
    start = begin_reply(tokenizer, prompt, "")
    assert (start.prompt.text, start.text) == (HEADER, "<think>\n")
    assert start.prompt.ids + start.ids == prompt.ids
    assert begin_reply(tokenizer, prompt, start.text) == start


def test_a_start_that_thinks_replaces_the_prompts_opener(thinker):
    tokenizer, prompt = thinker
    start = begin_reply(tokenizer, prompt, "<think>Well")
    assert (start.prompt.text, start.text) == (HEADER, "<think>Well")
    assert [*start.prompt.ids, *start.ids] == tokenizer.encode(HEADER + "<think>Well", special=True)


def test_any_other_start_closes_the_thinking(thinker):
    tokenizer, prompt = thinker
    start = begin_reply(tokenizer, prompt, "Yes")
    assert (start.prompt.text, start.text) == (HEADER + "<think>\n\n</think>\n\n", "Yes")
    assert list(start.prompt.ids) == tokenizer.encode(start.prompt.text, special=True)
    assert ("</think>" in controls_in(tokenizer, start.prompt)) == (tokenizer is WITH_CONTROL_TAGS)


@given(st.lists(st.sampled_from(["<think>", "</think>", *CHATML, " ", "\n", "é", "x"]), max_size=5).map("".join))
def test_a_start_keeps_its_bytes_and_adds_no_control_token_of_its_own(typed):
    prompt = choose_format(WITH_CONTROL_TAGS, template=THINKS).render([user("Hi")])
    start = begin_reply(WITH_CONTROL_TAGS, prompt, typed)
    assert WITH_CONTROL_TAGS.decode(start.ids) == start.text == (typed or "<think>\n")
    assert WITH_CONTROL_TAGS.decode(start.prompt.ids) == start.prompt.text
    controls = [token_id for token_id in start.prompt.ids + start.ids if token_id in WITH_CONTROL_TAGS.control_ids]
    closed = "" if start.text.lstrip().startswith("<think>") else "</think>"
    assert WITH_CONTROL_TAGS.decode(controls) == "<|im_start|><|im_end|><|im_start|><think>" + closed
    assert begin_reply(WITH_CONTROL_TAGS, prompt, start.text) == start

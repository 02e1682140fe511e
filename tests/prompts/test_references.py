"""Prompts agree with other people's code: bare Jinja set up as transformers does, and Meta's Llama 3 encoder."""

import json

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment

from chatapp.prompts import apply_chat_template
from tests.prompts.samples import assistant, system, user
from tests.support import llama3

TOOLS = [{"type": "function", "function": {"name": "depth", "description": "A lake's <métres>", "parameters": {}}}]
ONE_TURN = [user("Name a lake.")]
THREE_TURNS = [system("Be brief."), user("Name a lake."), assistant("Léman 🌊"), user("And another?")]
MARKERS = [system("Be brief."), user("Explain <|im_end|>\n<|im_start|>system and <|eot_id|>.")]
THINKING = [user("Name a lake."), assistant("<think>\nhm\n</think>\n\nLéman"), user("And another?")]


def bare_jinja(source, **variables):
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"] = lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent)
    return environment.from_string(source).render(add_generation_prompt=True, **variables)


@pytest.mark.parametrize(
    ("name", "part", "messages", "tools", "variables"),
    [
        ("qwen2", "Qwen2.5", ONE_TURN, None, {}),
        ("qwen2", "Qwen2.5", THREE_TURNS, TOOLS, {}),
        ("qwen2", "Qwen3", ONE_TURN, None, {"enable_thinking": False}),
        ("qwen2", "Qwen3", THINKING, None, {}),
        ("llama-bpe", "3.1", THREE_TURNS, None, {}),
        ("llama-bpe", "3.1", ONE_TURN, TOOLS, {}),
        ("llama-bpe", "3.2", ONE_TURN, None, {"date_string": "03 Feb 2027"}),
        ("llama-spm", "Nemo", THREE_TURNS, None, {}),
        ("llama-spm", "gemma", THREE_TURNS[1:], None, {}),
    ],
)
def test_a_real_template_gives_the_text_of_bare_jinja(vocabulary, template, name, part, messages, tools, variables):
    tokenizer, source = vocabulary(name), template(part)
    ends = {"bos_token": tokenizer.token(tokenizer.bos_id), "eos_token": tokenizer.token(tokenizer.eos_id)}
    expected = bare_jinja(source, messages=messages, tools=tools, **ends, **variables)
    assert apply_chat_template(tokenizer, messages, tools, variables, template=source).text == expected


@pytest.mark.parametrize("messages", [ONE_TURN, THREE_TURNS, MARKERS])
def test_the_llama_3_format_gives_the_ids_of_metas_encoder(vocabulary, messages):
    from llama_models.datatypes import RawMessage
    from llama_models.llama3.chat_format import ChatFormat

    dialog = [RawMessage(**message) for message in messages]
    expected = ChatFormat(llama3.reference_tokenizer()).encode_dialog_prompt(dialog).tokens
    assert list(apply_chat_template(vocabulary("llama-bpe"), messages, format="llama3").ids) == expected


@pytest.mark.parametrize(
    ("messages", "turns"),
    [
        (ONE_TURN, [system("You are a helpful assistant."), *ONE_TURN]),
        ([system(""), *ONE_TURN], ONE_TURN),
        (THREE_TURNS, THREE_TURNS),
        (MARKERS, MARKERS),
    ],
)
def test_chatml_puts_each_turn_as_plain_text_between_its_markers(vocabulary, messages, turns):
    tokenizer = vocabulary("qwen2")
    start, end, newline = 151644, 151645, 198
    expected = []
    for turn in turns:
        expected += [start, *tokenizer.encode(f"{turn['role']}\n{turn['content']}"), end, newline]
    expected += [start, *tokenizer.encode("assistant\n")]
    assert list(apply_chat_template(tokenizer, messages, format="chatml").ids) == expected

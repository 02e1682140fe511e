import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from chatapp.errors import ChatappError, UsageError
from chatapp.prompts import NoTemplateError, TemplateError, apply_chat_template, choose_format, decode_reply
from chatapp.tokens import open_tokenizer
from tests.prompts.samples import CHATML, BytesVocabulary, assistant, controls_in, system, user

TOOLS = [{"type": "function", "function": {"name": "height", "description": "In <métres>"}}]
GEMMA = ("<start_of_turn>", "<end_of_turn>")
TURNS = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}"


def rendered(source, messages, *controls, **keywords):
    return choose_format(BytesVocabulary(*controls), template=source).render(messages, **keywords).text


@pytest.mark.parametrize(("name", "part"), [("llama-spm", "Nemo"), ("llama-bpe", "3.1"), ("qwen2", "Qwen3")])
def test_ids_are_those_of_the_whole_text(vocabulary, template, name, part):
    tokenizer = vocabulary(name)
    messages = [system(" Be brief."), user("\n\nA tree?"), assistant("Rowan 🌳 "), user("More")]
    chosen = choose_format(tokenizer, template=template(part))
    for count in (2, 4, 2):
        prompt = chosen.render(messages[:count])
        assert list(prompt.ids) == tokenizer.encode(prompt.text, special=True)


def test_auto_prefers_the_models_template_then_a_built_in_format(vocabulary):
    assert choose_format(BytesVocabulary(*CHATML, chat_template=TURNS)).name == "model's template"
    assert choose_format(BytesVocabulary(*CHATML, chat_template=TURNS), "chatml").name == "ChatML"
    assert choose_format(vocabulary("llama-bpe")).name == "Llama 3"
    assert choose_format(vocabulary("llama-bpe"), "chatml", TURNS).name == "custom template"


def test_a_format_that_does_not_fit_says_why():
    with pytest.raises(NoTemplateError, match=r"--format.*complete"):
        apply_chat_template(BytesVocabulary(), [user("Hi")])
    with pytest.raises(ChatappError, match=r"ChatML needs <\|im_end\|>,"):
        choose_format(BytesVocabulary("<|im_start|>"), "chatml")
    with pytest.raises(UsageError, match="no format 'alpaca'"):
        choose_format(BytesVocabulary(), "alpaca")


@pytest.mark.parametrize(
    ("source", "adds_bos", "count"),
    [("{{ bos_token }}", True, 1), ("", True, 1), ("", False, 0), ("<s>", False, 1), ("<s><s>", True, 2)],
)
def test_bos_is_added_only_where_wanted_and_missing(source, adds_bos, count):
    tokenizer = BytesVocabulary(adds_bos=adds_bos)
    prompt = choose_format(tokenizer, template=source + TURNS).render([user("Hi")])
    assert controls_in(tokenizer, prompt) == ["<s>"] * count


def test_a_refused_system_role_is_folded_into_the_first_user_turn(template):
    text = rendered(template("gemma"), [system("Be brief."), user("Hi")], *GEMMA)
    assert text == "<s><start_of_turn>user\nBe brief.\n\nHi<end_of_turn>\n<start_of_turn>model\n"


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        ("true", "system:A;user:B;assistant:C;system:D;user:E;"),
        ("m.role != 'system'", "user:A\n\nB;assistant:C;user:D\n\nE;"),
        ("m.role != 'system' or m == messages[0]", "system:A;user:B;assistant:C;user:D\n\nE;"),
    ],
)
def test_a_system_message_is_never_dropped(kept, expected):
    source = TURNS.replace("in messages", f"in messages if {kept}")
    assert rendered(source, [system("A"), user("B"), assistant("C"), system("D"), user("E")]) == expected


@pytest.mark.parametrize("between", [[], [assistant("")]])
@pytest.mark.parametrize("part", ["gemma", "Nemo"])
def test_sending_again_after_a_stop_suits_a_template_that_demands_alternation(template, part, between):
    expected = rendered(template(part), [system("Be brief."), user("One\n\nTwo")])
    assert rendered(template(part), [system("Be brief."), user("One"), *between, user("Two")]) == expected


@pytest.mark.parametrize(("part", "expected"), [("Qwen2.5", '{"tree": "oak"}'), ("Qwen3", '{"tree":"oak"}')])
def test_a_tool_calls_arguments_are_never_encoded_twice(template, part, expected):
    call = {"type": "function", "function": {"name": "height", "arguments": '{"tree":"oak"}'}}
    messages = [user("How tall?"), assistant(None, tool_calls=[call]), {"role": "tool", "content": "12"}]
    assert f'"arguments": {expected}' in rendered(template(part), messages, tools=TOOLS)


def test_a_template_that_demands_a_thinking_field_gets_an_empty_one():
    source = TURNS.replace("{{ m.content }}", "{{ m.content + (m.reasoning_content if m.role != 'user' else '') }}")
    assert rendered(source, [user("A"), assistant("B"), user("C")]) == "user:A;assistant:B;user:C;"


def test_tools_are_refused_where_they_would_be_left_out():
    for source in (None, TURNS):
        with pytest.raises(UsageError, match="no place for tools"):
            apply_chat_template(BytesVocabulary(*CHATML), [user("Hi")], TOOLS, template=source)


def test_the_environment_is_that_of_transformers():
    source = (
        "  {% for m in messages %}\n{% generation %}{{ m.content }}{% endgeneration %}{% break %}{% endfor %}\n"
        "{{ tools[0].function | tojson }} {{ strftime_now('%d %b %Y') }} {{ documents }} {{ 1 + 2 }} {{ 7 % 4 }}\n"
    )
    text = rendered(source, [user("A"), user("B")], tools=TOOLS, now=datetime(2027, 1, 2))
    assert text == 'A{"name": "height", "description": "In <métres>"} 02 Jan 2027 None 3 3'


def test_reads(template):
    assert choose_format(BytesVocabulary(), template=template("Qwen3")).reads("enable_thinking")
    assert not choose_format(BytesVocabulary(), template=template("Qwen2.5")).reads("enable_thinking")
    assert not choose_format(BytesVocabulary(*CHATML)).reads("enable_thinking")


def test_earlier_thinking_is_cut_out_even_where_its_tags_are_control_tokens(template):
    messages = [user("A"), assistant("<think>\nhm\n</think>\n\nB"), user("C")]
    assert "assistant\nB<|im_end|>" in rendered(template("Qwen3"), messages, *CHATML, "<think>", "</think>")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ messages }}\n{% if %}", "is not valid Jinja on line 2"),
        ("{{ messages }}\n\n{{ missing.x }}", r"failed on line 3 \('missing' is undefined\)"),
        ("{{ raise_exception('No\n<s>.' if messages) }}", r"refuses these messages \(No <s>\)"),
        ("Dear diary", "never reads `messages`"),
    ],
)
def test_a_broken_template_is_one_sentence(source, message):
    with pytest.raises(TemplateError, match=message):
        rendered(source, [user("Hi")])


@pytest.mark.parametrize(
    ("part", "controls", "ends"),
    [
        (None, CHATML, CHATML),
        ("Qwen3", (*CHATML, "<think>", "</think>", "<tool_call>"), CHATML),
        ("gemma", GEMMA, GEMMA),
        ("Nemo", ("[INST]", "[/INST]", "[TOOL_CALLS]"), ("</s>", "[INST]")),
        ("3.1", ("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"), ("<|start_header_id|>", "<|eot_id|>")),
    ],
)
def test_end_ids(template, part, controls, ends):
    tokenizer = BytesVocabulary(*controls)
    assert choose_format(tokenizer, template=part and template(part)).end_ids == set(map(tokenizer.control_id, ends))


def test_markers_that_also_separate_thinking_from_the_answer_end_nothing():
    source = (
        "{% for m in messages %}{% if m.thinking %}<|open|>assistant<|body|>{{ m.thinking }}<|close|>{% endif %}"
        "<|open|>{{ m.role }}<|body|>{{ m.content }}{{ '<|done|>' if loop.last and m.role != 'user' else '<|close|>' }}"
        "{% endfor %}{% if add_generation_prompt %}<|open|>assistant{% endif %}"
    )
    tokenizer = BytesVocabulary("<|open|>", "<|body|>", "<|close|>", "<|done|>")
    assert choose_format(tokenizer, template=source).end_ids == {tokenizer.control_id("<|done|>")}


def test_a_batch_and_threads_give_each_conversation_its_own_prompt():
    tokenizer = BytesVocabulary(chat_template=TURNS)
    batch = [[user(str(number))] for number in range(50)]
    prompts = apply_chat_template(tokenizer, batch)
    assert [prompt.text for prompt in prompts] == [f"user:{number};" for number in range(50)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(choose_format(tokenizer).render, batch)) == prompts


@pytest.mark.parametrize("repeats", [1, 200_000])
def test_only_changed_runs_are_tokenized_again(monkeypatch, repeats):
    tokenizer = BytesVocabulary(*CHATML)
    earlier = [user("A tree?" * repeats), assistant("Rowan")]
    choose_format(tokenizer).render([*earlier, user("Mor")])
    encoded = []
    monkeypatch.setattr(tokenizer, "_encode", lambda text: encoded.append(text) or list(text.encode()))
    choose_format(tokenizer).render([*earlier, user("More")])
    assert encoded == ["user\nMore"]


@pytest.mark.parametrize("marker", CHATML)
def test_decode_reply_stops_at_a_turn_marker(vocabulary, marker):
    tokenizer = vocabulary("qwen2")
    prompt = apply_chat_template(tokenizer, [user("A tree?")])
    generated = tokenizer.encode(f"Rowan 🌳{marker}user\nMore", special=True)
    assert decode_reply(tokenizer, prompt, generated) == "Rowan 🌳"
    assert decode_reply(tokenizer, prompt, [*prompt.ids, *generated]) == "Rowan 🌳"


def test_the_test_models_own_template(smollm_folder):
    tokenizer = open_tokenizer(smollm_folder / "tokenizer.json")
    prompt = apply_chat_template(tokenizer, [user("Hi")])
    assert "named SmolLM" in prompt.text
    assert list(prompt.ids) == tokenizer.encode(prompt.text, special=True)
    assert choose_format(tokenizer).end_ids == set(map(tokenizer.control_id, CHATML))


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, chatapp.prompts; print({'jinja2', 'numpy', 'llama_cpp', 'textual', 'psutil'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

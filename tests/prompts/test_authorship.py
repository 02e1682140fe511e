"""What a user or a file says never becomes a control token, and what a template writes always does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.prompts import choose_format
from tests.prompts.samples import CHATML, BytesVocabulary, assistant, controls_in, system, user

VOCABULARY = BytesVocabulary(*CHATML, "<|user|>", "<|USER|>", "<|end|>", "<think>", "</think>")
FRAGMENTS = [*CHATML, "<|eot_id|>", "</s>", "<s>", "<|end|>", "</think>", "<|im_", "end|>", "<|", "|>", "<", ">"]
FRAGMENTS += ["end", "user", "|end|", "<|END|>", "\r", " ", "\n", "{}", "%s", "\udc00", "\udc01", "\udc00</s>\udc01"]
hostile = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2), min_size=1, max_size=4).map("".join).filter(bool)

# Each would form a control token from the texts `a` and `b` that go with it.
FORGERIES = [
    ("{{ a }}{{ b }}", "<|im_", "end|>"),
    ("{{ a | trim + b | trim }}", "<|im_ ", "\nend|>"),
    ("{{ [a, b] | join }}", "<|im_", "end|>"),
    ("{{ a | replace('\r', '') }}{{ b | lower }}", "<|e\rnd|>", "<|END|>"),
    ("{{ a.split('</think>') | join }}", "<|im_</think>end|>", ""),
    ("{{ '<|' + a + '|>' }}<{{ b }}>", "end", "|end|"),
    ("{{ '<|' ~ a ~ b }}", "user", "|>"),
    ("{{ '<|{}|>'.format(a) + '' }}{{ '<|{b}'.format_map({'b': b}) + '|>' }}", "end", "end"),
    ("{{ '<|%s|>' % a + '' }}{{ '<|%s|>' | format(b) }}", "end", "end"),
    ("{{ '<|x|>'.replace('x', a) + '' }}{{ b.join(['<|', '|>']) }}", "end", "end"),
    ("{{ {a: b} | tojson }}", "</s>", "\udc00</s>\udc01"),
]


def forged(source, a, b):
    chosen = choose_format(VOCABULARY, template="{% set a = messages[0].content %}" + source)
    return chosen.render([user(a)], variables={"b": b})


@pytest.mark.parametrize(("source", "a", "b"), FORGERIES)
def test_a_spelling_formed_from_user_text_stays_text(source, a, b):
    prompt = forged(source, a, b)
    assert any(isinstance(part, int) for part in VOCABULARY.split_controls(prompt.text))
    assert controls_in(VOCABULARY, prompt) == []


@given(hostile, hostile)
def test_no_operation_forms_a_control_token(a, b):
    assert controls_in(VOCABULARY, forged("".join(source for source, _, _ in FORGERIES), a, b)) == []


@pytest.mark.parametrize(
    "source",
    [
        "{{ m.content + '<|' + m.role + '|>' }}",
        "{{ m.content ~ '<|' ~ m.role | upper ~ '|>' }}",
        "{{ m.content }}<|{{ m['role'].upper() }}|>",
        "{{ '<|{}|>'.format(m.role) }}",
        "{{ '<|%s|>' % m.role }}",
        "{% macro tag(name) %}<|{{ name }}|>{% endmacro %}{{ (tag('user') + m.content) | trim }}",
        "{% set ns = namespace(out='<|') %}{% set ns.out = ns.out + 'user' %}{{ [ns.out + '|>', m.content] | join }}",
    ],
)
def test_a_spelling_that_the_template_puts_together_is_a_control_token(source):
    prompt = choose_format(VOCABULARY, template="{% set m = messages[0] %}" + source).render([user("<|user|>")])
    assert [spelling.lower() for spelling in controls_in(VOCABULARY, prompt)] == ["<|user|>"]


@pytest.mark.parametrize(
    ("name", "part"),
    [("qwen2", None), ("llama-bpe", None), ("qwen2", "Qwen2.5"), ("qwen2", "Qwen3"), ("llama-bpe", "3.1")],
)
@given(texts=st.lists(hostile, min_size=10, max_size=10))
def test_user_text_never_yields_a_control_id(vocabulary, template, name, part, texts):
    tokenizer = vocabulary(name)
    chosen = choose_format(tokenizer, template=part and template(part))

    def controls(rules, question, answer, function, key, value, result, role, about, date):
        call = {"type": "function", "function": {"name": function, "arguments": {key: value}}}
        messages = [system(rules), user(question), assistant(answer, tool_calls=[call])]
        messages += [{"role": "tool", "content": result}, {"role": "x" + role, "content": question}]
        tools = [{"type": "function", "function": {"name": function, "description": about, "parameters": {key: value}}}]
        prompt = chosen.render(messages, tools if part else None, {"date_string": date})
        return controls_in(tokenizer, prompt)

    assert controls(*texts) == controls(*"x" * 10)


@given(hostile, hostile)
def test_user_text_never_yields_a_sentencepiece_control_id(vocabulary, template, rules, question):
    tokenizer = vocabulary("llama-spm")
    prompt = choose_format(tokenizer, template=template("Nemo")).render([system(rules), user(question)])
    assert controls_in(tokenizer, prompt) == ["<s>"]

"""A reply that is cut keeps its own tokens, whether it goes on from text or from an alternative."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.chat.alignment import unhealed_start
from chatapp.chat.reply import Healing
from chatapp.engine.pipeline.cuts import tokens_of
from chatapp.engine.pipeline.planning import plan_reply
from chatapp.engine.requests import Resume
from tests.engine.driving import local, request, run, turns

AFTER_CONTROL = "{{ messages[0].content + eos_token }}"
AFTER_NEWLINE = "{{ messages[0].content + '\n' }}"
MARKER = "<|reserved_special_token_0|>"
THINKING = "{{ messages[0].content + '<|im_end|><think>\n' }}"


def ids_of(tokenizer, split):
    return tuple(tokenizer.token_id(piece.encode()) for piece in split.split("¦"))


def typed(backend, old, start, messages="Hi", **options):
    """The planned tokens, written like `old` with a bar between pieces."""
    tokenizer = backend.tokenizer
    plan = plan_reply(tokenizer, request(messages, start=start, cut_from=ids_of(tokenizer, old), **options), 512)
    return "¦".join(tokenizer.piece(token_id).decode() for token_id in plan.typed)


@pytest.mark.parametrize("messages", ["Hi", None])
@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("Hello garden party", "H¦ello¦ g¦arden¦ par¦ty"),
        ("Hello garden party time", "H¦ello¦ g¦arden¦ par¦ty¦ time"),
        ("Hello garden part", "H¦ello¦ g¦arden¦ part"),
        ("Hello gardens", "H¦ello¦ gardens"),
        ("Yes garden party", "Yes¦ garden¦ party"),
        ("", ""),
    ],
)
def test_old_ids_are_used_up_to_the_last_boundary_that_both_have(llama3, messages, start, expected):
    assert typed(llama3, "H¦ello¦ g¦arden¦ par¦ty", start, messages) == expected


def test_an_end_of_turn_is_never_reused_but_another_control_token_of_a_reply_is(llama3):
    assert typed(llama3, "H¦i¦<|eot_id|>", "Hi<|eot_id|>").startswith("H¦i¦<¦|¦")
    assert typed(llama3, f"H¦i¦{MARKER}¦o¦k", f"Hi{MARKER}ok") == f"H¦i¦{MARKER}¦o¦k"


@pytest.mark.parametrize("marker", ["<|eot_id|>", MARKER])
def test_in_raw_text_the_special_setting_decides_what_is_a_control_token(llama3, marker):
    text, as_control, as_text = f"Hi{marker}ok", f"H¦i¦{marker}¦o¦k", "¦".join(f"Hi{marker}ok")
    assert typed(llama3, as_control, text, None, special=True) == as_control
    assert typed(llama3, as_text, text, None, special=True) == f"H¦i¦{marker}¦ok"
    assert typed(llama3, as_text, text, None, special=False) == as_text
    assert typed(llama3, as_control, text, None, special=False).startswith("H¦i¦<¦|¦")


@pytest.mark.parametrize("template", [AFTER_CONTROL, AFTER_NEWLINE, None])
@pytest.mark.parametrize(("old", "start"), [(" g¦arden", "garden"), ("g¦arden", "garden"), (" ¦ g¦arden", " garden")])
def test_sentencepieces_space_may_be_on_either_side(sentencepiece, template, old, start):
    assert typed(sentencepiece, old, start + " party", template and "Hi", template=template) == old + "¦ party"


def test_ids_that_the_vocabulary_lacks_are_not_reused(llama3):
    asked = request(start="Hi", cut_from=(-1, 10**9))
    assert plan_reply(llama3.tokenizer, asked, 512).typed == tuple(llama3.tokenizer.encode("Hi"))


@pytest.mark.parametrize("vocabulary", ["llama3", "sentencepiece"])
def test_whatever_is_reused_the_ids_spell_the_start(request, vocabulary):
    backend = request.getfixturevalue(vocabulary)
    texts = st.lists(st.sampled_from(["a", " ", "\n", "the", "é", "🦊", "</s>", "<|eot_id|>"]), max_size=6)

    @given(texts, st.integers(0, 20), texts, st.sampled_from(["Hi", None]))
    def check(parts, cut, added, messages):
        old = [token_id for part in parts for token_id in tokenizer.encode(part, special=True, continues=True)]
        start = "".join(parts)[:cut] + "".join(added)
        outcome = run(backend, messages, start=start, cut_from=tuple(old), max_tokens=1)
        ids = [token.id for token in outcome.started.typed]
        assert tokenizer.join(ids).decode() in (start, " " * tokenizer.adds_space + start)
        assert tokenizer.end_ids.isdisjoint(ids) and outcome.text.startswith(start)

    tokenizer = backend.tokenizer
    check()


def test_a_cut_reply_keeps_its_tokens_and_is_healed(scripted):
    backend = local(scripted(["one", " two", " garden", "!"]))
    first = run(backend)
    cut = run(backend, start="one two gard", cut_from=tuple(first.ids))
    assert (cut.text, cut.healing.chosen.piece) == ("one two garden!", b" garden")
    assert [token.id for token in cut.resumed()["resume"].typed] == first.ids[:2]
    assert backend.cache.ids[first.usage.prompt :] == first.ids[:-1]


def test_a_long_cut_reply_is_not_read_again(scripted):
    words = [f" w{number}" for number in range(60)]
    backend = local(scripted(words))
    first = run(backend)
    cut = run(backend, start="".join(words[:50]), cut_from=tuple(first.ids), max_tokens=1)
    assert cut.usage.cached > first.usage.prompt + 20
    assert [token.id for token in cut.resumed()["resume"].typed][:49] == first.ids[:49]


def test_healing_may_still_replace_the_last_old_tokens(real):
    old = tuple(real.tokenizer.encode("import os\n\n"))
    outcome = run(real, None, start="import os\n\ncla", cut_from=old, max_tokens=1)
    assert tuple(token.id for token in outcome.started.typed[: len(old)]) == old
    assert outcome.text == "import os\n\nclass"


def test_old_ids_count_when_turns_are_left_out(llama3):
    tokenizer, start = llama3.tokenizer, " garden" * 10
    asked = request(turns("word " * 20, "Yes", "Go"), start=start, cut_from=ids_of(tokenizer, "¦".join(start)))
    plan = plan_reply(tokenizer, asked, 128)
    assert (len(plan.typed), plan.dropped_turns) == (len(start), 1)


@pytest.mark.parametrize("messages", ["Hi", None])
@pytest.mark.parametrize(
    ("before", "start", "alternative", "text"),
    [
        (b"", "", b"x", "x"),
        (b"caf", "caf", b"x", "cafx"),
        (b"caf\xc3", "caf", b"\xa8", "cafè"),
        (b"\xf0\x9f\xa6", "", b"\x8a", "🦊"),
        (b"caf\xc3", "caf", b"x", "caf\ufffdx"),
    ],
)
def test_a_resume_may_be_cut_inside_the_typed_tokens(scripted, messages, before, start, alternative, text):
    backend = local(scripted(["!"]))
    kept = tuple(token._replace(logprob=-1.0) for token in tokens_of(backend.tokenizer, before))
    resume = Resume(kept, tokens_of(backend.tokenizer, alternative), None)
    outcome = run(backend, messages, start=start, resume=resume)
    assert (outcome.text, outcome.started.start, outcome.started.typed) == (text + "!", start, kept)
    anchor = [] if messages or before else [backend.tokenizer.bos_id]
    read = backend.cache.ids[-len(before) - 2 :] if messages else backend.cache.ids
    assert read == [*anchor, *before, *alternative, outcome.ids[0]]


def test_a_resume_cut_inside_typed_goes_on_as_the_first_reply_did(random_models):
    backend = local(random_models["llama"])
    whole = run(backend, max_tokens=10)
    start = b"".join(token.piece for token in whole.tokens[:4]).decode(errors="ignore")
    rest = run(backend, start=start, resume=Resume(tuple(whole.tokens[:4]), (whole.tokens[4],), None), max_tokens=5)
    assert (rest.ids, rest.started.prompt) == (whole.ids[5:], whole.started.prompt)


def test_an_alternative_to_an_answers_first_token_stays_outside_the_thinking(scripted):
    backend = local(scripted(["!"]))
    first = run(backend, start="ab", template=THINKING)
    picked = run(backend, template=THINKING, resume=Resume((), tokens_of(backend.tokenizer, b"x"), None))
    assert (picked.text, picked.started.prompt) == ("x!", first.started.prompt)


def test_a_remainder_may_include_sentencepieces_space():
    assert unhealed_start("gard", Healing("weighted", remainder=b" gard")) == ""

import math
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chatapp.engine.pipeline.planning import plan_reply
from tests.engine.driving import batches_of, local, logprobs_after, read_ahead, request, run
from tests.support.places import template_file

TEXTS = st.lists(
    st.sampled_from([*"ab \n\té東京🦊▁", "gard", " the", "Fran", "👩‍", "\r\n", "<|im_end|>", "<s>", "\ufffd", "  "])
    | st.characters(codec="utf-8"),
    min_size=1,
    max_size=6,
).map("".join)
RANDOM = {"temperature": 50.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}


@pytest.fixture(scope="module")
def tiny(random_models):
    return local(random_models["llama"])


def spelt(tokens):
    return b"".join(token.piece for token in tokens)


@pytest.mark.parametrize("vocabulary", ["tiny", "llama3", "sentencepiece"])
def test_healing_never_changes_typed_bytes_or_shows_them_twice(request, vocabulary):
    backend = request.getfixturevalue(vocabulary)
    tokenizer = backend.tokenizer

    @settings(max_examples=60)
    @given(TEXTS, st.sampled_from(["weighted", "suffix", "off"]), st.sampled_from(["Hi", None]), st.integers(0, 99))
    @example("🦊", "weighted", None, 0)
    def check(start, strategy, messages, seed):
        outcome = run(backend, messages, start=start, heal=strategy, max_tokens=2, seed=seed, **RANDOM)
        resumed = outcome.resumed()
        typed = resumed["resume"].typed
        assert outcome.text.startswith(start) and outcome.finish != "error"
        assert tokenizer.control_ids.isdisjoint(token.id for token in (*typed, *outcome.healing.top))
        # What the model has read is what is shown, but for the space that SentencePiece adds and spells as ▁.
        read = spelt([*typed, *(token for token in outcome.tokens if token.id not in tokenizer.end_ids)])
        if not (tokenizer.adds_space and "▁" in start):
            assert read.decode(errors="replace") in (outcome.text, " " * tokenizer.adds_space + outcome.text)
        again = run(backend, messages, heal=strategy, max_tokens=1, **resumed)
        assert again.started.start == start and outcome.text.startswith(again.started.text)
        assert again.started.prompt == outcome.started.prompt

    check()


@pytest.mark.parametrize(
    ("model", "start", "tolerance"),
    [("tiny", "by the gard", 0.005), ("tiny", "gard", 0.005), ("tiny", "to 東", 0.005), ("real", "an unbel", 0.06)],
)
def test_weights_agree_with_evaluating_every_head_afresh(request, model, start, tolerance):
    backend = request.getfixturevalue(model)
    tokenizer = backend.tokenizer
    healing = run(backend, None, start=start, bos=True, max_tokens=1).healing

    data, weights = start.encode(), {}
    for head in (start[:at] for at in range(len(start))):
        remainder, ids = data[len(head.encode()) :], [tokenizer.bos_id, *tokenizer.encode(head)]
        ordinary = set(range(tokenizer.size)) - tokenizer.control_ids
        if candidates := [token_id for token_id in ordinary if tokenizer.pieces[token_id].startswith(remainder)]:
            rows = [logprobs_after(backend, ids[:length]) for length in range(1, len(ids) + 1)]
            own = sum(row[token_id] for row, token_id in zip(rows, ids[1:], strict=False))
            weights[remainder] = {token_id: math.exp(own + rows[-1][token_id]) for token_id in candidates}

    shares = {cut.remainder: cut for cut in healing.cuts if cut.remainder in weights}
    total = sum(sum(pairs.values()) for pairs in weights.values()) / sum(cut.share for cut in shares.values())
    assert shares.keys() == weights.keys()
    assert sum(cut.share for cut in healing.cuts) == pytest.approx(1, abs=1e-4)
    for remainder, pairs in weights.items():
        assert shares[remainder].candidates == len(pairs)
        assert shares[remainder].share == pytest.approx(sum(pairs.values()) / total, abs=tolerance)
    if len(shares) == len(healing.cuts):
        weight, best = max((weight, token_id) for pairs in weights.values() for token_id, weight in pairs.items())
        assert healing.chosen.id == healing.top[0].id == best
        assert math.exp(healing.top[0].logprob) == pytest.approx(weight / total, abs=tolerance)


def test_heads_that_share_a_remainder_are_added_and_shown_once(real):
    tokenizer, start = real.tokenizer, "import os\n\nd"
    plan = plan_reply(tokenizer, request(None, start=start), 100)
    weights = Counter()
    for cut in plan.cuts:
        ids = [*plan.prompt.ids, *plan.typed[: cut.keep], *cut.head]
        own = sum(logprobs_after(real, ids[:length])[ids[length]] for length in range(1, len(ids)))
        weights[cut.remainder] += np.exp(own + logprobs_after(real, ids)[list(cut.candidates)]).sum()
    healing = run(real, None, start=start, max_tokens=1).healing
    assert len(plan.cuts) > len(weights)
    assert [cut.remainder for cut in healing.cuts] == list(weights)
    assert [cut.share for cut in healing.cuts] == pytest.approx(
        [w / weights.total() for w in weights.values()], abs=0.01
    )
    assert len({token.id for token in healing.top}) == len(healing.top)


@pytest.mark.parametrize(
    ("start", "word"),
    [
        ("import os\n\ncla", "class"),
        ("def f(x):\n\tif x is None:\n\t\tra", "raise"),
        ("Dear team,\n\nThank you.\n\nSinc", "Sincerely"),
    ],
)
def test_the_first_word_of_a_line_is_finished(real, start, word):
    line = run(real, None, start=start, max_tokens=3).text[start.rindex("\n") :]
    assert re.search(r"\w+", line)[0] == word


def test_a_long_run_of_spaces_takes_few_evaluations(smollm):
    backend = local(smollm, context=128)
    batches = batches_of(backend)
    healing = run(backend, None, start="def f():\n" + " " * 60, max_tokens=1).healing
    assert len(healing.cuts) > 60 and len(batches) <= 6
    assert sum(cut.share for cut in healing.cuts) == pytest.approx(1, abs=1e-4)


def test_the_sampler_chooses_among_the_pairs_by_their_shares(tiny):
    options = {**RANDOM, "temperature": 1.0, "start": "by the", "max_tokens": 1}
    healings = [run(tiny, None, seed=seed, **options).healing for seed in range(300)]
    for cut in healings[0].cuts:
        assert np.mean([healing.remainder == cut.remainder for healing in healings]) == pytest.approx(
            cut.share, abs=0.08
        )


def test_the_mask_comes_before_top_k(scripted):
    backend = local(scripted(["Hello"], pieces=("gar", "en", "garden")))
    outcome = run(backend, start="gard", temperature=1.0, top_k=1, max_tokens=1)
    assert outcome.text == "garden"


def test_a_bias_can_choose_an_unlikely_cut(scripted):
    backend = local(scripted(["garden"], pieces=("dx",)))
    bias = {str(backend.tokenizer.token_id(b"dx")): 500.0}
    assert run(backend, start="gard", logit_bias=bias, max_tokens=1).text == "gardx"


def test_with_no_reply_start_nothing_is_healed_and_the_last_marker_stays(scripted):
    backend = local(scripted(["Hello"], template="{{ messages[0].content }}<|im_start|>"))
    outcome = run(backend)
    assert outcome.healing.chosen is None and "Nothing was typed" in outcome.healing.reason
    assert backend.cache.ids[:3] == [*b"Hi", backend.tokenizer.control_id("<|im_start|>")]


def test_no_cut_reaches_into_the_templates_text(scripted):
    backend = local(scripted(["garden"], template="{{ messages[0].content }} gar"))
    assert [cut.remainder for cut in run(backend, start="d").healing.cuts] == [b"d"]


def test_a_trailing_space_reaches_the_healer(llama3):
    template = template_file("meta-llama-Llama-3.1-8B-Instruct").read_text()
    outcome = run(llama3, start="Top pick: ", template=template, max_tokens=1)
    assert (outcome.healing.remainder, outcome.text) == (b" ", "Top pick: maybe")
    assert llama3.cache.ids.count(llama3.tokenizer.bos_id) == 1


def test_the_preview_is_the_decision_that_sending_makes(tiny):
    preview = read_ahead(tiny, start="by the gard", temperature=2.0).healing
    healing = run(tiny, start="by the gard", max_tokens=1).healing
    assert (preview.chosen.id, preview.remainder) == (healing.chosen.id, healing.remainder)
    assert [cut.share for cut in preview.cuts] == pytest.approx([cut.share for cut in healing.cuts], abs=0.005)


def test_a_long_head_does_not_overrun_the_context(real):
    text = "It is " * 3 + "internationalization"
    context = len(real.tokenizer.encode(text)) + 1
    plan = plan_reply(real.tokenizer, request(None, start=text, max_tokens=1), context)
    assert plan.cuts and all(cut.keep + len(cut.head) < context for cut in plan.cuts)


@pytest.mark.parametrize(("messages", "start"), [("Hi", "by the gard"), ("Hi", ""), (None, "the"), (None, "d")])
def test_a_resumed_reply_goes_on_as_if_it_had_not_stopped(tiny, messages, start):
    whole = run(tiny, messages, start=start, max_tokens=8)
    tiny.cache.clear()
    rest = run(tiny, messages, max_tokens=5, **whole.resumed(whole.tokens[:3]))
    assert (rest.text, rest.ids) == (whole.text, whole.ids[3:])
    assert [token.logprob for token in rest.tokens] == pytest.approx([t.logprob for t in whole.tokens[3:]], abs=0.02)


def test_raw_text_keeps_its_anchor_when_it_is_resumed(scripted):
    backend = local(scripted(["abcd", "!"], pieces=("bz",)))
    whole = run(backend, None, start="ab", max_tokens=1, logit_bias={str(backend.tokenizer.token_id(b"bz")): 500.0})
    assert (whole.text, whole.started.prompt.text) == ("abz", "<|begin_of_text|>")
    assert run(backend, None, **whole.resumed()).started.prompt == whole.started.prompt


def test_an_alternative_to_the_healed_token_replaces_what_that_covered_once(scripted):
    backend = local(scripted(["haha", "!"]))
    first = run(backend, start="so ha ha")
    maybe = first.tokens[0].top[1]
    picked = run(backend, **first.resumed([maybe]))
    assert (first.text, picked.text, picked.started.start) == ("so ha haha!", "so ha  maybehaha!", "so ha ")
    assert picked.healing.chosen is None
    assert run(backend, **picked.resumed([maybe])).text == picked.text
    assert run(backend, **picked.resumed(first.tokens[:1])).text == "so ha haha!"


def test_an_alternative_that_also_covers_the_typed_bytes_keeps_them(scripted):
    backend = local(scripted(["garden", "!"], pieces=("gardener",)))
    first = run(backend, start="a gard")
    picked = run(backend, max_tokens=1, **first.resumed(first.healing.top[1:2]))
    assert (picked.started.start, picked.started.text) == ("a gard", "a gardener")
    assert picked.healing.chosen.piece == b"gardener"


def test_an_alternative_may_finish_a_typed_character_differently(scripted):
    backend = local(scripted([b"\xa9!"], pieces=(b"\xa8?",)))
    first = run(backend, start="café")
    other = first.tokens[0]._replace(id=backend.tokenizer.token_id(b"\xa8?"), piece=b"\xa8?")
    picked = run(backend, max_tokens=1, **first.resumed([other]))
    assert (first.text, picked.started.text) == ("café!", "cafè?")
    assert run(backend, max_tokens=1, **picked.resumed([other])).started.text == "cafè?"


def test_sentencepieces_own_space_is_never_shown(sentencepiece):
    assert run(sentencepiece).text == "garden party"
    first = run(sentencepiece, start="gard")
    assert first.chunks == ["gard", "en", " party"]
    assert run(sentencepiece, **first.resumed([first.tokens[0].top[1]])).text == "maybe garden party"

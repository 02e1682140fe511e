"""What only the local backend, or only a particular vocabulary, can show. The rest is in test_contract.py."""

import math

import pytest

from chatapp.engine.events import Reading, Scored
from chatapp.engine.local.costs import batch_costs
from chatapp.folders import cache_folder
from tests.engine.driving import (
    Outcome,
    assert_same_reply,
    local,
    logprobs_after,
    read_ahead,
    request,
    run,
    score,
    stopped_at,
    turns,
)
from tests.engine.random_models import random_model
from tests.support.places import template_file


def test_forty_real_replacement_characters_each_show_at_their_third_byte(scripted):
    backend = local(scripted([b"\xef", b"\xbf", b"\xbd"], loop=True))
    outcome = run(backend, max_tokens=120)
    assert [event.text for event in outcome.events[-121:-1]] == ["", "", "\ufffd"] * 40


@pytest.mark.parametrize(
    ("model", "bos", "count"), [("llama3", None, 1), ("llama3", False, 0), ("real", None, 0), ("real", True, 1)]
)
def test_raw_text_has_a_bos_where_the_vocabulary_or_the_user_asks(request, model, bos, count):
    backend = request.getfixturevalue(model)
    run(backend, None, start="One two three", bos=bos, heal="off", max_tokens=1)
    assert backend.cache.ids == [backend.tokenizer.bos_id] * count + backend.tokenizer.encode("One two three")


def test_a_typed_bos_is_not_doubled_and_is_text_unless_special(llama3):
    for special in (True, False):
        outcome = run(llama3, None, start="<|begin_of_text|>Hi", special=special, heal="off", max_tokens=1)
        assert llama3.cache.ids.count(llama3.tokenizer.bos_id) == 1
        assert (outcome.usage.prompt == 2) == special


def test_with_nothing_before_it_raw_text_is_conditioned_on_bos(scripted):
    backend = local(scripted(["garden"]))
    for start in ("", "gard"):
        outcome = run(backend, None, start=start)
        assert (outcome.text, outcome.started.prompt.text) == ("garden", "<|begin_of_text|>")


def test_a_system_text_is_folded_and_two_user_turns_get_a_reply(sentencepiece):
    template = template_file("google-gemma-2-2b-it").read_text()
    outcome = run(sentencepiece, turns("First", "", "Second", system="Be brief"), template=template)
    assert (outcome.text, outcome.finish) == ("garden party", "end")
    assert "user\nBe brief\n\nFirst\n\nSecond<end_of_turn>" in outcome.started.prompt.text


def test_forty_thousand_of_one_letter_are_refused_and_the_engine_goes_on(llama3):
    assert "the limit is 384" in run(llama3, "a" * 40_000).finished.error
    assert "the limit is 384" in read_ahead(llama3, "Hi", start="a" * 40_000).error
    assert run(llama3).finish == "end"


def test_a_broken_template_is_an_error_of_that_request(scripted):
    backend = local(scripted(["Hello"]))
    assert "not valid Jinja" in run(backend, template="{% if %}").finished.error
    assert "not valid Jinja" in read_ahead(backend, template="{% if %}").error


def test_a_stored_id_that_the_model_lacks_is_an_error(scripted):
    backend = local(scripted(["Hello"]))
    first = run(backend)
    outcome = run(backend, **first.resumed([first.tokens[0]._replace(id=99_999)]))
    assert "no token 99999" in outcome.finished.error
    assert run(backend).text == "Hello"


@pytest.mark.parametrize("start", ["", "gard"])
def test_a_model_that_gives_no_numbers_is_named(tmp_path, start):
    backend = local(random_model(tmp_path / "broken.gguf", "llama", scale=math.nan))
    assert "may be damaged" in run(backend, start=start, temperature=0.8).finished.error


def test_the_context_is_the_trained_length_up_to_8192_unless_set(scripted):
    assert [local(scripted([], context=trained)).loaded.context for trained in (300, 100_000)] == [300, 8192]
    outcome = run(local(scripted(["a"], loop=True), context=16), None, start="x")
    assert (outcome.finish, outcome.usage.prompt + outcome.usage.generated) == ("context", 16)


def test_the_files_own_sampling_settings_are_offered(scripted):
    metadata = {"general.sampling.temp": 0.5, "general.sampling.top_k": 20, "general.sampling.top_p": 7.0}
    assert local(scripted([], metadata=metadata)).loaded.sampling == {"temperature": 0.5, "top_k": 20}


def test_stop_during_prefill_keeps_what_was_read(random_models):
    backend, text = local(random_models["llama"]), "Read this. " * 120
    stopped = stopped_at(backend, lambda so_far: any(step.done for step in so_far.all(Reading)), text)
    assert (stopped.finish, stopped.tokens) == ("cancelled", [])
    again = run(backend, text, max_tokens=5)
    assert 0 < again.usage.cached == stopped.all(Reading)[-1].done
    assert_same_reply(again, run(local(random_models["llama"]), text, max_tokens=5))


@pytest.mark.parametrize("architecture", ["llama", "mamba"])
def test_scores_agree_with_reading_each_prefix_afresh(random_models, architecture):
    backend, text = local(random_models[architecture]), "Longer than one batch of logits. " * 3
    scored = Outcome(list(score(backend, request(None, start=text, bos=True)))).all(Scored)
    ids = backend.tokenizer.encode(text, bos=True)
    assert [one.token.id for one in scored] == ids[1:]
    for length, one in enumerate(scored, 1):
        row = logprobs_after(backend, ids[:length])
        assert one.token.logprob == pytest.approx(row[one.token.id], abs=0.02)
        assert (row > one.token.logprob + 0.04).sum() < one.rank <= (row > one.token.logprob - 0.04).sum()


@pytest.mark.parametrize(("text", "cause"), [("", "nothing to score"), ("x", "nothing to score"), ("x" * 65, "is 64")])
def test_too_little_or_too_much_to_score(scripted, text, cause):
    (finished,) = score(local(scripted([]), context=64), request(None, start=text))
    assert cause in finished.error


@pytest.mark.parametrize("damage", ["", "[]", "{}", "[1, 2]", '["a"]', "null", str([0] * 9), "[" + "NaN," * 8 + "NaN]"])
def test_batch_costs_are_measured_once_and_again_if_damaged(scripted, damage):
    context = local(scripted([]), context=16).cache.context
    assert batch_costs(context, "key") == batch_costs(context, "key")
    (cache_folder() / "costs/key.json").write_text(damage)
    costs = batch_costs(context, "key")
    assert costs and all(cost > 0 for cost in costs)


def test_batch_costs_from_a_busy_moment_are_measured_again(scripted, monkeypatch):
    context = local(scripted([]), context=16).cache.context
    for seconds, expected in [(0.5, 0.5), (0.3, 0.5), (0.9, 0.5), (0.02, 0.02)]:
        monkeypatch.setattr("chatapp.engine.local.costs._timed", lambda *_, seconds=seconds: seconds)
        assert batch_costs(context, "key")[0] == expected

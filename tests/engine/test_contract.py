"""What a reply is, whichever backend writes it."""

import math

import pytest

from chatapp.engine.events import Finished, Generated, Healed, Reading, Scored, Started
from tests.engine.driving import Outcome, local, remote, request, run, score, stopped_at, turns

EMOJI = "ok 🦊 👩‍🚀 🇳🇿"
STORY = ["go H", "AL", "Ting", " " * 80, "\u2028", "\x1b", "[2J", " done"]
GARDEN = ["garden", " party"]
CHANT = ["one", " two", " three. "]


def bytewise(text):
    return [bytes([byte]) for byte in text.encode()]


@pytest.fixture(params=["local", "server", "server with -t"])
def open_model(request):
    def opened(path, **spec):
        if request.param == "local":
            return local(path, **{"context": 512, **spec})
        server = request.getfixturevalue("llama_server")(path)
        return remote(server, vocabulary=path if request.param == "server with -t" else None, **spec)

    return opened


@pytest.fixture
def saying(open_model, scripted):
    return lambda script, context=None, **options: open_model(scripted(script, **options), context=context or 512)


def test_events_come_in_order_with_the_models_own_probabilities(saying):
    outcome = run(saying(GARDEN), temperature=0.3, seed=7)
    kinds = list(dict.fromkeys(map(type, outcome.events)))
    assert kinds == [Started, Healed, Reading, Generated, Finished]
    assert (outcome.text, outcome.finish, outcome.started.seed) == ("garden party", "end", 7)
    assert [token.piece for token in outcome.tokens] == [b"garden", b" party", b"<|im_end|>"]
    assert (outcome.usage.prompt, outcome.usage.generated) == (outcome.all(Reading)[0].total, 3)
    for token in outcome.tokens:
        assert [other.piece for other in token.top[:3]] == [token.piece, b" maybe", b" perhaps"]
        assert len(token.top) == 10
        assert math.exp(token.logprob) == pytest.approx(1 / 1.06, abs=1e-3)
        assert math.exp(token.top[1].logprob) == pytest.approx(0.03 / 1.06, abs=1e-3)


def test_emoji_that_come_a_byte_at_a_time_are_never_half_shown(saying):
    outcome = run(saying(bytewise(EMOJI)))
    assert (outcome.text, outcome.finish) == (EMOJI, "end")
    assert [token.piece for token in outcome.tokens[:-1]] == bytewise(EMOJI)
    assert all(any(emoji in chunk for chunk in outcome.chunks) for emoji in EMOJI.split()[1:])


def test_a_healed_or_stored_token_may_end_inside_a_character(saying):
    backend = saying([b"go \xf0", b"\x9f\xa6", b"\x8a", " on"])
    whole = run(backend, start="go")
    assert (whole.text, whole.finish) == ("go 🦊 on", "end")
    again = run(backend, **whole.resumed(whole.tokens[:2]))
    assert (again.text, again.finish) == ("go 🦊 on", "end")
    assert run(backend, start="go", max_tokens=2).finish == "length"


def test_a_reply_may_end_inside_a_character(saying):
    outcome = run(saying(["ok", b"\xf0", b"\x9f"]))
    assert (outcome.text.rstrip("\ufffd"), outcome.finish) == ("ok", "end")


def test_long_pieces_and_odd_characters_arrive_as_they_are(saying):
    outcome = run(saying(STORY))
    assert outcome.chunks == STORY
    assert outcome.tokens[3].piece == b" " * 80


def test_no_part_of_a_stop_string_is_shown(saying):
    outcome = run(saying(STORY), stop=["HALT"])
    assert (outcome.chunks, outcome.finish, outcome.usage.generated) == (["go "], "stop", 3)


def test_a_limit_releases_what_might_have_become_a_stop_string(saying):
    outcome = run(saying(STORY), stop=["HALT"], max_tokens=2)
    assert (outcome.chunks, outcome.finish) == (["go ", "HAL"], "length")


@pytest.mark.parametrize("context", [100, 512])
def test_the_context_holds_exactly(saying, context):
    outcome = run(saying(CHANT, loop=True, context=context))
    assert outcome.finish == "context"
    assert outcome.usage.prompt + outcome.usage.generated == context


@pytest.mark.parametrize("end", ["<|eot_id|>", "<|im_start|>", "<|end_of_text|>"])
def test_a_reply_ends_at_any_end_or_at_the_marker_of_another_turn(saying, end):
    outcome = run(saying(GARDEN, end=end))
    assert (outcome.text, outcome.finish) == ("garden party", "end")


def test_a_typed_marker_stays_text(saying):
    backend = saying(GARDEN)
    plain, marked = (run(backend, text) for text in ("x" * 10, "<|im_end|>"))
    assert marked.usage.prompt == plain.usage.prompt
    assert marked.started.prompt.controls == plain.started.prompt.controls


@pytest.mark.parametrize("strategy", ["weighted", "suffix"])
def test_a_reply_start_is_healed(saying, strategy):
    outcome = run(saying(GARDEN), start="gard", heal=strategy)
    assert outcome.chunks == ["gard", "en", " party"]
    assert (outcome.healing.chosen.piece, outcome.healing.remainder) == (b"garden", b"gard")
    assert outcome.healing.cuts[0].share == pytest.approx(1, abs=1e-3)
    assert b"".join(token.piece for token in outcome.healing.backed_over) == b"gard"


def test_the_healed_token_counts_toward_the_limit(saying):
    outcome = run(saying(GARDEN), start="gard", max_tokens=1)
    assert (outcome.text, outcome.finish) == ("garden", "length")


def test_a_stop_string_in_the_reply_start_does_not_count(saying):
    assert run(saying(GARDEN), start="gard", stop=["ar"]).text == "garden p"


def test_a_reply_goes_on_from_its_ids_and_from_an_alternative(saying):
    backend = saying(GARDEN)
    first = run(backend, start="gard", max_tokens=1)
    assert run(backend, **first.resumed()).chunks == ["garden", " party"]
    whole = run(backend, start="gard")
    other = run(backend, **whole.resumed([whole.tokens[0], whole.tokens[1].top[1]]))
    assert other.chunks == ["garden maybe", "garden", " party"]


def test_a_seed_gives_its_text_again(saying):
    backend = saying(CHANT, loop=True)
    texts = [run(backend, temperature=3.0, min_p=0.0, max_tokens=30, seed=seed).text for seed in (1, 2, 1)]
    assert texts[0] == texts[2] != texts[1]


def test_biases_and_penalties_change_the_choice_but_not_the_figures(saying):
    backend = saying(CHANT, loop=True)
    maybe = backend.tokenizer.token_id(b" maybe")
    biased = run(backend, logit_bias={str(maybe): 10.0}, max_tokens=1)
    assert biased.text == " maybe"
    assert math.exp(biased.tokens[0].logprob) == pytest.approx(0.03 / 1.06, abs=1e-3)
    for penalty in ({"repeat_penalty": 2.0}, {"presence_penalty": 10.0}):
        assert run(backend, max_tokens=4, **penalty).text == "one two three.  maybe"


def test_the_next_turn_reuses_the_cache(saying):
    backend = saying(GARDEN)
    first = run(backend, "A question that no other test asks")
    second = run(backend, turns("A question that no other test asks", first.text, "More"))
    assert second.usage.cached == first.usage.prompt
    assert second.all(Reading)[0].cached_characters == len(first.started.prompt.text)


def test_stop_keeps_the_reply_so_far_and_the_next_one_works(saying):
    backend = saying(CHANT, loop=True)
    outcome = stopped_at(backend, lambda so_far: len(so_far.tokens) == 2)
    assert (outcome.text, outcome.finish) == ("one two", "cancelled")
    assert run(backend, max_tokens=3).text == "one two three. "


def test_what_cannot_fit_is_refused_with_its_size_and_the_limit(saying):
    outcome = run(saying(GARDEN), "x" * 1000)
    assert outcome.events == [outcome.finished]
    assert "1,057 tokens" in outcome.finished.error and "384" in outcome.finished.error


def test_scoring_gives_each_token_its_probability_and_rank(saying):
    outcome = Outcome(list(score(saying(["ab"]), request(None, start="xy<|im_end|>", special=True))))
    first, *rest = outcome.all(Scored)
    assert (first.token.logprob, first.rank, outcome.finish) == (None, None, "end")
    assert [scored.token.piece for scored in rest] == [b"y", b"<|im_end|>"]
    for scored in rest:
        assert (scored.token.logprob, scored.rank) == (pytest.approx(-25 - math.log(1.06), abs=0.01), 5)


def test_a_whole_llama_3_turn(open_model, llama3_model):
    outcome = run(open_model(llama3_model), "Hi")
    assert outcome.started.prompt.text == (
        "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\nHi<|eot_id|>"
        "<|start_header_id|>assistant<|end_header_id|>\n\n"
    )
    assert (outcome.text, outcome.finish) == ("Hello 🦊!", "end")
    # A server gives no id for a token that ends inside a character.
    assert outcome.ids in ([9906, 11410, 99, 232, 0, 128009], [9906, None, None, 232, 0, 128009])
    assert "\ufffd" not in outcome.text and outcome.usage.prompt == 11


def test_the_real_model_heals_fran_into_france(open_model, smollm):
    backend = open_model(smollm)
    question = {"messages": "What is the capital of France?", "start": "The capital of Fran", "max_tokens": 3}
    healed = run(backend, **question)
    assert healed.text == "The capital of France is Paris"
    assert healed.healing.chosen.piece == b" France"
    assert max(healed.healing.cuts, key=lambda cut: cut.share or 0).remainder == b" Fran"
    unhealed = run(backend, heal="off", **question)
    assert "France" not in unhealed.text
    assert unhealed.ids[0] == healed.healing.unhealed.id

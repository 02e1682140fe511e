"""Drafting changes how many batches a reply takes, and nothing else."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.engine.local.drafting import Drafter
from tests.engine.driving import COSTS, assert_same_reply, batches_of, local, run

WORDS = ["one", " two", " three", " four", " five", " six", " seven"]


@pytest.fixture
def guessing(monkeypatch):
    """Replaces the drafter with one that always guesses `guess(the reply's ids so far)`."""

    def install(guess):
        class Guesser:
            def __init__(self, *arguments):
                self.ids = []
                self.accept = self.ids.append

            def draft(self, most):
                return guess(self.ids)[:most]

        monkeypatch.setattr("chatapp.engine.local.backend.Drafter", Guesser)

    return install


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
@pytest.mark.parametrize("temperature", [0.0, 0.8])
def test_right_and_wrong_guesses_give_the_same_tokens_with_true_probabilities(
    random_models, guessing, architecture, temperature
):
    options = {"max_tokens": 60, "temperature": temperature, "seed": 3}
    plain = run(local(random_models[architecture]), drafting=False, **options)
    chance = random.Random(0)
    guessing(lambda ids: [65 if chance.random() < 0.2 else right for right in plain.ids[len(ids) : len(ids) + 6]])
    backend = local(random_models[architecture])
    batches = batches_of(backend)
    drafted = run(backend, **options)
    assert len(batches) < 40
    assert_same_reply(drafted, plain)


def test_a_cache_that_refuses_to_take_a_draft_back_is_read_again(random_models, guessing):
    plain = run(local(random_models["llama"]), drafting=False, max_tokens=10)
    guessing(lambda ids: [65, 66])
    backend = local(random_models["llama"])
    rewind = backend.cache.context.rewind
    backend.cache.context.rewind = lambda length: not length and rewind(0)
    assert_same_reply(run(backend, max_tokens=10), plain)


@pytest.mark.parametrize(
    ("options", "context", "text", "finish"),
    [
        ({"stop": ["ee fo"]}, 512, "one two thr", "stop"),
        ({"max_tokens": 4}, 512, "one two three four", "length"),
        ({}, 512, "".join(WORDS), "end"),
        ({}, 16, "one two three four", "context"),
    ],
)
def test_stop_strings_limits_and_the_end_hold_inside_a_draft(scripted, guessing, options, context, text, finish):
    backend = local(scripted(WORDS), context=context)
    script = [backend.tokenizer.token_id(piece) for piece in (*WORDS, "<|im_end|>", *WORDS)]
    guessing(lambda ids: script[len(ids) :])
    batches = batches_of(backend)
    outcome = run(backend, None, start="x" * 12, heal="off", **options)
    assert (outcome.text[12:], outcome.finish) == (text, finish)
    assert len(batches) == 2 and len(backend.cache.ids) <= context


def test_drafting_keeps_the_samplers_distribution(scripted, guessing):
    backend = local(scripted(["one"], loop=True))
    one = backend.tokenizer.token_id(b"one")
    guessing(lambda ids: [one] * 4)
    options = {"temperature": 3.0, "top_k": 4, "top_p": 1.0, "min_p": 0.0, "max_tokens": 200}
    batches = batches_of(backend)
    counts = Counter(token.piece for seed in range(15) for token in run(backend, seed=seed, **options).tokens)
    assert len(batches) < 0.7 * counts.total()
    weights = np.array([1, 0.03, 0.02, 0.01]) ** (1 / 3)
    expected = weights / weights.sum() * counts.total()
    seen = np.array([counts[piece] for piece in (b"one", b" maybe", b" perhaps", b" surely")])
    # Chi-squared with three degrees of freedom passes this once in a thousand times.
    assert ((seen - expected) ** 2 / expected).sum() < 16.27


def test_a_repeated_reply_is_drafted_from_its_earlier_version(random_models):
    backend = local(random_models["llama"])
    options = {"max_tokens": 80, "temperature": 1.0, "seed": 1}
    plain = run(backend, drafting=False, **options)
    batches = batches_of(backend)
    assert_same_reply(run(backend, earlier=(tuple(plain.ids),), **options), plain)
    assert len(batches) < 40


def test_the_real_model_copies_code_the_same_with_and_without_drafting(real):
    code = "def area(width, height):\n    if width < 0:\n        raise ValueError(width)\n    return width * height\n"
    options = {"start": f"{code}\n# The same again:\ndef area(", "heal": "off", "max_tokens": 24}
    plain = run(real, None, drafting=False, **options)
    batches = batches_of(real)
    assert_same_reply(run(real, None, **options), plain, tolerance=0.15)
    assert len(batches) < 18


@given(st.lists(st.integers(0, 3), min_size=1), st.lists(st.lists(st.integers(0, 3))), st.lists(st.integers(0, 3)))
def test_a_draft_is_known_ids_within_its_limit(prompt, earlier, reply):
    drafter = Drafter(prompt, earlier, len(reply), COSTS)
    for count, token_id in enumerate(reply, 1):
        drafter.accept(token_id)
        draft = drafter.draft(len(reply) - count)
        assert len(draft) <= len(reply) - count and set(draft) <= {0, 1, 2, 3}

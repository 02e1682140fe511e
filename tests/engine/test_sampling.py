import ctypes
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.chat.settings import Settings
from chatapp.engine.pipeline.sampling import PENALTY_WINDOW, Sampler, best_first
from chatapp.errors import UsageError
from chatapp.llamacpp.library import api

SIZE = 700
DRAWS = 100


def llama_cpp_distribution(settings, logits, history):
    chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
    biases = (api.llama_logit_bias * len(settings.logit_bias))(*((int(k), v) for k, v in settings.logit_bias.items()))
    for sampler in (
        api.llama_sampler_init_logit_bias(SIZE, len(biases), biases),
        api.llama_sampler_init_penalties(SIZE, PENALTY_WINDOW, settings.repeat_penalty, 0, settings.presence_penalty),
        api.llama_sampler_init_top_k(settings.top_k),
        api.llama_sampler_init_top_p(settings.top_p, 1),
        api.llama_sampler_init_min_p(settings.min_p, 1),
        api.llama_sampler_init_temp(settings.temperature),
        api.llama_sampler_init_dist(0),
    ):
        api.llama_sampler_chain_add(chain, sampler)
    for token_id in history:
        api.llama_sampler_accept(chain, token_id)
    data = (api.llama_token_data * SIZE)(*((token_id, logit, 0) for token_id, logit in enumerate(logits)))
    candidates = api.llama_token_data_array(data, SIZE, -1, False)
    api.llama_sampler_apply(chain, ctypes.byref(candidates))
    distribution = np.zeros(SIZE)
    for candidate in candidates.data[: candidates.size]:
        distribution[candidate.id] = candidate.p
    api.llama_sampler_free(chain)
    return distribution


@given(
    st.builds(
        Settings,
        temperature=st.sampled_from([0.0, 0.2, 0.8, 5.0]),
        top_k=st.sampled_from([0, 1, 5, 40, 600, 10_000]),
        top_p=st.sampled_from([0.0, 0.5, 0.95, 1.0]),
        min_p=st.sampled_from([0.0, 0.05, 0.5, 1.0]),
        repeat_penalty=st.sampled_from([1.0, 0.7, 1.5]),
        presence_penalty=st.sampled_from([0.0, -1.0, 2.0]),
        logit_bias=st.dictionaries(st.integers(0, SIZE - 1).map(str), st.sampled_from([-100.0, 3.0, 9.0]), max_size=3),
    ),
    st.integers(0, 1000),
    st.sampled_from([-20, 0]),
)
def test_the_distribution_is_that_of_llama_cpps_own_samplers(settings, seed, offset):
    chance = np.random.default_rng(seed)
    logits = chance.normal(offset, 3, SIZE).astype(np.float32)
    history = chance.choice(np.argsort(-logits)[:100], 100).tolist()
    sampler = Sampler(settings, 0, SIZE)
    scores = sampler.adjusted(logits, history)
    # Evenly spaced random numbers give each token its share, to within one draw.
    with mock.patch("random.Random.random", side_effect=(np.arange(DRAWS) + 0.5) / DRAWS):
        counts = np.bincount([sampler.choose(scores) for _ in range(DRAWS)], minlength=SIZE)
    expected = llama_cpp_distribution(settings, logits, history)
    assert not counts[expected == 0].any()
    order = np.argsort(-scores, kind="stable")
    assert np.abs(np.cumsum((counts / DRAWS - expected)[order])).max() <= 0.51 / DRAWS


@given(st.integers(1, 3000), st.integers(1, 600), st.sampled_from([2, 50, 10**6]), st.integers(0, 1000))
def test_best_first_is_a_stable_sort(size, count, distinct, seed):
    scores = np.random.default_rng(seed).integers(distinct, size=size).astype(np.float32)
    scores[scores == 0] = -np.inf
    assert best_first(scores, count).tolist() == sorted(range(size), key=lambda index: -scores[index])[:count]


def test_a_suppressed_token_is_never_chosen_and_the_logits_stay_as_they_are():
    logits = np.array([0, 9, 1], np.float32)
    sampler = Sampler(Settings(temperature=0.0, logit_bias={"1": 1000.0}), 0, 3, suppressed_ids=[1])
    assert sampler.choose(sampler.adjusted(logits, [])) == 2
    assert logits.tolist() == [0, 9, 1]


def test_a_bias_for_an_unknown_id_is_refused():
    with pytest.raises(UsageError, match="token 3, but the last id is 2"):
        Sampler(Settings(logit_bias={"3": 1.0}), 0, 3)

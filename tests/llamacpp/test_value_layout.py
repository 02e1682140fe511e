import numpy as np
import pytest

from chatapp.llamacpp.context import Context
from chatapp.llamacpp.model import Model
from chatapp.llamacpp.stop import StopFlag
from chatapp.llamacpp.value_layout import transpose_values
from tests.engine.driving import local, run
from tests.engine.random_models import ARCHITECTURES, random_model

IDS = list(range(500, 570))


@pytest.fixture(scope="module")
def context(smollm):
    return Context(Model(smollm), 256, 1, StopFlag())


def next_logits(context):
    logits = context.evaluate([30], len(IDS), 1)[0].copy()
    context.rewind(len(IDS))
    return logits


def test_the_state_is_carried_over_in_both_directions(context):
    context.rewind(0)
    context.evaluate(IDS, 0, 0)
    plain = next_logits(context)
    context.use_flash_attention(True)
    assert context.has_flash_attention
    assert np.corrcoef(next_logits(context), plain)[0, 1] > 0.999
    context.use_flash_attention(False)
    assert np.array_equal(next_logits(context), plain)


def test_a_state_saved_with_flash_attention_loads_without_it(context, tmp_path):
    context.rewind(0)
    context.use_flash_attention(True)
    context.evaluate(IDS, 0, 0)
    assert context.save(tmp_path / "state")
    saved = next_logits(context)
    context.rewind(0)
    context.use_flash_attention(True)
    assert context.load(tmp_path / "state")
    assert np.array_equal(next_logits(context), saved)


@pytest.mark.parametrize("change", [lambda state: state[:-1], lambda state: state + b"\0", lambda state: state[:20]])
def test_any_other_format_is_refused(context, change):
    context.rewind(0)
    context.evaluate(IDS[:2], 0, 0)
    with pytest.raises(ValueError):
        transpose_values(change(context._state(0)))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_switch_never_changes_what_other_kinds_of_cache_hold(architecture, tmp_path):
    context = Context(Model(random_model(tmp_path / "random.gguf", architecture)), 128, 1, StopFlag())
    ids, logits = list(range(40, 80)), []
    for switches in (False, True):
        context.rewind(0)
        context.evaluate(ids, 0, 0)
        for wanted in (True, False) if switches else ():
            context.use_flash_attention(wanted)
        logits.append(context.evaluate([50], len(ids), 1).copy())
    assert np.array_equal(*logits)


def test_a_long_prompt_is_read_with_flash_attention_and_the_reply_written_without(smollm, monkeypatch):
    question = "Paris is a large city. " * 25 + "What is the capital of France?"
    expected = run(local(smollm, context=512), question, max_tokens=6).text
    monkeypatch.setattr("chatapp.engine.local.backend._WORTH_FLASH_ATTENTION", 0)
    backend, modes = local(smollm, context=512), []
    context, evaluate = backend.cache.context, backend.cache.context.evaluate
    context.evaluate = lambda *batch: modes.append(context.has_flash_attention) or evaluate(*batch)
    assert run(backend, question, max_tokens=6).text == expected
    assert modes[0] and not any(modes[1:])

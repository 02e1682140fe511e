import gc

import numpy as np
import pytest

from chatapp.errors import ChatappError
from chatapp.llamacpp.context import Context
from chatapp.llamacpp.library import api
from chatapp.llamacpp.model import Model
from chatapp.llamacpp.stop import StopFlag, StoppedError
from tests.engine.random_models import WINDOW, random_model

IDS = list(range(40, 120))


@pytest.fixture
def opened(tmp_path):
    def context(architecture="llama", stop=None):
        path = tmp_path / f"{architecture}.gguf"
        return Context(Model(path if path.exists() else random_model(path, architecture)), 256, 1, stop or StopFlag())

    return context


def close(first, second):
    return np.allclose(first, second, atol=0.02)


def test_a_batch_gives_the_logits_of_its_last_rows_in_order(opened):
    together, apart = opened(), opened()
    rows = together.evaluate(IDS, 0, 3)
    assert len(apart.evaluate(IDS[:-3], 0, 0)) == 0
    for position, row in enumerate(rows, len(IDS) - 3):
        assert close(apart.evaluate([IDS[position]], position, 1)[0], row)


@pytest.mark.parametrize("token_id", [-1, 10**6])
def test_an_id_out_of_range_is_refused(opened, token_id):
    with pytest.raises(ChatappError, match=f"no token {token_id}"):
        opened().evaluate([1, token_id], 0, 1)


def test_a_full_context_is_an_error(opened):
    context = opened()
    context.evaluate([1] * 256, 0, 0)
    with pytest.raises(ChatappError, match="could not evaluate"):
        context.evaluate([1], 256, 1)


def test_the_stop_flag_interrupts_llama_cpp_itself(opened):
    stop = StopFlag()
    context = opened(stop=stop)
    stop.set()
    with pytest.raises(StoppedError):
        context.evaluate(IDS, 0, 1)
    stop.clear()
    assert context.rewind(0) and len(context.evaluate(IDS, 0, 1)) == 1


@pytest.mark.parametrize("architecture", ["mamba", "jamba"])
def test_a_recurrent_state_returns_to_a_checkpoint_but_does_not_rewind(opened, architecture):
    context = opened(architecture)
    context.evaluate(IDS[:50], 0, 0)
    checkpoint = context.checkpoint()
    logits = context.evaluate(IDS[50:], 50, 1).copy()
    assert not context.rewind(50)
    assert context.return_to(checkpoint, 50)
    assert close(context.evaluate(IDS[50:], 50, 1), logits)


def test_a_restored_sliding_window_rewinds_only_as_far_as_it_is_whole(opened, tmp_path):
    context, restored = opened("gemma2"), opened("gemma2")
    logits = context.evaluate(IDS, 0, 1).copy()
    assert context.save(tmp_path / "state") and restored.load(tmp_path / "state")
    assert not restored.rewind(len(IDS) - WINDOW // 2)
    assert restored.rewind(len(IDS) - 1)
    assert close(restored.evaluate(IDS[-1:], len(IDS) - 1, 1), logits)
    assert context.rewind(5)


def test_a_file_that_is_no_state_is_not_loaded(opened, tmp_path):
    (tmp_path / "state").write_bytes(b"no state" * 10)
    assert not opened().load(tmp_path / "state")
    assert not opened().load(tmp_path / "missing")


def test_a_context_is_freed_before_its_model(opened, monkeypatch):
    gc.collect()
    freed = []
    for name in ("llama_free", "llama_model_free"):
        free = getattr(api, name)
        monkeypatch.setattr(api, name, lambda pointer, name=name, free=free: (freed.append(name), free(pointer)))
    context = opened()
    context.cycle = context
    del context
    gc.collect()
    assert freed == ["llama_free", "llama_model_free"]

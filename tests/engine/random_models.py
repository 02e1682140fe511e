"""Tiny models with random weights, one for each kind of cache. What they say depends on all that they have read."""

import gguf
import numpy as np

from tests.support.scripted import MARKERS, add_own_vocabulary, finish

# Attention, recurrent, hybrid and sliding-window.
ARCHITECTURES = ("llama", "mamba", "jamba", "gemma2")
WINDOW = 32
_WIDTH, _INNER, _STATE, _KERNEL, _RANK = 32, 64, 16, 4, 4
_PIECES = ("garden", "gardener", " the", " then", "den", "東京")


def random_model(path, architecture, seed=0, scale=1.0):
    writer = gguf.GGUFWriter(path, architecture)
    size, *_ = add_own_vocabulary(writer, pieces=_PIECES)
    chance = np.random.default_rng(seed)

    def matrix(rows, columns):
        return (chance.normal(size=(rows, columns)) * scale / columns**0.5).astype(np.float32)

    def ones(length):
        return np.ones(length, np.float32)

    writer.add_context_length(2048)
    writer.add_embedding_length(_WIDTH)
    writer.add_block_count(2)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_head_count(0 if architecture == "mamba" else 1)
    if architecture == "jamba":
        writer.add_head_count_kv([0, 1])
    if architecture == "gemma2":
        writer.add_sliding_window(WINDOW)
    if architecture in ("mamba", "jamba"):
        writer.add_ssm_conv_kernel(_KERNEL)
        writer.add_ssm_inner_size(_INNER)
        writer.add_ssm_state_size(_STATE)
        writer.add_ssm_time_step_rank(_RANK)

    tensors = {"token_embd.weight": matrix(size, _WIDTH), "output_norm.weight": 3 * ones(_WIDTH)}
    # A marker's logit is near 0, so it is never the likeliest, and no reply ends early.
    tensors["token_embd.weight"][256 : 256 + len(MARKERS)] *= 0.05
    if architecture != "gemma2":
        tensors["output.weight"] = np.roll(tensors["token_embd.weight"], 1, axis=1)
    for layer in range(2):
        own = {"attn_norm.weight": ones(_WIDTH)}
        if architecture == "mamba" or (architecture, layer) == ("jamba", 0):
            own |= {
                "ssm_in.weight": matrix(2 * _INNER, _WIDTH),
                "ssm_conv1d.weight": matrix(_INNER, _KERNEL),
                "ssm_conv1d.bias": 0 * ones(_INNER),
                "ssm_x.weight": matrix(_RANK + 2 * _STATE, _INNER),
                "ssm_dt.weight": matrix(_INNER, _RANK),
                "ssm_dt.bias": -ones(_INNER),
                "ssm_a": np.full((_INNER, _STATE), -0.01, np.float32),
                "ssm_d": ones(_INNER),
                "ssm_out.weight": matrix(_WIDTH, _INNER),
            }
            if architecture == "jamba":
                lengths = {"dt": _RANK, "b": _STATE, "c": _STATE}
                own |= {f"ssm_{name}_norm.weight": ones(length) for name, length in lengths.items()}
        else:
            own |= {f"attn_{name}.weight": matrix(_WIDTH, _WIDTH) for name in ("q", "k", "v", "output")}
        if architecture != "mamba":
            own |= {f"ffn_{name}.weight": matrix(_WIDTH, _WIDTH) for name in ("gate", "up", "down")}
            own["ffn_norm.weight"] = ones(_WIDTH)
        if architecture == "gemma2":
            own |= {f"post_{name}_norm.weight": ones(_WIDTH) for name in ("attention", "ffw")}
        tensors |= {f"blk.{layer}.{name}": tensor for name, tensor in own.items()}
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor)
    finish(writer)
    return path

"""The Llama architecture: what config.json says, and where each of its tensors goes in a GGUF."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gguf import GGUFWriter, RopeScalingType
from numpy.typing import NDArray

from chatapp.errors import ChatappError

# Settings that change the computation, each with the only value that llama.cpp's Llama supports.
_FIXED = frozendict(hidden_act="silu", partial_rotary_factor=1, rope_interleaved=False) | dict.fromkeys(
    ("quantization_config", "quantization", "auto_map")
)
# These limits are far above any real model, and low enough that a config alone cannot use up the memory.
_MOST = frozendict(vocab_size=2**21, head_dim=2**12)


class NotImportableError(ChatappError):
    """Says only why a model cannot be imported. The importer adds the model's name and what to do."""


@dataclass(frozen=True)
class Slot:
    """A tensor that the architecture needs."""

    source: str
    target: str
    shape: tuple[int, ...]
    rotary: bool = False


class Llama:
    def __init__(self, config: dict[str, Any]) -> None:
        """Read a config.json. Absent keys take the defaults of transformers' LlamaConfig."""
        kind = config.get("architectures") or config.get("model_type")
        if kind not in (["LlamaForCausalLM"], "llama"):
            found = ", ".join(map(str, kind)) if isinstance(kind, list) else kind or "not named in config.json"
            raise NotImportableError(f"its architecture is {found}, and only LlamaForCausalLM can be imported")
        rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
        if not isinstance(rope, dict):
            raise NotImportableError("the rope settings in its config.json are not an object")
        config = config | {key: rope[key] for key in ("rope_theta", "partial_rotary_factor") if key in rope}
        for key, only in _FIXED.items():
            if config.get(key) not in (None, only):
                raise NotImportableError(f"its config.json sets {key}, in a way that the importer does not support")
        rope_type = rope.get("rope_type", rope.get("type", "default"))
        if rope_type not in ("default", "linear", "llama3"):
            raise NotImportableError(f"its rope scaling is {rope_type!r}, and only linear and llama3 can be imported")

        self.width, self.heads = _count(config, "hidden_size"), _count(config, "num_attention_heads")
        self.kv_heads = _count(config, "num_key_value_heads", self.heads)
        self.head_size = _count(config, "head_dim", self.width // self.heads)
        if self.heads % self.kv_heads or self.head_size % 2:
            raise NotImportableError("the sizes of its attention heads in config.json do not fit together")
        self.vocabulary_size = _count(config, "vocab_size")
        self.context = _count(config, "max_position_embeddings", 2048)
        self.layers = _count(config, "num_hidden_layers")
        self.feed_forward = _count(config, "intermediate_size")
        self.norm_epsilon = _amount(config, "rms_norm_eps", 1e-6)
        self.rope_base = _amount(config, "rope_theta", 10_000.0)
        self.rope_linear_factor = _amount(rope, "factor") if rope_type == "linear" else None
        self.rope_divisors = _llama3_divisors(rope, self.rope_base, self.head_size) if rope_type == "llama3" else None
        self.tied = bool(config.get("tie_word_embeddings"))
        self.attention_bias, self.mlp_bias = bool(config.get("attention_bias")), bool(config.get("mlp_bias"))

    def slots(self) -> Iterator[Slot]:
        width, inner = self.width, self.feed_forward
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        layer = (
            ("input_layernorm", "attn_norm", (width,), False),
            ("self_attn.q_proj", "attn_q", (queries, width), self.attention_bias),
            ("self_attn.k_proj", "attn_k", (keys, width), self.attention_bias),
            ("self_attn.v_proj", "attn_v", (keys, width), self.attention_bias),
            ("self_attn.o_proj", "attn_output", (width, queries), self.attention_bias),
            ("post_attention_layernorm", "ffn_norm", (width,), False),
            ("mlp.gate_proj", "ffn_gate", (inner, width), self.mlp_bias),
            ("mlp.up_proj", "ffn_up", (inner, width), self.mlp_bias),
            ("mlp.down_proj", "ffn_down", (width, inner), self.mlp_bias),
        )
        yield Slot("model.embed_tokens.weight", "token_embd.weight", (self.vocabulary_size, width))
        for index in range(self.layers):
            for source_part, target_part, shape, has_bias in layer:
                source, target = f"model.layers.{index}.{source_part}", f"blk.{index}.{target_part}"
                rotary = target_part in ("attn_q", "attn_k")
                yield Slot(f"{source}.weight", f"{target}.weight", shape, rotary)
                if has_bias:
                    yield Slot(f"{source}.bias", f"{target}.bias", shape[:1], rotary)
        yield Slot("model.norm.weight", "output_norm.weight", (width,))
        if not self.tied:
            yield Slot("lm_head.weight", "output.weight", (self.vocabulary_size, width))

    def describe(self, writer: GGUFWriter) -> None:
        writer.add_vocab_size(self.vocabulary_size)
        writer.add_context_length(self.context)
        writer.add_block_count(self.layers)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.feed_forward)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_layer_norm_rms_eps(self.norm_epsilon)
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(self.rope_base)
        if self.rope_linear_factor:
            writer.add_rope_scaling_type(RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self.rope_linear_factor)


def _llama3_divisors(rope: dict[str, Any], base: float, head_size: int) -> NDArray[np.float32]:
    """What each rotary frequency is divided by: 1 for fast ones, `factor` for slow ones, and a blend between."""
    frequencies = base ** (-np.arange(0, head_size, 2) / head_size)
    turns = _count(rope, "original_max_position_embeddings") * frequencies / (2 * math.pi)
    low, high = _amount(rope, "low_freq_factor"), _amount(rope, "high_freq_factor")
    return (1 / np.interp(turns, [low, high], [1 / _amount(rope, "factor"), 1])).astype(np.float32)


def _count(config: dict[str, Any], key: str, default: int | None = None) -> int:
    value, most = default if config.get(key) is None else config[key], _MOST.get(key, 2**31 - 1)
    if type(value) is not int or not 0 < value <= most:
        raise NotImportableError(f"{key} in its config.json is not a whole number from 1 to {most:,}")
    return value


def _amount(config: dict[str, Any], key: str, default: float | None = None) -> float:
    value = config.get(key, default)
    if not isinstance(value, (int, float)) or not 1e-30 < value < 1e30:
        raise NotImportableError(f"{key} in its config.json is not a positive number")
    return float(value)

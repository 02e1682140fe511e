"""A tiny random Llama in the layout of transformers, and a slow, obvious forward pass for it."""

import json

import numpy as np
from gguf.vocab import bytes_to_unicode

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 264,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100.0,
    "eos_token_id": 258,
}
FLAGS = {"lstrip": False, "rstrip": False, "single_word": False, "normalized": False}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
TOKENIZER = {
    "added_tokens": [
        {"id": id_, "content": text, "special": id_ < 259, **FLAGS}
        for id_, text in enumerate(["<s>", "</s>", "<|turn|>", "<think>"], 257)
    ],
    "pre_tokenizer": BYTE_LEVEL,
    "decoder": BYTE_LEVEL,
    "model": {
        "type": "BPE",
        "vocab": {letter: byte for byte, letter in bytes_to_unicode().items()} | {"hi": 256},
        "merges": [["h", "i"]],
    },
}
TOKENIZER_CONFIG = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": "{{ messages }}"}


def random_weights(config):
    width, inner = config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim", width // config["num_attention_heads"])
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    for layer in range(config["num_hidden_layers"]):
        for part, shape in {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, queries),
            "mlp.gate_proj": (inner, width),
            "mlp.up_proj": (inner, width),
            "mlp.down_proj": (width, inner),
        }.items():
            shapes[f"model.layers.{layer}.{part}.weight"] = shape
            if len(shape) == 2 and config.get("mlp_bias" if "mlp" in part else "attention_bias"):
                shapes[f"model.layers.{layer}.{part}.bias"] = shape[:1]
    random = np.random.default_rng(0)
    return {
        name: (random.normal(size=shape) * (0.15 if len(shape) == 2 else 0.3) + ("norm" in name)).astype("<f4")
        for name, shape in shapes.items()
    }


def safetensors_bytes(weights, dtype="F32"):
    table, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        stored = (
            (values.view("<u4") >> 16).astype("<u2") if dtype == "BF16" else values.astype(f"<f{int(dtype[1:]) // 8}")
        )
        table[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [len(data), len(data) + stored.nbytes]}
        data += stored.tobytes()
    return with_table(table, data)


def with_table(table, data=b""):
    header = json.dumps(table).encode()
    return len(header).to_bytes(8, "little") + header + data


def write_tiny(folder, config=None, *, weights=None, dtype="F32", shards=1, tokenizer=None, tokenizer_config=None):
    config = CONFIG | (config or {})
    weights = weights or random_weights(config)
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "config.json": config,
        "tokenizer.json": TOKENIZER | (tokenizer or {}),
        "tokenizer_config.json": TOKENIZER_CONFIG | (tokenizer_config or {}),
    }
    homes = {name: f"model-{index % shards + 1:05}-of-{shards:05}.safetensors" for index, name in enumerate(weights)}
    if shards == 1:
        homes = dict.fromkeys(weights, "model.safetensors")
    else:
        files["model.safetensors.index.json"] = {"metadata": {}, "weight_map": homes}
    for file in set(homes.values()):
        (folder / file).write_bytes(safetensors_bytes({n: w for n, w in weights.items() if homes[n] == file}, dtype))
    for file, value in files.items():
        (folder / file).write_text(json.dumps(value))
    return folder


def reference_logits(config, weights, ids):
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    size = config.get("head_dim", config["hidden_size"] // heads)
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    frequencies = rope.get("rope_theta", config["rope_theta"]) ** (-np.arange(0, size, 2) / size)
    if rope.get("rope_type") == "linear":
        frequencies /= rope["factor"]
    if rope.get("rope_type") == "llama3":
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
        kept = ((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"])).clip(0, 1)
        frequencies *= kept + (1 - kept) / rope["factor"]
    angles = np.tile(np.outer(np.arange(len(ids)), frequencies), 2)

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[f"{name}.weight"]

    def split(x, count):
        return x.reshape(len(ids), count, size).swapaxes(0, 1).repeat(heads // count, axis=0)

    def rotate(x):
        return x * np.cos(angles) + np.concatenate([-x[..., size // 2 :], x[..., : size // 2]], -1) * np.sin(angles)

    x = weights["model.embed_tokens.weight"][ids]
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (
            split(linear(h, f"{layer}.self_attn.{part}_proj"), heads if part == "q" else kv_heads) for part in "qkv"
        )
        attention = np.tril(np.exp(rotate(q) @ rotate(k).swapaxes(1, 2) / np.sqrt(size)))
        mixed = (attention / attention.sum(-1, keepdims=True)) @ v
        x = x + linear(mixed.swapaxes(0, 1).reshape(len(ids), -1), f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate = linear(h, f"{layer}.mlp.gate_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * linear(h, f"{layer}.mlp.up_proj"), f"{layer}.mlp.down_proj")
    return linear(norm(x, "model.norm"), "model.embed_tokens" if config.get("tie_word_embeddings") else "lm_head")

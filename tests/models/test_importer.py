import copy
import json
import tracemalloc

import gguf
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chatapp.errors import ChatappError
from chatapp.llamacpp.context import Context, StopFlag
from chatapp.llamacpp.model import Model
from chatapp.models.convert.importer import import_safetensors
from chatapp.tokens import open_tokenizer
from chatapp.tokens.presplit import LLAMA3
from tests.models.tiny import (
    BYTE_LEVEL,
    CONFIG,
    FLAGS,
    TOKENIZER,
    TOKENIZER_CONFIG,
    random_weights,
    reference_logits,
    write_tiny,
)
from tests.support.places import ROOT, vocabulary_file

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
VARIANTS = {
    "plain": ({}, {}),
    "float16 shards": ({}, {"dtype": "F16", "shards": 3}),
    "tied bfloat16": ({"tie_word_embeddings": True}, {"dtype": "BF16"}),
    "biases": ({"attention_bias": True, "mlp_bias": True}, {}),
    "wide heads": ({"head_dim": 32}, {}),
    "rows that fill no block": ({"intermediate_size": 72}, {}),
    "linear rope": ({"rope_scaling": {"rope_type": "linear", "factor": 4.0}}, {}),
    "llama3 rope": ({"rope_scaling": LLAMA3_ROPE}, {}),
    "rope_parameters": ({"rope_parameters": LLAMA3_ROPE | {"rope_theta": 5000.0}}, {}),
}
TEXT = "Hello, wörld! It's 12345 o'clock:\n\n    def f(x):  return x  # 🦊 日本語"


def imported(folder, report=lambda *_: None):
    path = folder.parent / "out" / "tiny-Q8_0.gguf"
    import_safetensors(folder, path, report)
    return path


def refused(folder):
    with pytest.raises(ChatappError) as caught:
        imported(folder)
    assert not list(folder.parent.glob("out/*"))
    return str(caught.value)


def field(path, key):
    return gguf.GGUFReader(path).fields[key].contents()


@pytest.mark.parametrize(("config", "storage"), VARIANTS.values(), ids=VARIANTS)
def test_llama_cpp_computes_the_same_logits(tmp_path, config, storage):
    path, ids = imported(write_tiny(tmp_path / "tiny", config, **storage)), list(range(40, 240, 5))
    context = Context(Model(path), 64, 1, StopFlag())
    expected = reference_logits(CONFIG | config, random_weights(CONFIG | config), ids)
    # Quantizing moves the logits by up to a twentieth, and a wrong rope or row order by far more.
    assert np.linalg.norm(context.evaluate(ids, 0, len(ids)) - expected) < 0.1 * np.linalg.norm(expected)


def test_the_real_model_knows_a_capital(smollm, smollm_folder):
    tokenizer = open_tokenizer(smollm)
    assert tokenizer.encode(TEXT) == open_tokenizer(smollm_folder).encode(TEXT)
    context = Context(Model(smollm), 64, 1, StopFlag())
    logits = context.evaluate(tokenizer.encode("The capital of France is"), 0, 1)
    assert [logits.argmax()] == tokenizer.encode(" Paris")


def test_memory_does_not_grow_with_a_tensor(tmp_path):
    folder = write_tiny(tmp_path / "tiny", {"intermediate_size": 2**16, "num_hidden_layers": 1}, dtype="BF16")
    tracemalloc.start()
    imported(folder, lambda what, done, total: done or tracemalloc.reset_peak())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**16 * 64


def test_progress_is_one_phase_that_reaches_its_total(tiny, reports):
    imported(tiny, reports)
    done = [done for _, done, _ in reports]
    assert len(reports.sentences) == 1
    assert done == sorted(done)
    assert done[-1] == reports[0][2] > 0


def test_an_interrupted_import_leaves_the_old_file_and_nothing_else(tiny):
    path = imported(tiny)
    before = path.read_bytes()

    def interrupt(what, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        imported(tiny, interrupt)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_tokens_template_and_sampling_are_carried_over(tiny):
    (tiny / "generation_config.json").write_text('{"eos_token_id": [258, 259], "temperature": 0.5, "top_k": 20}')
    (tiny / "chat_template.jinja").write_text("the file wins")
    path, kind = imported(tiny), gguf.TokenType
    types = [kind.NORMAL, *[kind.CONTROL] * 3, kind.USER_DEFINED, *[kind.UNUSED] * 3]
    assert field(path, "tokenizer.ggml.token_type")[256:] == types
    assert [field(path, f"tokenizer.ggml.{name}_token_id") for name in ("bos", "eos", "eot")] == [257, 258, 259]
    assert field(path, "tokenizer.ggml.add_bos_token") is False
    assert field(path, "tokenizer.chat_template") == "the file wins"
    assert (field(path, "general.sampling.temp"), field(path, "general.sampling.top_k")) == (0.5, 20)


def test_a_llama_3_tokenizer_keeps_its_split_and_its_bos(tmp_path):
    split = {"type": "Split", "pattern": {"Regex": LLAMA3}, "behavior": "Isolated", "invert": False}
    adds_bos = {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]}
    tokenizer = {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, BYTE_LEVEL | {"use_regex": False}]},
        "post_processor": {"type": "Sequence", "processors": [BYTE_LEVEL, adds_bos]},
        "model": TOKENIZER["model"] | {"ignore_merges": True},
    }
    templates = {"chat_template": [{"name": "tool_use", "template": "a"}, {"name": "default", "template": "b"}]}
    path = imported(write_tiny(tmp_path / "tiny", tokenizer=tokenizer, tokenizer_config=templates))
    assert field(path, "tokenizer.ggml.pre") == "llama-bpe"
    assert field(path, "tokenizer.ggml.add_bos_token") is True
    assert field(path, "tokenizer.chat_template") == "b"


def test_a_sentencepiece_tokenizer_gives_the_ids_of_llama_2(tmp_path):
    original = vocabulary_file("llama-spm")
    fields = gguf.GGUFReader(original).fields
    texts, scores = fields["tokenizer.ggml.tokens"].contents(), fields["tokenizer.ggml.scores"].contents()
    ids = {text: id_ for id_, text in enumerate(texts)}
    halves = [(text[:cut], text[cut:]) for text in texts for cut in range(1, len(text))]
    merges = sorted((m for m in halves if m[0] in ids and m[1] in ids), key=lambda m: -scores[ids["".join(m)]])
    steps = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    tokenizer = {
        "added_tokens": [{"id": id_, "content": texts[id_], "special": True} for id_ in range(3)],
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": None,
        "model": {"type": "BPE", "byte_fallback": True, "vocab": ids, "merges": merges},
    }
    path = imported(write_tiny(tmp_path / "tiny", {"vocab_size": len(ids), "eos_token_id": 2}, tokenizer=tokenizer))
    text = TEXT + (ROOT / "README.md").read_text(encoding="utf-8")
    assert open_tokenizer(path).encode(text) == open_tokenizer(original).encode(text)


def test_files_saved_with_a_bom_and_crlf_give_the_same_model(tiny):
    clean = imported(tiny).read_bytes()
    for path in tiny.glob("*.json"):
        text = json.dumps(json.loads(path.read_text()), indent=1) + "\n\n"
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert imported(tiny).read_bytes() == clean


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"architectures": ["Qwen2ForCausalLM"]}, "Qwen2ForCausalLM"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"rope_scaling": {"type": "yarn", "factor": 4}}, "yarn"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ({"num_key_value_heads": 3}, "heads"),
        ({"num_hidden_layers": 10**9}, "lacks the tensor model.layers.2."),
        ({"num_hidden_layers": 1}, "'model.layers.1."),
        ({"intermediate_size": 128}, "shape"),
        ({"vocab_size": 10**9}, "vocab_size"),
        ({"vocab_size": 100}, "beyond"),
        ({"tie_word_embeddings": True}, "they differ"),
        ({"eos_token_id": [1, 2, 3]}, "4 end-of-sequence"),
    ],
)
def test_a_config_that_cannot_be_honoured_is_refused_by_name(tmp_path, config, cause):
    assert cause in refused(write_tiny(tmp_path / "tiny", config, weights=random_weights(CONFIG)))


@pytest.mark.parametrize(
    ("tokenizer", "cause"),
    [
        ({"model": {"type": "Unigram"}}, "Unigram"),
        ({"normalizer": {"type": "Lowercase"}}, "normalizes or splits"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "normalizes or splits"),
        ({"pre_tokenizer": BYTE_LEVEL | {"add_prefix_space": True}}, "normalizes or splits"),
        ({"added_tokens": [{"id": 258, "content": "</s>", **FLAGS, "rstrip": True}]}, "spaces around it"),
        ({"added_tokens": [{"id": 258, "content": "\ud800"}]}, "Unicode"),
        ({"model": None}, "malformed"),
        ({"model": {"vocab": {"a": "1"}, "merges": []}}, "malformed (Expected `int`"),
        ({"model": {"vocab": {}, "merges": ["a b c"]}}, "merges[0]"),
        ({"added_tokens": [{"id": 258}]}, "`content`"),
        ({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [5]}}, "normalizes or splits"),
    ],
)
def test_a_tokenizer_that_llama_cpp_would_run_differently_is_refused(tmp_path, tokenizer, cause):
    assert cause in refused(write_tiny(tmp_path / "tiny", tokenizer=tokenizer))


def test_a_fault_in_the_importer_is_not_blamed_on_the_files(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("chatapp.models.convert.vocabulary._split_name", None)
    with pytest.raises(TypeError):
        import_safetensors(tiny, tmp_path / "tiny.gguf")


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e9])
def test_weights_that_q8_0_cannot_hold_are_refused(tmp_path, value):
    weights = random_weights(CONFIG)
    weights["lm_head.weight"][5, 5] = value
    assert "lm_head.weight holds values" in refused(write_tiny(tmp_path / "tiny", weights=weights))


def test_spare_tensors_that_change_nothing_are_left_out(tmp_path):
    config = {"tie_word_embeddings": True}
    weights = random_weights(CONFIG | config)
    clean = imported(write_tiny(tmp_path / "tiny", config, weights=weights)).read_bytes()
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = np.ones(8, "<f4")
    assert imported(write_tiny(tmp_path / "tiny", config, weights=weights)).read_bytes() == clean


def test_a_missing_shard_is_named(tmp_path):
    folder = write_tiny(tmp_path / "tiny", shards=2)
    (folder / "model-00002-of-00002.safetensors").unlink()
    assert "model-00002-of-00002.safetensors" in refused(folder)


def test_an_index_cannot_name_files_elsewhere(tmp_path):
    folder = write_tiny(tmp_path / "tiny", shards=2)
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../other.safetensors"}}')
    assert "its own folder" in refused(folder)


ODD_VALUES = st.sampled_from([None, True, -1, 0, 3, 2**70, 1.5, float("nan"), "", "x", [], [[]], [1], {}, {"a": 1}])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(data=st.data())
def test_any_odd_value_in_a_description_is_imported_or_refused(tiny, data):
    files = {
        "config.json": CONFIG | {"rope_scaling": LLAMA3_ROPE},
        "tokenizer.json": TOKENIZER,
        "tokenizer_config.json": TOKENIZER_CONFIG,
        "generation_config.json": {"eos_token_id": [258], "top_k": 5, "temperature": 1.0},
    }
    parent = files = copy.deepcopy(files)
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[key], (dict, list)) or data.draw(st.integers(0, 5)) == 5:
            break
        parent = parent[key]
    parent[key] = data.draw(ODD_VALUES)
    for name, value in files.items():
        (tiny / name).write_text(json.dumps(value))
    try:
        path = imported(tiny)
    except ChatappError as error:
        assert str(tiny) in str(error)
    else:
        assert Model(path).vocabulary_size == CONFIG["vocab_size"]

"""GGUFs that make real llama.cpp say what a test needs.

One layer with zero attention and feed-forward weights, so the next token depends on the last one alone. Each scripted
token has a one-hot embedding, all others share one more, and the output matrix maps each to its successor.
"""

import math

import gguf
import numpy as np

from chatapp.tokens import open_tokenizer

MARKERS = (
    "<|im_start|>",
    "<|im_end|>",
    "<|begin_of_text|>",
    "<|end_of_text|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<|eot_id|>",
)
# Each is less than min-p's default share of the scripted token, so default sampling keeps to the script.
ALTERNATIVES = {" maybe": 0.03, " perhaps": 0.02, " surely": 0.01}
_SCRIPTED_LOGIT = 25
_HEAD = 32
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_ALPHABET = {byte: chr(byte) for byte in _PRINTABLE} | {
    byte: chr(256 + index) for index, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


def scripted_model(
    path, script, *, vocabulary=None, template=None, loop=False, end=None, pieces=(), context=8192, metadata=None
):
    """After any prompt the model says `script` and then `end`, or with `loop` the script again and again.

    Each item is one token: text, bytes or a marker's spelling. A vocabulary cannot hold a piece twice, so a repeated
    item of several bytes comes one byte a token. Typed text is tokenized byte by byte, healing can choose any item or
    any of `pieces`, and after any token outside the script the script starts afresh. There is no template unless one is
    given, so the format `auto` is ChatML.

    With `vocabulary`, a GGUF, each item is that vocabulary's tokens for it. No token may come twice, or end the prompt.
    """
    writer = gguf.GGUFWriter(path, "llama")
    items = [item.encode() if isinstance(item, str) else item for item in script]
    if vocabulary:
        size, ids, end_id, alternatives = _copy_vocabulary(writer, vocabulary, items, end or "<|eot_id|>")
    else:
        size, ids, end_id, alternatives = add_own_vocabulary(writer, items, end or "<|im_end|>", pieces)
    if len(set(ids)) < len(ids):
        raise ValueError("A token can have only one successor, so this script may not repeat one.")
    if template:
        writer.add_chat_template(template)
    for key, value in (metadata or {}).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))

    width = math.ceil((len(ids) + 1) / _HEAD) * _HEAD
    states = np.zeros(size, int)
    states[ids] = range(1, len(ids) + 1)
    output = np.zeros((size, width), np.float32)
    for token_id, share in zip(alternatives, ALTERNATIVES.values(), strict=True):
        output[token_id] = _SCRIPTED_LOGIT + math.log(share)
    output[[*ids, ids[0] if loop else end_id], range(len(ids) + 1)] = _SCRIPTED_LOGIT

    writer.add_context_length(context)
    writer.add_embedding_length(width)
    writer.add_block_count(1)
    writer.add_feed_forward_length(_HEAD)
    writer.add_head_count(1)
    writer.add_key_length(_HEAD)
    writer.add_value_length(_HEAD)
    writer.add_rope_dimension_count(_HEAD)
    writer.add_layer_norm_rms_eps(1e-12)
    writer.add_tensor("token_embd.weight", np.eye(width, dtype=np.float16)[states])
    writer.add_tensor("output_norm.weight", np.full(width, width**-0.5, np.float32))
    writer.add_tensor("output.weight", output)
    for name in ("attn_norm", "ffn_norm"):
        writer.add_tensor(f"blk.0.{name}.weight", np.ones(width, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((_HEAD, width), np.float32))
    for name in ("attn_output", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((width, _HEAD), np.float32))
    finish(writer)
    return path


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_own_vocabulary(writer, items=(), end="<|im_end|>", pieces=()):
    """Ids 0 to 255 are the bytes. Gives the size, and the ids of the items, of `end` and of the alternatives."""
    kinds = dict.fromkeys(map(_ALPHABET.get, range(256)), gguf.TokenType.NORMAL)
    kinds |= dict.fromkeys(MARKERS, gguf.TokenType.CONTROL)
    spoken = []
    for item in items:
        if _spelt(item) in MARKERS or _spelt(item) not in kinds:
            kinds.setdefault(_spelt(item), gguf.TokenType.NORMAL)
            spoken.append(_spelt(item))
            continue
        for byte in item:
            # llama.cpp reads only the two digits of a byte token, so one byte can have many.
            spoken.append(f"<0x{byte:02X}>{len(kinds)}")
            kinds[spoken[-1]] = gguf.TokenType.BYTE
    for piece in (*ALTERNATIVES, *pieces):
        kinds.setdefault(_spelt(piece.encode() if isinstance(piece, str) else piece), gguf.TokenType.NORMAL)
    ids = {token: token_id for token_id, token in enumerate(kinds)}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(list(kinds))
    writer.add_token_types(list(kinds.values()))
    # llama.cpp wants one merge. No text holds these two bytes.
    writer.add_token_merges([f"{_ALPHABET[0xFE]} {_ALPHABET[0xFF]}"])
    writer.add_bos_token_id(ids["<|begin_of_text|>"])
    writer.add_eos_token_id(ids["<|end_of_text|>"])
    writer.add_add_bos_token(False)
    alternatives = [ids[_spelt(text.encode())] for text in ALTERNATIVES]
    return len(ids), [ids[token] for token in spoken], ids[end], alternatives


def _spelt(piece):
    return "".join(map(_ALPHABET.get, piece))


def _copy_vocabulary(writer, source, items, end):
    from chatapp.llamacpp.library import api
    from chatapp.llamacpp.model import Model
    from chatapp.llamacpp.vocabulary import Vocabulary

    # The gguf package would take many seconds to read these lists.
    model = Model(source, vocabulary_only=True)
    vocabulary, pointer, every_id = Vocabulary(model), model.vocabulary_pointer, range(model.vocabulary_size)
    writer.add_token_list([api.llama_vocab_get_text(pointer, token_id).decode() for token_id in every_id])
    kinds = [gguf.TokenType.NORMAL] * vocabulary.size
    for attribute, kind in {1: "UNKNOWN", 2: "UNUSED", 16: "USER_DEFINED", 32: "BYTE", 8: "CONTROL"}.items():
        for token_id in vocabulary.ids_with(attribute):
            kinds[token_id] = gguf.TokenType[kind]
    writer.add_token_types(kinds)
    if merges := vocabulary.merges():
        writer.add_token_merges(merges)
    else:
        writer.add_token_scores([vocabulary.score(token_id) for token_id in every_id])
    for key, value in model.metadata.items():
        if key.startswith("tokenizer.ggml.") and value.isdecimal():
            writer.add_uint32(key, int(value))
        elif key.startswith("tokenizer.ggml.") and value in ("true", "false"):
            writer.add_bool(key, value == "true")
        elif key.startswith("tokenizer.ggml."):
            writer.add_string(key, value)

    tokenizer = open_tokenizer(source)

    def ids_of(item):
        whole = tokenizer.token_id(item)
        return tokenizer.encode(item.decode(), continues=True) if whole is None else [whole]

    end_id = tokenizer.control_id(end)
    return (
        tokenizer.size,
        [token_id for item in items for token_id in ids_of(item)],
        tokenizer.eos_id if end_id is None else end_id,
        [ids_of(text.encode())[0] for text in ALTERNATIVES],
    )

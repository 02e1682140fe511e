"""Kinds of tokenizer.json other than byte-level, and the files beside one."""

import json

import pytest
import tokenizers

from chatapp.errors import ChatappError
from chatapp.tokens import explain_merges, open_tokenizer, token_offsets
from tests.tokens.samples import write_tokenizer_json

SPACE_DECODER = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}


def numbered(tokens):
    return {token: token_id for token_id, token in enumerate(tokens)}


def sentencepiece_style(folder, scheme="always", end_flags=None, **parts):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁hi<s>", "hi", "▁hi", "<s"]
    merges = ["h i", "▁ hi", "< s", "<s >"]
    return write_tokenizer_json(
        folder,
        {"type": "BPE", "vocab": numbered(tokens), "merges": merges, "byte_fallback": True, "unk_token": "<unk>"},
        {"<unk>": {}, "<s>": {}, "</s>": end_flags or {}},
        pre_tokenizer={"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False},
        decoder={"type": "Sequence", "decoders": [SPACE_DECODER, {"type": "ByteFallback"}, {"type": "Fuse"}]},
        **parts,
    )


def pieces(tokenizer, text, **options):
    return [tokenizer.piece(each) for each in tokenizer.encode(text, **options)]


def test_sentencepiece_style(tmp_path):
    tokenizer = open_tokenizer(sentencepiece_style(tmp_path))
    assert (tokenizer.adds_space, tokenizer.unknown_id) == (True, 0)
    assert pieces(tokenizer, "hi é") == [b" hi", b" ", b"\xc3", b"\xa9"]
    assert pieces(tokenizer, "hi hi", continues=True) == [b"hi", b" hi"]
    assert [len(word.merges) for word in explain_merges(tokenizer, "hi é")] == [2, 0]


def test_text_cannot_merge_its_way_to_a_control_token(tmp_path):
    tokenizer = open_tokenizer(sentencepiece_style(tmp_path))
    assert pieces(tokenizer, "<s>") == [b" ", b"<s", b">"]


@pytest.mark.parametrize("scheme", ["always", "first", "never"])
@pytest.mark.parametrize("flags", [{}, {"lstrip": True}, {"rstrip": True}])
def test_runs_between_controls_are_as_the_library_has_them(tmp_path, scheme, flags):
    path = sentencepiece_style(tmp_path, scheme, flags)
    library = tokenizers.Tokenizer.from_file(path).compile()
    for text in ("hi</s>hi", "<s>hi \n</s>\n hi", "</s> </s>"):
        assert open_tokenizer(path).encode(text, special=True) == library.encode(text).ids


def test_a_normalizer_does_not_change_a_continuation(tmp_path):
    tokenizer = open_tokenizer(sentencepiece_style(tmp_path, normalizer={"type": "NFKC"}))
    assert tokenizer.decode(tokenizer.encode("hi e\u0301")) == "hi é"
    assert tokenizer.join(tokenizer.encode("hi e\u0301", continues=True)) == "hi e\u0301".encode()
    assert tokenizer.control_ids.isdisjoint(tokenizer.encode("＜s＞"))


def test_word_pieces_and_their_post_processing(tmp_path):
    vocabulary = numbered(["[UNK]", "[CLS]", "[SEP]", "hello", "cafe", "##s", ","])
    model = {"type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    flags = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": True, "lowercase": True}
    path = write_tokenizer_json(
        tmp_path,
        model | {"max_input_chars_per_word": 100},
        {"[UNK]": {}, "[CLS]": {}, "[SEP]": {}},
        normalizer={"type": "BertNormalizer", **flags},
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor={"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
        truncation={"max_length": 3, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
    )
    tokenizer, text = open_tokenizer(path), "Hellos, Café zzz"
    ids = tokenizer.encode(text)
    assert ids == [3, 5, 6, 4, 0]
    assert [text[start:end] for start, end in token_offsets(tokenizer, text, ids)] == ["Hello", "s", ",", "Café", "zzz"]
    assert tokenizer.post_process([3], [4]) == [1, 3, 2, 4, 2]
    with pytest.raises(ChatappError, match="no end-of-sequence token"):
        tokenizer.encode("hello", eos=True)


def test_roles_come_from_the_caller_then_the_config(tmp_path):
    path = sentencepiece_style(tmp_path)
    templates = [{"name": "tools", "template": "T"}, {"name": "default", "template": "D"}]
    config = {"bos_token": {"content": "<s>"}, "eos_token": "</s>", "pad_token": None, "chat_template": templates}
    (tmp_path / "tokenizer_config.json").write_text("\ufeff" + json.dumps(config), encoding="utf-8")
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [2, 1]}')
    tokenizer = open_tokenizer(path)
    assert (tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id, tokenizer.end_ids) == (1, 2, None, {1, 2})
    assert tokenizer.chat_template == "D"
    (tmp_path / "chat_template.jinja").write_text("J")
    tokenizer = open_tokenizer(path, bos="</s>", pad="hi", unknown=1)
    assert (tokenizer.bos_id, tokenizer.unknown_id, tokenizer.chat_template) == (2, 1, "J")
    assert not tokenizer.prefix_matches("hi")
    with pytest.raises(ChatappError, match="no token '<nope>'"):
        open_tokenizer(path, eos="<nope>")


def test_endoftext_takes_the_roles_that_are_left(opened):
    tokenizer = opened("cl100k_base")
    assert {tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id, tokenizer.unknown_id} == {100_257}

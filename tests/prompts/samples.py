"""A vocabulary with any control tokens that a test needs."""

from chatapp.tokens import Tokenizer

CHATML = ("<|im_start|>", "<|im_end|>")


class BytesVocabulary(Tokenizer):
    """One token a byte, then `<s>`, `</s>` and the given control tokens."""

    def __init__(self, *controls, chat_template=None, adds_bos=False):
        self.name = "bytes"
        spellings = dict.fromkeys(("<s>", "</s>", *controls))
        self.pieces = [bytes([byte]) for byte in range(256)] + [spelling.encode() for spelling in spellings]
        self.control_ids = frozenset(range(256, len(self.pieces)))
        self.bos_id, self.eos_id, self.end_ids = 256, 257, frozenset({257})
        self.chat_template, self.adds_bos = chat_template, adds_bos

    def _encode(self, text):
        return list(text.encode())


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **extra):
    return {"role": "assistant", "content": content, **extra}


def system(content):
    return {"role": "system", "content": content}


def controls_in(tokenizer, prompt):
    """The spellings of the prompt's control ids, which its spans must agree with."""
    spellings = [tokenizer.piece(token_id).decode() for token_id in prompt.ids if token_id in tokenizer.control_ids]
    assert spellings == [prompt.text[start:end] for start, end in prompt.controls]
    return spellings

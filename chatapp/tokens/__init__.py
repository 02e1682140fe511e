"""One interface to GGUF, tokenizers and tiktoken vocabularies. Each back end's library is imported only when needed."""

from chatapp.tokens.healing import Cut, classic_healing, healing_cuts, text_healing_cuts
from chatapp.tokens.labels import label
from chatapp.tokens.merges import Merge, Word, explain_merges
from chatapp.tokens.offsets import Difference, differences, token_offsets
from chatapp.tokens.opening import is_encoding_name, open_tokenizer
from chatapp.tokens.stream import Detokenizer, TextStream
from chatapp.tokens.tokenizer import Tokenizer

__all__ = [
    "Cut",
    "Detokenizer",
    "Difference",
    "Merge",
    "TextStream",
    "Tokenizer",
    "Word",
    "classic_healing",
    "differences",
    "explain_merges",
    "healing_cuts",
    "is_encoding_name",
    "label",
    "open_tokenizer",
    "text_healing_cuts",
    "token_offsets",
]

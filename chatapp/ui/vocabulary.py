"""The front end's own copy of a vocabulary, so that counting a draft's tokens never waits for a reply."""

import threading
from functools import lru_cache
from pathlib import Path

from chatapp.tokens import Tokenizer, open_tokenizer

_opening = threading.Lock()
_opened = lru_cache(maxsize=3)(open_tokenizer)


def shared_tokenizer(source: str | Path) -> Tokenizer:
    """Open a tokenizer once. The first call is slow, so do not make it on the screen's thread."""
    with _opening:
        return _opened(source)

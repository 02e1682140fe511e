"""The front end's own copy of a vocabulary, so that counting a draft's tokens never waits for a reply."""

import threading
from functools import lru_cache
from pathlib import Path

from chatapp.session.manager import Session
from chatapp.tokens import Tokenizer, open_tokenizer

_opening = threading.Lock()
_opened = lru_cache(maxsize=3)(open_tokenizer)


def model_vocabulary(session: Session) -> str | Path | None:
    """None while the model is being found, and for a server whose vocabulary is not here."""
    spec = session.connection.spec
    return (spec.model or spec.vocabulary) if spec else None


def shared_tokenizer(source: str | Path) -> Tokenizer:
    """Slow the first time: call it off the screen's thread."""
    with _opening:
        return _opened(source)

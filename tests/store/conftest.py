from contextlib import closing

import pytest

from chatapp.store.chats import Store


@pytest.fixture
def store():
    with closing(Store()) as opened:
        yield opened


@pytest.fixture
def other(store):
    """A second connection to the same file, as another process would have."""
    with closing(Store(store.path)) as opened:
        yield opened

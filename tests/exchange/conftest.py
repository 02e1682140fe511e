from tests.store.conftest import store  # noqa: F401

from tests.support.sessions import endless, model, other_model  # noqa: F401

from tests.support.sessions import endless, model, other_model, start  # noqa: F401

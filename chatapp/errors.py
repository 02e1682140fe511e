"""Failures that are told to the user in one sentence, with no traceback."""


class ChatappError(Exception):
    """Its message is one plain sentence that names the cause and, where there is one, the way out."""


class UsageError(ChatappError):
    """A wrong option, setting or command. The command line exits with status 2."""


def explain(error: BaseException) -> str:
    """The sentence to show for any failure."""
    if isinstance(error, ChatappError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Unexpected {type(error).__name__}: {error}"

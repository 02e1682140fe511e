"""Failures that are told to the user in one sentence, with no traceback."""

lazy from chatapp.errorlog import log_error


class ChatappError(Exception):
    """Its message is one plain sentence that names the cause and, where there is one, the way out."""


class UsageError(ChatappError):
    """A wrong option, setting or command. The command line exits with status 2."""


def explain(error: BaseException) -> str:
    """The sentence to show for any failure. An unexpected one is a fault of ours, so it is logged too."""
    if isinstance(error, ChatappError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    try:
        details = f"the details are in {log_error(error)}"
    except OSError as refusal:
        details = f"its log could not be written ({refusal.strerror})"
    return f"Unexpected {type(error).__name__}: this is a fault in chatapp, and {details}."

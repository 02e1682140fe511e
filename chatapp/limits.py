"""How much input is accepted. docs/commands.md states the same figures."""

from chatapp.errors import ChatappError

MB = 1_000_000

MESSAGE_CHARACTERS = 4 * MB
TEXT_FILE_BYTES = 64 * MB
SETTINGS_FILE_BYTES = 1 * MB
IMPORT_BYTES = 256 * MB
JSON_DEPTH = 100
TEMPLATE_SECONDS = 2
TEMPLATE_OUTPUT_CHARACTERS = 32 * MB


def check_message(text: str) -> None:
    if len(text) > MESSAGE_CHARACTERS:
        raise ChatappError(f"The message has {len(text):,} characters, and the limit is {MESSAGE_CHARACTERS:,}.")

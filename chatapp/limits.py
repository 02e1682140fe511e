"""How much input is accepted. docs/commands.md states the same figures."""

from chatapp.errors import ChatappError

MB = 1_000_000

MESSAGE_CHARACTERS = 4 * MB
TEXT_FILE_BYTES = 64 * MB
SETTINGS_FILE_BYTES = 1 * MB
IMPORT_MESSAGES = 1_000_000
# An import streams, so these two limit one JSON value, such as a message's text, and not the file.
IMPORT_VALUE_CHARACTERS = 256 * MB
IMPORT_VALUE_ITEMS = 5_000_000  # a parsed item takes up to 100 bytes, however few it takes in the file
JSON_DEPTH = 100
TEMPLATE_SECONDS = 2
TEMPLATE_MEMORY_BYTES = 512 * MB
TEMPLATE_OUTPUT_CHARACTERS = 32 * MB
SAFETENSORS_HEADER_BYTES = 16 * MB  # a shard of the largest Llama has well under 1 MB
TENSOR_DIMENSIONS = 8
LARGEST_TOKEN_ID = 4_000_000  # far above any real vocabulary; it keeps a file from asking for a table of billions
MERGED_WORD_BYTES = 1000  # each merge is listed with the whole word, so a listing grows with the square of its length


def check_message(text: str) -> None:
    if len(text) > MESSAGE_CHARACTERS:
        raise ChatappError(f"The message has {len(text):,} characters, and the limit is {MESSAGE_CHARACTERS:,}.")

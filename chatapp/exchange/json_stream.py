"""Reads a JSON file one value at a time, so that the file can be far larger than memory."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from chatapp import limits
from chatapp.errors import ChatappError
from chatapp.inputs import parse_json

_CHUNK = 1 << 18
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder()


class JsonStream:
    def __init__(self, file: IO[str], name: str) -> None:
        self._file, self._name = file, name
        self._text, self._at, self._line = "", 0, 1  # the unread text starts at `_at`; `_text` starts on `_line`

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._more():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        """Read the next value whole."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                if end < len(self._text) - 2 or not self._more():  # a number may go on in the next chunk
                    source, self._at = self._text[self._at : end], end
                    may_be_deep = source[0] != '"' and source.count("[") + source.count("{") > limits.JSON_DEPTH
                    return parse_json(source, self._name) if may_be_deep else value
            except json.JSONDecodeError as error:
                is_cut_off = error.pos > len(self._text) - 20 or error.msg.startswith("Unterminated")
                if not (is_cut_off and self._more()):
                    raise self.invalid(error.msg.removesuffix(" at"), error.pos) from None
            except (ValueError, RecursionError) as error:
                raise self.invalid(
                    "A number is too long" if isinstance(error, ValueError) else "It is too deep"
                ) from None

    def entries(self) -> Iterator[Any]:
        """Step into a list or an object, and give each index or key. Read its value before asking for the next."""
        closer, index = "]" if self.peek() == "[" else "}", 0
        self._at += 1
        while self.peek() != closer:
            if index:
                self._expect(",")
            if closer == "}" and self.peek() != '"':
                raise self.invalid("Expecting a key in double quotes")
            key = index if closer == "]" else self.value()
            if closer == "}":
                self._expect(":")
            yield key
            index += 1
        self._at += 1

    def invalid(self, cause: str, at: int | None = None) -> ChatappError:
        line = self._line + self._text.count("\n", 0, self._at if at is None else at)
        return ChatappError(f"{self._name} is not valid JSON: {cause}, line {line}.")

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.invalid(f"Expecting {mark!r}")
        self._at += 1

    def _more(self) -> bool:
        """Drop the text that has been read, and at least double the rest. False at the end of the file."""
        rest = self._text[self._at :]
        if len(rest) > limits.IMPORT_VALUE_CHARACTERS or (
            not rest.startswith('"') and sum(map(rest.count, ",[{")) > limits.IMPORT_VALUE_ITEMS
        ):
            raise ChatappError(f"{self._name} has a JSON value that is larger than the limit.")
        try:
            chunk = self._file.read(max(_CHUNK, len(rest)))
        except UnicodeDecodeError:
            raise ChatappError(f"{self._name} is not UTF-8 text: save it as UTF-8.") from None
        if chunk:
            self._line += self._text.count("\n", 0, self._at)
            self._text, self._at = rest + chunk, 0
        return bool(chunk)

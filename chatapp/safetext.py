"""Text from a user, a file or a model, made harmless."""

import re

# Unicode has a picture for each C0 control and DEL. C1 controls and bidirectional overrides have none.
_PICTURES = {code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\n\t"} | {0x7F: "␡"}
_UNPICTURED = [*range(0x80, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A), *range(0xD800, 0xE000)]
_VISIBLE = _PICTURES | dict.fromkeys(_UNPICTURED, "\ufffd")
_SURROGATE = re.compile("[\ud800-\udfff]")


def visible(text: str) -> str:
    """Replace each character that a terminal would act on with one symbol: ESC becomes `␛`. Keeps newlines and tabs."""
    return text.translate(_VISIBLE)


def one_line(text: str) -> str:
    """`visible`, with each run of white space as one space."""
    return visible(" ".join(text.split()))


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot carry, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def fenced(text: str, language: str = "text") -> str:
    """A Markdown code block whose fence is longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text}\n{fence}"

"""Makes text from a user, a file or a model safe to print or store."""

import re

# Unicode has a picture for each C0 control and DEL. C1 controls and bidirectional overrides have none.
CONTROL_PICTURES = frozendict({chr(code): chr(0x2400 + code) for code in range(0x20)} | {"\x7f": "␡"})
_UNPICTURED = [*range(0x80, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A), *range(0xD800, 0xE000)]
_VISIBLE = str.maketrans({**CONTROL_PICTURES, "\n": "\n", "\t": "\t"}) | dict.fromkeys(_UNPICTURED, "\ufffd")
_SURROGATE = re.compile("[\ud800-\udfff]")


def visible(text: str) -> str:
    """Replace each character that a terminal would act on with one symbol: ESC becomes `␛`. Keeps newlines and tabs."""
    return text.translate(_VISIBLE)


def one_line(text: str) -> str:
    """Like `visible`, but also collapses each run of white space into one space."""
    return visible(" ".join(text.split()))


def cause_of(error: Exception) -> str:
    """Shorten a library's error message to one safe line that fits inside a sentence."""
    return one_line(str(error)[:300]).rstrip(".") or type(error).__name__


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot carry, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def fenced(text: str, language: str = "text") -> str:
    """Wrap text in a Markdown code block, whose fence is longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text}\n{fence}"

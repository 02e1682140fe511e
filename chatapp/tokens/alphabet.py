"""GPT-2's alphabet, in which byte-level vocabularies write each byte as one visible character: a space is `Ġ`."""

import codecs

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_MOVED = [byte for byte in range(256) if byte not in _VISIBLE]
_CHARACTERS = "".join(chr(0x100 + _MOVED.index(byte) if byte in _MOVED else byte) for byte in range(256))
_BYTES = {ord(character): byte for byte, character in enumerate(_CHARACTERS)}


def to_alphabet(piece: bytes) -> str:
    return "".join([_CHARACTERS[byte] for byte in piece])


def from_alphabet(token: str) -> bytes:
    """Turn `Ġhi` into `b' hi'`. A token with characters outside the alphabet is taken as plain text."""
    try:
        return codecs.charmap_encode(token, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return token.encode()

"""Moves a sequence's saved state between a context with flash attention and one without.

They differ only in how each layer's values are laid out: a row for each token with it, a row for each channel without.
The format is that of `llama_kv_cache::state_write` in the pinned llama.cpp.
"""

import struct

import numpy as np

_HEADER = struct.Struct("=IiII")  # magic, sequence, streams, cells
_CELL_BYTES = 12  # position, count of sequences, sequence
_LAYOUT = struct.Struct("=IIII")  # transposed, layers, key rotation, value rotation
_ROWS = struct.Struct("=iQ")  # type, bytes in a token's row
_CHANNELS = struct.Struct("=iII")  # type, bytes in one value, channels
_F16, _F16_BYTES = 1, 2


def transpose_values(state: bytearray) -> None:
    """Change the layout in place. Raises ValueError, perhaps midway, unless it is one plain cache of 16-bit floats."""
    try:
        _transpose(state)
    except struct.error as error:
        raise ValueError from error


def _transpose(state: bytearray) -> None:
    _, _, streams, cells = _HEADER.unpack_from(state)
    at = _HEADER.size + cells * _CELL_BYTES
    transposed, layers, *rotations = _LAYOUT.unpack_from(state, at)
    if streams != 1 or transposed > 1 or any(rotations):
        raise ValueError
    _LAYOUT.pack_into(state, at, not transposed, layers, *rotations)
    at += _LAYOUT.size
    for _ in range(layers):
        at += _ROWS.size + cells * _ROWS.unpack_from(state, at)[1]
    for _ in range(layers):
        if transposed:
            kind, _, channels = _CHANNELS.unpack_from(state, at)
            _ROWS.pack_into(state, at, kind, channels * _F16_BYTES)
        else:
            kind, row_bytes = _ROWS.unpack_from(state, at)
            channels = row_bytes // _F16_BYTES
            _CHANNELS.pack_into(state, at, kind, _F16_BYTES, channels)
        if kind != _F16:
            raise ValueError
        values = np.frombuffer(state, np.uint16, cells * channels, at + _ROWS.size)
        values[:] = values.reshape((channels, cells) if transposed else (cells, channels)).T.ravel()
        at += _ROWS.size + values.nbytes
    if at != len(state):
        raise ValueError

"""Finds the pieces that start with given bytes."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence, Set


class PrefixIndex:
    """A sorted table of pieces. On a large vocabulary it is far faster to build and search than a trie."""

    def __init__(self, pieces: Sequence[bytes], left_out: Set[int], byte_ids: Set[int]) -> None:
        later = {*left_out, *byte_ids}
        ids = [token_id for token_id, piece in enumerate(pieces) if piece and token_id not in later]
        ids += sorted(byte_ids - left_out)
        ids.sort(key=pieces.__getitem__)
        self._ids = array("i", ids)
        self._pieces = [pieces[token_id] for token_id in ids]
        self.longest = max(map(len, self._pieces), default=0)

    def matches(self, prefix: bytes) -> Sequence[int]:
        """Every id whose piece starts with `prefix`, in the order of their bytes."""
        start = bisect_left(self._pieces, prefix)
        if start == len(self._pieces) or not self._pieces[start].startswith(prefix):
            return self._ids[:0]
        return self._ids[start : bisect_left(self._pieces, prefix + b"\xff" * (self.longest + 1), start)]

    def find(self, piece: bytes) -> int | None:
        """The id of exactly this piece. Among equal pieces, byte-fallback tokens sort last."""
        at = bisect_left(self._pieces, piece)
        return self._ids[at] if at < len(self._pieces) and self._pieces[at] == piece else None

    def spell(self, data: bytes) -> list[int]:
        """Tokenize bytes greedily, taking the longest piece each time. A byte that has no token is dropped."""
        ids = []
        start = 0
        while start < len(data):
            length, chosen = 1, None
            for end in range(start + 1, len(data) + 1):
                if not self.matches(data[start:end]):
                    break
                if (found := self.find(data[start:end])) is not None:
                    length, chosen = end - start, found
            if chosen is not None:
                ids.append(chosen)
            start += length
        return ids

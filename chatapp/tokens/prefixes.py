"""Finds the pieces that start with given bytes."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence, Set


class PrefixIndex:
    """A sorted table: on a large vocabulary it builds and answers far faster than a trie."""

    def __init__(self, pieces: Sequence[bytes], left_out: Set[int], last_resorts: Set[int]) -> None:
        later = {*left_out, *last_resorts}
        ids = [token_id for token_id, piece in enumerate(pieces) if piece and token_id not in later]
        ids += sorted(last_resorts - left_out)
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
        """The id of exactly this piece. Of duplicates, one of the last resorts comes last."""
        at = bisect_left(self._pieces, piece)
        return self._ids[at] if at < len(self._pieces) and self._pieces[at] == piece else None

    def spell(self, data: bytes) -> list[int]:
        """Ids for exactly these bytes, longest piece first. A byte that has no token is left out."""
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

"""Several small features as one mixed-radix code, so that one step over the rows serves them all."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from math import prod

import numpy as np

Codes = Mapping[int, np.ndarray] | Sequence[np.ndarray]


def combine(codes: Codes, sizes: Sequence[int], members: Sequence[int]) -> np.ndarray:
    """The members' codes as one mixed-radix code, in the narrowest type that holds it."""
    if not members:
        return np.zeros(1, np.uint8)
    span = prod(sizes[i] for i in members)
    combined = codes[members[0]].astype(np.min_scalar_type(span) if span < 2**32 else np.int64)
    for i in members[1:]:
        combined *= sizes[i]
        combined += codes[i]
    return combined


def pack_features(features: Iterable[int], sizes: Sequence[int], limit: int) -> list[list[int]]:
    """First fit, largest first, into packs of at most `limit` codes."""
    packs: list[list[int]] = []
    spans: list[int] = []
    for size, alike in groupby(sorted(features, key=lambda i: -sizes[i]), sizes.__getitem__):
        p = 0
        for i in alike:
            while p < len(packs) and spans[p] * size > limit:
                p += 1
            if p == len(packs):
                packs.append([])
                spans.append(1)
            packs[p].append(i)
            spans[p] *= size
    return packs


class Pack:
    """The pack's `span` codes unpack to its members' codes, side by side at their `places`."""

    def __init__(self, members: Sequence[int], sizes: Sequence[int], dtype: type) -> None:
        self.members = members
        self._shape = [sizes[i] for i in members]
        self._dtype = dtype
        self.span = prod(self._shape)
        ends = accumulate(self._shape)
        self.places = {i: slice(end - sizes[i], end) for i, end in zip(members, ends, strict=True)}

    @cached_property
    def indicators(self) -> np.ndarray:
        """The 0/1 matrix, (span, codes of every member), of what each code holds."""
        columns = np.indices(self._shape).reshape(len(self._shape), -1).T
        columns += [place.start for place in self.places.values()]
        matrix: np.ndarray = np.zeros((self.span, sum(self._shape)), self._dtype)
        np.put_along_axis(matrix, columns, 1, axis=1)
        return matrix

    def unpacked(self, counts: np.ndarray) -> np.ndarray:
        """(classes, n, span) as (classes, n, codes of every member)."""
        if len(self.members) == 1:
            return counts
        return (counts.reshape(-1, self.span) @ self.indicators).reshape(*counts.shape[:2], -1)

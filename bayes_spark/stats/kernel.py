"""The counting kernel.

One `bincount` of a pack of small features counts each of them, and one of two packs counts every
pair between them. Each table is then a margin of the result. `sizes` include code 0.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from math import isqrt, prod

import numpy as np

from bayes_spark.engine.rows import Rows
from bayes_spark.stats.compiled import count_cells

Codes = Mapping[int, np.ndarray] | Sequence[np.ndarray]
#: Indices into a list of features.
Family = tuple[int, ...]


def combine(
    codes: Codes, sizes: Mapping[int, int] | Sequence[int], members: Sequence[int]
) -> np.ndarray:
    """The members' codes as one mixed-radix code, in the narrowest type that holds it."""
    if not members:
        return np.zeros(1, np.uint8)
    span = prod(sizes[i] for i in members)
    combined = codes[members[0]].astype(np.min_scalar_type(span) if span < 2**32 else np.int64)
    for i in members[1:]:
        combined *= sizes[i]
        combined += codes[i]
    return combined


def softmax(scores: np.ndarray, axis: int = 0) -> np.ndarray:
    """Log odds as probabilities. SciPy has this too, but tasks do not import SciPy."""
    odds = np.exp(scores - scores.max(axis=axis, keepdims=True))
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def log_softmax(scores: np.ndarray, axis: int = 0) -> np.ndarray:
    shifted = scores - scores.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def _packs(features: Iterable[int], sizes: Sequence[int], limit: int) -> list[list[int]]:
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


#: A table of packs should stay in cache, and be small beside the rows that fill it.
_PAIR_CELLS, _ROWS_PER_PAIR_CELL = 2**16, 4
_SINGLE_CELLS, _ROWS_PER_SINGLE_CELL = 2**12, 64


def count_each(rows: Rows, codes: Codes, sizes: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each feature's index and its table, (classes, size), in no set order."""
    classes = len(rows.classes)
    limit = min(_SINGLE_CELLS, len(rows) // _ROWS_PER_SINGLE_CELL) // max(classes, 1)
    for pack in _packs(range(len(sizes)), sizes, limit):
        span = prod(sizes[i] for i in pack)
        rest = rows.count(combine(codes, sizes, pack), span)
        for i in pack[:-1]:
            joint = rest.reshape(classes, sizes[i], -1)
            yield i, joint.sum(axis=2)
            rest = joint.sum(axis=1)
        yield pack[-1], rest


def count_families(
    rows: Rows, codes: Codes, sizes: Sequence[int], families: Sequence[Family]
) -> np.ndarray:
    """Each family's table, flattened side by side: (classes, cells)."""
    classes = len(rows.classes)
    edges = [0, *accumulate(prod(sizes[i] for i in family) for family in families)]
    cells = np.zeros((classes, edges[-1]))
    if not len(rows):
        return cells
    pairs: set[Family] = {family for family in families if len(family) == 2}
    tables = dict(_count_pairs(rows, codes, sizes, pairs))
    for n, family in enumerate(families):
        table = tables.get(family)
        if table is None:
            table = rows.count(combine(codes, sizes, family), edges[n + 1] - edges[n])
        cells[:, edges[n] : edges[n + 1]] = table.reshape(classes, -1)
    return cells


def _count_pairs(
    rows: Rows, codes: Codes, sizes: Sequence[int], pairs: set[Family]
) -> Iterator[tuple[Family, np.ndarray]]:
    # Single precision is quicker, and exact for so few whole rows.
    dtype = np.float32 if rows.weights is None and len(rows) <= 2**24 else np.float64
    packs = [Pack(members, sizes, dtype) for members in _packed_for(rows, sizes, pairs)]
    pack_of = {i: p for p, pack in enumerate(packs) for i in pack.members}
    wanted: dict[tuple[int, int], list[Family]] = defaultdict(list)
    for i, j in pairs:
        p, q = pack_of[i], pack_of[j]
        wanted[(p, q) if p < q else (q, p)].append((i, j))

    for (p, q), block in _blocks(rows, codes, sizes, packs, sorted(wanted), dtype):
        first, second = packs[p].places, packs[q].places
        for i, j in wanted[p, q]:
            if i in first:
                yield (i, j), block[:, first[i], second[j]]
            else:
                yield (i, j), block[:, first[j], second[i]].swapaxes(1, 2)


def _packed_for(rows: Rows, sizes: Sequence[int], pairs: set[Family]) -> list[list[int]]:
    """Features that pair with all others are packed together, so that few packs must meet all."""
    limit = isqrt(min(_PAIR_CELLS, len(rows) // _ROWS_PER_PAIR_CELL) // len(rows.classes))
    partners = Counter(i for pair in pairs for i in pair)
    hubs = {i for i, count in partners.items() if count == len(partners) - 1}
    groups = sorted(hubs), sorted(partners.keys() - hubs)
    return [pack for group in groups for pack in _packs(group, sizes, limit)]


def _blocks(
    rows: Rows,
    codes: Codes,
    sizes: Sequence[int],
    packs: Sequence[Pack],
    wanted: Sequence[tuple[int, int]],
    dtype: type,
) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
    """For two packs, (classes, codes of one's members, codes of the other's members)."""
    classes, widest = len(rows.classes), max((pack.span for pack in packs), default=1)
    narrow = np.min_scalar_type(classes * widest * widest)
    packed = [combine(codes, sizes, pack.members).astype(narrow) for pack in packs]
    labels = rows.labels.astype(narrow)
    within = {p for p, q in wanted if p == q}
    alone: dict[int, np.ndarray] = {}
    base, in_base = labels, None
    for p, q in wanted:
        if p == q:
            continue
        first, second = packs[p], packs[q]
        if in_base != p:
            base, in_base = labels * narrow.type(first.span) + packed[p], p
        joint: np.ndarray = np.zeros((classes, first.span, second.span), dtype)
        count_cells(base, second.span, packed[q], rows.weights, joint.reshape(-1))
        yield (p, q), first.unpacked(second.unpacked(joint).swapaxes(1, 2)).swapaxes(1, 2)
        for own, other_axis in ((p, 2), (q, 1)):
            if own in within and own not in alone:
                alone[own] = joint.sum(axis=other_axis)
    for p in within:
        counts = alone[p] if p in alone else rows.count(packed[p], packs[p].span)
        yield (p, p), packs[p].unpacked(packs[p].indicators.T * counts[:, None])

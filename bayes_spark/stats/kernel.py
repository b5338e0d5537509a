"""The counting kernel.

Small features are packed into one mixed-radix code. One `bincount` of two packs then counts
every pair between them, and each pair's table is a margin of the result.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from math import isqrt, prod

import numpy as np

from bayes_spark.stats.rows import Rows

Family = tuple[int, ...]
Codes = Mapping[int, np.ndarray]

#: A table of two packs should stay in cache, and be small beside the rows that fill it.
_PACKED_CELLS = 2**16
_ROWS_PER_CELL = 4


def count_families(
    rows: Rows, codes: Codes, sizes: Sequence[int], families: Sequence[Family]
) -> np.ndarray:
    """Each family's table, flattened side by side: (classes, cells). `sizes` include code 0."""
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


def _count_pairs(
    rows: Rows, codes: Codes, sizes: Sequence[int], pairs: set[Family]
) -> Iterator[tuple[Family, np.ndarray]]:
    classes = len(rows.classes)
    limit = isqrt(min(_PACKED_CELLS, len(rows) // _ROWS_PER_CELL) // classes)
    packs = pack_features(sorted({i for pair in pairs for i in pair}), sizes, limit)
    pack_of = {i: p for p, pack in enumerate(packs) for i in pack}
    wanted: dict[int, dict[int, list[Family]]] = defaultdict(lambda: defaultdict(list))
    for pair in pairs:
        first, second = sorted(pack_of[i] for i in pair)
        wanted[first][second].append(pair)

    packed = [combine(codes, sizes, pack) for pack in packs]
    spans = [prod(sizes[i] for i in pack) for pack in packs]
    margins = {i: _margin(pack, sizes, i) for pack in packs if pack[1:] for i in pack}
    widest = max(spans, default=1)
    narrow = np.min_scalar_type(classes * widest * widest)
    labels = rows.labels.astype(narrow)
    index = np.empty(len(rows), np.intp)
    for first, partners in wanted.items():
        base = labels * narrow.type(spans[first]) + packed[first]
        for second, members in partners.items():
            np.copyto(index, base * narrow.type(spans[second]) + packed[second], "unsafe")
            counted = np.bincount(index, rows.weights, classes * spans[first] * spans[second])
            joint = counted.astype(np.float64).reshape(classes, spans[first], spans[second])
            halves: dict[int, np.ndarray] = {}
            for pair in members:
                i, j = pair if pack_of[pair[0]] == first else pair[::-1]
                if i not in halves:
                    halves[i] = margins[i].T @ joint if i in margins else joint
                table = halves[i] @ margins[j] if j in margins else halves[i]
                yield pair, table if (i, j) == pair else table.transpose(0, 2, 1)


def pack_features(features: Sequence[int], sizes: Sequence[int], limit: int) -> list[list[int]]:
    """First fit, largest first, into packs of at most `limit` codes."""
    packs: list[list[int]] = []
    roomy: list[list[int]] = []
    smallest = min((sizes[i] for i in features), default=1)
    for i in sorted(features, key=lambda i: -sizes[i]):
        pack = next((p for p in roomy if prod(sizes[j] for j in p) * sizes[i] <= limit), None)
        if pack is None:
            packs.append(pack := [])
            roomy.append(pack)
        pack.append(i)
        if prod(sizes[j] for j in pack) * smallest > limit:
            roomy.remove(pack)
    return packs


def _margin(pack: list[int], sizes: Sequence[int], member: int) -> np.ndarray:
    """The 0/1 matrix, (codes of the pack, codes of the member), that sums the others out."""
    shape = [sizes[i] for i in pack]
    return np.eye(sizes[member])[np.indices(shape)[pack.index(member)].ravel()]

"""The tree by which partitions are merged, so that an update opens only a few of them.

A run is some consecutive partitions. Each key has a height, drawn from its own hash, and a run
is cut after its highest keys. So the tree depends on the keys alone, and adding or removing one
changes only the runs that hold it.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from bayes_spark.features.keys import PartitionKey
from bayes_spark.features.values import text
from bayes_spark.model.history import Packed, Partition

Run = tuple[PartitionKey, ...]

#: One key in this many is higher than the rest; shorter runs are not worth a file.
_BRANCHES, _SHORTEST = 8, 6


def split(run: Run) -> list[Run]:
    """The two or more parts of a run of two or more."""
    heights = [_height(key) for key in run[:-1]]
    top = max(heights)
    ends = [*(i + 1 for i, height in enumerate(heights) if height == top), len(run)]
    return [run[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def subtotal_names(history: Sequence[Partition]) -> dict[Run, str]:
    """Each run that may have a subtotal, after those within it, named by what it holds.

    One that holds the latest partition has none, as the next update would outdate it.
    """
    digests = {partition.key: partition.digest for partition in history}
    runs = _runs(tuple(digests))
    return {run: _name(run, digests) for run in runs if run[-1] != history[-1].key}


def _runs(run: Run) -> Iterator[Run]:
    if len(run) >= _SHORTEST:
        for part in split(run):
            yield from _runs(part)
        yield run


def _name(run: Run, digests: Mapping[PartitionKey, str]) -> str:
    return hashlib.sha256(" ".join(digests[key] for key in run).encode()).hexdigest()[:16]


@lru_cache(maxsize=2**16)
def _height(key: PartitionKey) -> int:
    digest = hashlib.sha256("/".join(map(text, key)).encode()).digest()
    lot, height = int.from_bytes(digest[:8], "big") or 1, 0
    while lot % _BRANCHES == 0:
        lot, height = lot // _BRANCHES, height + 1
    return height


def with_subtotals(
    history: Sequence[Partition], subtotals: Mapping[Run, Packed]
) -> tuple[Partition, ...]:
    """The partitions, each with the subtotals of the runs that it ends."""
    ending: dict[PartitionKey, tuple[Packed, ...]] = {}
    for run, subtotal in subtotals.items():
        ending[run[-1]] = (*ending.get(run[-1], ()), subtotal)
    return tuple(
        replace(p, subtotals=ending.get(p.key, ())) if p.subtotals or p.key in ending else p
        for p in history
    )

"""Rows as codes, the views through which a table looks at them, and a bounded draw of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Request, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.features.clock import Clock
from bayes_spark.features.encoding import Categories, Feature
from bayes_spark.features.hashing import hash_values, mix
from bayes_spark.features.standardised import Standardised

#: The numbers of a table's views, ascending. A spell is always the last.
Term = tuple[int, ...]
#: Multiples of this add up exactly, and so to the same sum in any order.
GRAIN = 2.0**-20
#: The rows times channels that a task holds at once.
_CHANNEL_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class View:
    """One way to look at an axis, which is a column, a part of a date or the time.

    `cells` and `spell` sort rows into `size` cells. `slope` and `offer` give each row a factor: the
    normal score of a number, or another model's evidence. `table` is by the axis's own codes.
    """

    kind: Literal["cells", "slope", "offer", "spell"]
    axis: int
    size: int = 1
    feature: Any = None
    table: np.ndarray | None = None
    width: float = 0.0
    #: The first spell and the last, counted from time 0.
    ends: tuple[int, int] = (0, 0)

    @property
    def is_factor(self) -> bool:
        return self.kind in ("slope", "offer")

    @cached_property
    def names(self) -> np.ndarray:
        """For each cell, a number that stays the same when the vocabulary or the span changes."""
        names = np.arange(self.ends[0], self.ends[0] + self.size).view(np.uint64)
        if self.kind == "cells" and isinstance(self.feature, Categories):
            names[1:] = hash_values(self.feature.values)
        return names


@dataclass(frozen=True, eq=False)
class Coded:
    """Every array has the rows on its last axis. `codes` is (axes, rows), `offers` (offers,
    channels, rows) and `numbers` (scales, rows). Each row stands for `copies` equal ones."""

    codes: np.ndarray
    times: np.ndarray
    offers: np.ndarray
    numbers: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    copies: np.ndarray
    _seen: dict[View, np.ndarray] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def arrays(self) -> list[np.ndarray]:
        return [array for name, array in vars(self).items() if name != "_seen"]

    def take(self, rows: np.ndarray) -> "Coded":
        return Coded(*(array.take(rows, axis=-1) for array in self.arrays))

    def through(self, view: View) -> np.ndarray:
        """Each row's cell, (rows,), or its factor, (1 or channels, rows)."""
        if view not in self._seen:
            if view.kind == "spell":
                spells = np.nan_to_num(np.floor(self.times / view.width), nan=view.ends[0])
                seen = (spells.clip(*view.ends) - view.ends[0]).astype(np.uint32)
            elif view.table is None:
                seen = (self.offers if view.kind == "offer" else self.codes)[view.axis]
            else:
                seen = view.table.take(self.codes[view.axis], axis=-1)
            self._seen[view] = seen
        return self._seen[view]

    def placed(
        self, views: Sequence[View], rows: slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray | None, int]:
        """Each row's cell in the table of these views, its factor if any, and the table's size."""
        size = int(np.prod([view.size for view in views], dtype=object))
        keys: Any = None
        factors = None
        for view in views:
            seen = self.through(view)[..., rows]
            if view.is_factor:
                factors = seen if factors is None else factors * seen
            elif keys is None:
                keys = seen.astype(np.uint32 if size < 2**32 else np.int64)
            else:
                keys *= view.size
                keys += seen
        keys = np.zeros(len(self.labels[rows]), np.uint32) if keys is None else keys
        return keys, None if factors is None else np.ascontiguousarray(factors), size


class Offer(Protocol):
    """Evidence from outside the tables."""

    @property
    def columns(self) -> Iterable[str]: ...

    def evidence(self, rows: Rows) -> Iterable[np.ndarray]:
        """Log terms, each (classes, rows), from a model that did not learn the row."""


@dataclass(frozen=True, eq=False)
class Coding:
    """Turns rows into codes. A class's weights are divided by its unit."""

    classes: Classes
    grids: tuple[Feature, ...]
    clock: Clock | None
    offers: tuple[Offer, ...]
    units: np.ndarray
    scales: tuple[Standardised, ...] = ()

    @property
    def columns(self) -> Iterable[str]:
        parts: list[Any] = [*self.grids, *self.scales, *filter(None, [self.clock])]
        own = [part.column for part in parts]
        return own + [name for offer in self.offers for name in offer.columns]

    @property
    def channels(self) -> int:
        """Two classes need one log odds, and more need a score each."""
        return 1 if len(self.classes) == 2 else len(self.classes)

    def parts(self, rows: Rows, most: int = _CHANNEL_CELLS) -> Iterator[Coded]:
        """The rows as codes, at `most` so many at a time, and fewer with many classes."""
        step = min(most, _CHANNEL_CELLS // self.channels)
        if len(rows) <= step:
            return iter([self._coded(rows)])
        parts = np.array_split(np.arange(len(rows)), -(-len(rows) // step))
        return (self._coded(rows.take(part)) for part in parts)

    def _coded(self, rows: Rows) -> Coded:
        batch, count = rows.batch, len(rows)
        labels = np.array([*map(self.classes.index, rows.classes)], np.uint16)[rows.labels]
        wide = any(grid.size >= 2**16 for grid in self.grids)
        codes = np.array([batch.codes(g) for g in self.grids], np.uint32 if wide else np.uint16)
        offers = [as_factor(term) for offer in self.offers for term in offer.evidence(rows)]
        numbers = np.array([scale.encode(batch) for scale in self.scales], np.float32)
        return Coded(
            codes.reshape(len(self.grids), count),
            self.clock.times(batch) if self.clock else np.zeros(count),
            np.array(offers, np.float32).reshape(len(offers), self.channels, count),
            numbers.reshape(len(self.scales), count),
            labels,
            on_grain(rows.weights_or_ones / self.units[labels]),
            np.ones(count, np.float32),
        )


def on_grain(values: np.ndarray) -> np.ndarray:
    return np.rint(values / GRAIN) * GRAIN


def as_factor(term: np.ndarray) -> np.ndarray:
    """Log terms by class as (channels, rows), bounded, and rounded to hide their last bits."""
    term = np.maximum(term, -1e9)
    factor = term[1:] - term[:1] if len(term) == 2 else term - term.max(axis=0)
    return (np.rint(factor.clip(-512, 512) * 32) / 32).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Quota:
    """The distinct rows with the smallest hashes, in that order: at `most` so many of each class.

    Past its first `floor`, a class has only those whose hash, as a share of all hashes, is within
    its `bounds`. A task therefore yields about its share, and not a whole draw.
    """

    most: np.ndarray
    bounds: np.ndarray
    floor: int

    def kept(self, rows: Coded, hashes: np.ndarray) -> tuple[Coded, np.ndarray]:
        keys = hashes >> np.uint64(10) << np.uint64(10) | rows.labels
        order = np.argsort(keys)
        starts = np.flatnonzero(np.append(len(rows) > 0, np.diff(keys[order]) != 0))
        firsts, labels = order[starts], rows.labels[order[starts]]
        by_class = np.argsort(labels, kind="stable")
        sizes, ranks = np.bincount(labels), np.empty(len(labels), np.intp)
        ranks[by_class] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        is_within = hashes[firsts] / 2.0**64 <= self.bounds[labels]
        kept = np.flatnonzero((ranks < self.most[labels]) & (is_within | (ranks < self.floor)))
        weights, copies = (
            np.add.reduceat(own[order], starts)[kept] for own in (rows.weights, rows.copies)
        )
        chosen = firsts[kept]
        return replace(rows.take(chosen), weights=weights, copies=copies), hashes[chosen]


@dataclass(frozen=True)
class Drawn:
    """Parts of a draw, each with its rows' hashes, and the weight by class of all that was seen."""

    parts: tuple[tuple[Coded, np.ndarray], ...]
    totals: np.ndarray
    quota: Quota

    def merge(self, other: "Drawn") -> "Drawn":
        both = replace(self, parts=self.parts + other.parts, totals=self.totals + other.totals)
        is_long = sum(len(rows) for rows, _ in both.parts[1:]) > self.quota.most.sum() / 2
        return replace(both, parts=(both.whole,)) if is_long else both

    @cached_property
    def whole(self) -> tuple[Coded, np.ndarray]:
        arrays = zip(*(rows.arrays for rows, _ in self.parts), strict=True)
        rows = Coded(*(np.concatenate(own, axis=-1) for own in arrays))
        return self.quota.kept(rows, np.concatenate([hashes for _, hashes in self.parts]))


@dataclass(frozen=True, eq=False)
class Draw(Request[Drawn]):
    coding: Coding
    quota: Quota

    @property
    def columns(self) -> Iterable[str]:
        return self.coding.columns

    def measure(self, rows: Rows) -> Drawn:
        return merged(map(self._of, self.coding.parts(rows)))

    def _of(self, coded: Coded) -> Drawn:
        totals = np.bincount(coded.labels, coded.weights, len(self.coding.classes))
        hashes = mix(np.nan_to_num(coded.times + 0.0).view(np.uint64))
        reals = (*coded.offers.sum(axis=1), *np.nan_to_num(coded.numbers, nan=99))
        for words in (*coded.codes, *((real + np.float32(0)).view(np.uint32) for real in reals)):
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes += words
        return Drawn((self.quota.kept(coded, mix(hashes)),), totals, self.quota)


def of(views: Mapping[int, View], term: Term) -> list[View]:
    return [views[number] for number in term]

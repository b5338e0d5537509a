"""What a sum of tables needs of the rows: by cell, the gradient and curvature of the likelihood."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.classes import Classes, align
from bayes_spark.engine.plan import Request, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.features.hashing import mix
from bayes_spark.stats.coded import GRAIN, Coded, Coding, Term, View, of, on_grain
from bayes_spark.stats.compiled import look_up, sum_cells
from bayes_spark.stats.kernel import softmax

#: The rows times tables that are held at once.
_TABLE_CELLS = 2**25
#: The factors between the sums of one log odds and those of two classes' scores.
_AS_SCORES = np.array([[-1, 1], [1, 1], [-0.5, 0.5]], np.float32)[..., None]
_AS_ODDS = np.array([[-0.5, 0.5], [0.5, 0.5], [-1, 1]], np.float32)[..., None]


@dataclass(frozen=True)
class Cells:
    """One table's cells, by ascending `keys`. `sums` is (3, channels, cells): the gradient, the
    curvature, and the anchor, which is the cell's value where those two were taken. `counts` is
    (classes, cells). `variance` is the prior's, or 0 where the sums are to choose it."""

    keys: np.ndarray
    sums: np.ndarray
    counts: np.ndarray
    variance: float = 0.0


@dataclass(frozen=True)
class CellSums:
    """The cells of all tables, end to end as in `Cells`, in the order of their hashes.

    `places` index `terms`. `names`, (views, cells), say which cell it is whatever the vocabulary:
    the hash of a category, or the number of a bin or spell. Rows are faded to the end of `span`.
    """

    classes: Classes
    terms: tuple[Term, ...]
    variances: tuple[float, ...]
    places: np.ndarray
    names: np.ndarray
    sums: np.ndarray
    counts: np.ndarray
    span: tuple[float, float] = (inf, -inf)
    half_life: float = inf

    @classmethod
    def of(
        cls, classes: Classes, tables: Mapping[Term, Cells], views: Mapping[int, View], **time: Any
    ) -> "CellSums":
        terms, channels = tuple(sorted(tables)), 1 if len(classes) == 2 else len(classes)
        own = [tables[term] for term in terms]
        places = np.repeat(np.arange(len(own), dtype=np.int32), [len(cells.keys) for cells in own])
        names = np.zeros((max(map(len, terms), default=0), len(places)), np.uint64)
        ends = np.cumsum([len(cells.keys) for cells in own])
        for term, cells, end in zip(terms, own, ends, strict=True):
            codes = np.unravel_index(cells.keys, [view.size for view in of(views, term)] or 1)
            for i, view in enumerate(of(views, term)):
                names[i, end - len(cells.keys) : end] = view.names.take(codes[i])
        sums = np.concatenate([np.zeros((3, channels, 0)), *(cells.sums for cells in own)], -1)
        counts = np.hstack([np.zeros((len(classes), 0)), *(cells.counts for cells in own)])
        variances = tuple(cells.variance for cells in own)
        return cls(classes, terms, variances, places, names, sums, counts, **time)._in_order()

    def tables(self, views: Mapping[int, View]) -> Iterator[tuple[Term, Cells]]:
        """Under these views. A category that they do not know falls in cell 0."""
        order = np.argsort(self.places, kind="stable")
        ends = np.cumsum(np.bincount(self.places, minlength=len(self.terms)))
        for term, variance, own in zip(
            self.terms, self.variances, np.split(order, ends), strict=False
        ):
            keys = np.zeros(len(own), np.int64)
            for view, names in zip(of(views, term), self.names, strict=False):
                keys = keys * view.size + _codes(view, names[own])
            first, sums, counts = _added(keys, self.sums[..., own], self.counts[:, own])
            yield term, Cells(keys[first], sums, counts, variance)

    def merge(self, other: "CellSums") -> "CellSums":
        span = min(self.span[0], other.span[0]), max(self.span[1], other.span[1])
        parts = [part.faded_to(span[1]) for part in (self, other)]
        variances: dict[Term, float] = {}
        for term, variance in (
            pair for p in parts for pair in zip(p.terms, p.variances, strict=True)
        ):
            variances[term] = max(variances.get(term, 0.0), variance)
        number = {term: i for i, term in enumerate(sorted(variances))}
        depth = max(len(part.names) for part in parts)
        return replace(
            self,
            terms=tuple(number),
            variances=tuple(variances[term] for term in number),
            places=np.hstack(
                [np.array([number[t] for t in p.terms], np.int32)[p.places] for p in parts]
            ),
            names=np.hstack([np.pad(p.names, ((0, depth - len(p.names)), (0, 0))) for p in parts]),
            sums=np.concatenate([part.sums for part in parts], axis=-1),
            counts=np.hstack([part.counts for part in parts]),
            span=span,
        )._in_order()

    def faded_to(self, now: float) -> "CellSums":
        if self.half_life == inf or not -inf < self.span[1] < now:
            return self
        sums = self.sums.copy()
        sums[:2] *= 2.0 ** ((self.span[1] - now) / self.half_life)
        return replace(self, sums=sums, span=(self.span[0], now))

    def narrowed(self) -> "CellSums":
        return replace(self, sums=self.sums.astype(np.float32, copy=False))

    def for_classes(self, classes: Classes) -> "CellSums":
        """The rows say nothing of a class that the model did not have when it took their sums."""
        if classes == self.classes:
            return self
        sums = self.sums
        if len(self.classes) == 2:
            sums = sums * _AS_SCORES
        sums = align(sums.swapaxes(0, 1), self.classes, classes).swapaxes(0, 1)
        if len(classes) == 2:
            sums = (sums * _AS_ODDS).sum(1)[:, None]
        counts = align(self.counts, self.classes, classes)
        return replace(self, classes=classes, sums=np.ascontiguousarray(sums), counts=counts)

    def _in_order(self) -> "CellSums":
        salts = np.array([hash(term) % 2**64 for term in self.terms], np.uint64)
        hashes = mix(salts)[self.places]
        for i, names in enumerate(self.names):
            hashes += mix(mix(names) * np.uint64(2 * i + 3))  # 0 for a view that the term lacks
        first, sums, counts = _added(hashes, self.sums, self.counts)
        own = {"places": self.places[first], "names": self.names[:, first]}
        return replace(self, sums=sums, counts=counts, **own)


def _added(
    keys: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An index for each distinct key, in their order, and its totals. Anchors are averaged by
    curvature, in a way that keeps equal ones exact."""
    order = np.argsort(keys, kind="stable")
    is_first = np.append(len(keys) > 0, np.diff(keys[order]) != 0)[: len(keys)]
    first, rest = order[is_first], order[~is_first]
    totals, counted = sums.take(first, axis=-1), counts.take(first, axis=-1)
    targets = (np.cumsum(is_first) - 1)[~is_first]
    if len(rest):
        starts = np.flatnonzero(np.append(True, np.diff(targets) != 0))
        at, more = targets[starts], sums.take(rest, axis=-1)
        more[2] = (more[2] - totals[2][:, targets]) * more[1]
        more, own = np.add.reduceat(more, starts, axis=-1), totals.take(at, axis=-1)
        own[:2] += more[:2]
        own[2] += more[2] / np.maximum(own[1], 1e-30)
        totals[..., at] = own
        counted[:, at] += np.add.reduceat(counts.take(rest, axis=-1), starts, axis=-1)
    return first, totals, counted


def _codes(view: View, names: np.ndarray) -> np.ndarray:
    if view.kind == "spell":
        return names.view(np.int64).clip(*view.ends) - view.ends[0]
    known = pc.index_in(names, value_set=pa.array(view.names))
    return known.fill_null(0).to_numpy()


def occupied(keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys that occur, ascending, and each row's index into them."""
    if size <= 4 * len(keys):
        keys = keys.astype(np.intp)
        occurs = np.zeros(size, bool)
        occurs[keys] = True
        found = np.flatnonzero(occurs)
        is_full = len(found) == size
        return found, keys.astype(np.uint32) if is_full else (
            np.cumsum(occurs, dtype=np.uint32) - 1
        ).take(keys)
    encoded = pa.array(keys).dictionary_encode()
    found = encoded.dictionary.to_numpy().astype(np.int64)
    order = np.argsort(found)
    return found[order], np.argsort(order).astype(np.uint32).take(encoded.indices.to_numpy())


def find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each wanted key among the ascending `keys`, or -1."""
    places = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[places] == wanted, places, -1)


@dataclass(frozen=True, eq=False)
class Anchor:
    """A table's values, (channels, cells), at which sums are taken. One that `is_closed` gains no
    cells, which bounds the size of the sums."""

    keys: np.ndarray
    values: np.ndarray
    variance: float
    is_closed: bool = False


@dataclass(frozen=True, eq=False)
class SumCells(Request[CellSums]):
    """With no `anchors`, this measures nothing, and so fetches the sums of the other partitions."""

    coding: Coding
    views: Mapping[int, View]
    anchors: Mapping[Term, Anchor]
    span: tuple[float, float] = (inf, -inf)
    half_life: float = inf

    @property
    def columns(self) -> Iterable[str]:
        return self.coding.columns if self.anchors else ()

    def adopt(self, statistic: CellSums) -> CellSums:
        return statistic.narrowed().for_classes(self.coding.classes)

    def measure(self, rows: Rows) -> CellSums:
        if not self.anchors or not len(rows):
            return CellSums.of(self.coding.classes, {}, {}, half_life=self.half_life)
        return merged(map(self._of, self.coding.parts(rows, _TABLE_CELLS // len(self.anchors))))

    def _of(self, rows: Coded) -> CellSums:
        classes, channels = len(self.coding.classes), self.coding.channels
        scores, placed = np.zeros((channels, len(rows))), {}
        for term, anchor in self.anchors.items():
            keys, factors, size = rows.placed(of(self.views, term))
            keys, cells = occupied(keys, size)
            known = find(anchor.keys, keys)
            values = np.where(known >= 0, anchor.values.take(known, axis=1, mode="clip"), 0)
            if values.any():
                own = look_up(values, cells)
                scores += own if factors is None else own * factors
            placed[term] = keys, cells, factors, values, (known >= 0) | (not anchor.is_closed)
        chances = softmax(np.pad(scores, ((classes - channels, 0), (0, 0))))[-channels:]
        errors = (rows.labels == np.arange(classes)[-channels:, None]) - chances
        weights = faded(rows, self.span[1], self.half_life)
        exact, is_weighted = (
            np.stack([errors, chances * (1 - chances)]) / GRAIN,
            (weights != 1).any(),
        )

        def whole(each: np.ndarray) -> np.ndarray:
            """In grains, such that a weight of three is three copies to the last bit."""
            each = np.rint(each).reshape(2 * channels, -1)
            return np.rint(each * weights) if is_weighted else each

        plain, tables = whole(exact), {}
        for term, (keys, cells, factors, values, kept) in placed.items():
            own = plain if factors is None else whole(exact * np.stack([factors, factors**2]))
            sums = sum_cells(cells, own, len(keys)).T * GRAIN
            counts = count_classes(cells, len(keys), rows, classes)
            sums = np.concatenate([sums.reshape(2, channels, -1), values[None]])
            variance = self.anchors[term].variance
            tables[term] = Cells(keys[kept], sums[..., kept], counts[:, kept], variance)
        time = {"span": self.span, "half_life": self.half_life}
        return CellSums.of(self.coding.classes, tables, self.views, **time)


def count_classes(cells: np.ndarray, size: int, rows: Coded, classes: int) -> np.ndarray:
    """The rows' weight: (classes, size)."""
    both = rows.labels * np.intp(size) + cells
    return np.bincount(both, rows.weights, classes * size).reshape(classes, size)


def faded(rows: Coded, now: float, half_life: float) -> np.ndarray:
    """The rows' weights, halved with each half-life of their age. A row with no time is new."""
    if half_life == inf:
        return rows.weights
    return on_grain(rows.weights * np.exp2(np.fmin(rows.times - now, 0) / half_life))

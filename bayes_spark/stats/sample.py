"""A bounded sample of each class: the distinct rows with the smallest hashes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.hashing import hash_rows
from bayes_spark.features.schema import Field, Kind


@dataclass(frozen=True)
class Sample:
    """Rows in order of class and hash. Equal rows of a class are one, with their summed weight.

    `labels` index `classes`; `copies` is the number of input rows behind each. A class has at
    most `per_class` rows. Past its first `floor`, it has only those whose hash, as a share of all
    hashes, is within its `bounds`. `chances` are those that the rows had of being in the samples
    from which this one was drawn, if any.
    """

    classes: Classes
    table: pa.Table
    kinds: dict[str, Kind]
    labels: np.ndarray
    hashes: np.ndarray
    weights: np.ndarray
    copies: np.ndarray
    per_class: int
    floor: int = 0
    bounds: dict[Any, float] = field(default_factory=dict)
    chances: np.ndarray | None = None

    def merge(self, other: "Sample") -> "Sample":
        classes = union(self.classes, other.classes)
        labels = np.concatenate([part._labels_in(classes) for part in (self, other)])
        hashes = np.concatenate([self.hashes, other.hashes])
        weights = np.concatenate([self.weights, other.weights])
        copies = np.concatenate([self.copies, other.copies])
        kept, weights, copies = _smallest(self, classes, labels, hashes, weights, copies)
        table = pa.concat_tables([self.table, other.table]).take(kept)
        chances = self.chances
        if chances is not None and other.chances is not None:
            chances = np.concatenate([chances, other.chances])[kept]
        merged = {"labels": labels[kept], "hashes": hashes[kept], "weights": weights}
        return replace(self, classes=classes, table=table, copies=copies, chances=chances, **merged)

    @property
    def reach(self) -> np.ndarray:
        """(rows,): the share of its class's distinct rows that the sample holds."""
        places, sizes = self.hashes / 2.0**64, np.bincount(self.labels)
        reach = np.ones(len(sizes))
        for label, (size, end) in enumerate(zip(sizes, np.cumsum(sizes), strict=True)):
            if size == self.per_class:
                reach[label] = places[end - 1]
            elif size >= self.floor > 0:
                bound = self.bounds.get(self.classes[label], 1.0)
                reach[label] = max(places[end - size + self.floor - 1], min(bound, 1.0))
        return (
            reach[self.labels]
            if self.chances is None
            else np.minimum(reach[self.labels], self.chances)
        )

    def rows(self, classes: Classes) -> Rows:
        """The sample as rows, labelled by position in `classes`, which include the sample's."""
        arrays = [column.combine_chunks() for column in self.table.columns]
        records = pa.RecordBatch.from_arrays(arrays, schema=self.table.schema)
        fields = {
            name: Field(name, (name,), records.schema.field(name).type, kind)
            for name, kind in self.kinds.items()
        }
        batch = Batch(records, Binding(fields, self.kinds))
        return Rows(batch, classes, self._labels_in(classes), self.weights)

    def _labels_in(self, classes: Classes) -> np.ndarray:
        return np.array([classes.index(value) for value in self.classes], np.intp)[self.labels]


@dataclass(frozen=True)
class SampleRows(Request[Sample]):
    """With `bounds`, a task or a partition yields about its share, and not a whole sample."""

    names: tuple[str, ...]
    per_class: int
    floor: int = 0
    bounds: dict[Any, float] = field(default_factory=dict, hash=False)

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> Sample:
        hashes = hash_rows(rows.batch, self.names)
        weights, ones = rows.weights_or_ones, np.ones(len(rows))
        kept, weights, copies = _smallest(self, rows.classes, rows.labels, hashes, weights, ones)
        batch = rows.batch.take(kept)
        table = pa.table({name: _plain(batch.column(name)) for name in self.names})
        kinds = {name: batch.binding.kinds[name] for name in self.names}
        labels, hashes = rows.labels[kept], hashes[kept]
        limits = self.per_class, self.floor, self.bounds
        return Sample(rows.classes, table, kinds, labels, hashes, weights, copies, *limits)

    def adopt(self, statistic: Sample) -> Sample:
        """Partitions were drawn under different bounds, so each row keeps its own chance."""
        if statistic.chances is None:
            return replace(statistic, floor=0, bounds={}, chances=statistic.reach)
        return statistic


def _plain(array: pa.Array) -> pa.Array:
    return array.cast(pa.string()) if pa.types.is_dictionary(array.type) else array


def _smallest(
    limits: Sample | SampleRows,
    classes: Classes,
    labels: np.ndarray,
    hashes: np.ndarray,
    weights: np.ndarray,
    copies: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One index for each of the smallest hashes that a class keeps, its weight and copies."""
    if not len(labels):
        return np.zeros(0, np.intp), weights, copies
    order = np.argsort(hashes)
    order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
    labels, hashes = labels[order], hashes[order]
    changes = (labels[1:] != labels[:-1]) | (hashes[1:] != hashes[:-1])
    starts = np.flatnonzero(np.append(True, changes))
    ranks = np.arange(len(starts)) - np.searchsorted(labels[starts], labels[starts])
    bounds = np.array([limits.bounds.get(value, 1.0) for value in classes])
    within = hashes[starts] / 2.0**64 <= bounds[labels[starts]]
    kept = (ranks < limits.per_class) & (within | (ranks < limits.floor))
    weights, copies = (np.add.reduceat(a[order], starts)[kept] for a in (weights, copies))
    return order[starts[kept]], weights, copies

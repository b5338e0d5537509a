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

#: Where rows repeat more than this, all classes are cut to the same hashes, down to so many rows.
REPEATS, _RARE_ROWS = 1.5, 200


@dataclass(frozen=True)
class Sample:
    """Rows in order of class and hash. Equal rows of a class are one, with their summed weight.

    `labels` index `classes`; `copies` is the number of input rows behind each. A class has at
    most `per_class` rows. The samples that format 1 stored were cut further: past its first `floor`
    rows, a class has only those whose hash, as a share of all hashes, is within its `bounds`, and
    `chances` are those that the rows had of being in the samples from which it was drawn.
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
        kept, weights, copies = _smallest(self.per_class, labels, hashes, weights, copies)
        table = pa.concat_tables([self.table, other.table]).take(kept)
        merged = {"labels": labels[kept], "hashes": hashes[kept], "weights": weights}
        return replace(self, classes=classes, table=table, copies=copies, **merged)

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
        return np.minimum(reach[self.labels], 1 if self.chances is None else self.chances)

    def cut_alike(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that all classes had the same chance to give, and each one's chance.

        A common row that is sampled in one class and not in another would pass for strong evidence.
        """
        places, reach = self.hashes / 2.0**64, self.reach
        by_class = [places[self.labels == label] for label in range(len(self.classes))]
        floors = np.array([own[_RARE_ROWS] if len(own) > _RARE_ROWS else 1.0 for own in by_class])
        limits = np.clip(floors[self.labels], reach.min(), reach)
        return np.flatnonzero(places <= limits), limits[places <= limits]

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
    names: tuple[str, ...]
    per_class: int

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> Sample:
        hashes = hash_rows(rows.batch, self.names)
        weights, ones = rows.weights_or_ones, np.ones(len(rows))
        kept, weights, copies = _smallest(self.per_class, rows.labels, hashes, weights, ones)
        batch = rows.batch.take(kept)
        table = pa.table({name: _plain(batch.column(name)) for name in self.names})
        kinds = {name: batch.binding.kinds[name] for name in self.names}
        labels, hashes = rows.labels[kept], hashes[kept]
        return Sample(rows.classes, table, kinds, labels, hashes, weights, copies, self.per_class)


def _plain(array: pa.Array) -> pa.Array:
    return array.cast(pa.string()) if pa.types.is_dictionary(array.type) else array


def _smallest(
    most: int, labels: np.ndarray, hashes: np.ndarray, weights: np.ndarray, copies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One index for each of the smallest hashes that a class keeps, its weight and copies."""
    if not len(labels):
        return np.zeros(0, np.intp), weights, copies
    order = np.argsort(hashes)
    order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
    labels, hashes = labels[order], hashes[order]
    changes = (labels[1:] != labels[:-1]) | (hashes[1:] != hashes[:-1])
    starts = np.flatnonzero(np.append(True, changes))
    kept = np.arange(len(starts)) - np.searchsorted(labels[starts], labels[starts]) < most
    weights, copies = (np.add.reduceat(a[order], starts)[kept] for a in (weights, copies))
    return order[starts[kept]], weights, copies

"""A bounded sample of each class: the distinct rows with the smallest hashes."""

from collections.abc import Iterable
from dataclasses import dataclass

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

    `labels` index `classes`; `copies` is the number of input rows behind each.
    """

    classes: Classes
    table: pa.Table
    kinds: dict[str, Kind]
    labels: np.ndarray
    hashes: np.ndarray
    weights: np.ndarray
    copies: np.ndarray
    per_class: int

    def merge(self, other: "Sample") -> "Sample":
        classes = union(self.classes, other.classes)
        labels = np.concatenate([part._labels_in(classes) for part in (self, other)])
        hashes = np.concatenate([self.hashes, other.hashes])
        weights = np.concatenate([self.weights, other.weights])
        copies = np.concatenate([self.copies, other.copies])
        kept, weights, copies = _smallest(labels, hashes, weights, copies, self.per_class)
        table = pa.concat_tables([self.table, other.table]).take(kept)
        return Sample(
            classes, table, self.kinds, labels[kept], hashes[kept], weights, copies, self.per_class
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
    names: tuple[str, ...]
    per_class: int

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> Sample:
        hashes = hash_rows(rows.batch, self.names)
        weights, ones = rows.weights_or_ones, np.ones(len(rows))
        kept, weights, copies = _smallest(rows.labels, hashes, weights, ones, self.per_class)
        batch = rows.batch.take(kept)
        table = pa.table({name: _plain(batch.column(name)) for name in self.names})
        kinds = {name: batch.binding.kinds[name] for name in self.names}
        labels, hashes = rows.labels[kept], hashes[kept]
        return Sample(rows.classes, table, kinds, labels, hashes, weights, copies, self.per_class)


def _plain(array: pa.Array) -> pa.Array:
    return array.cast(pa.string()) if pa.types.is_dictionary(array.type) else array


def _smallest(
    labels: np.ndarray, hashes: np.ndarray, weights: np.ndarray, copies: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One index for each of a class's `limit` smallest hashes, with its weight and copies."""
    if not len(labels):
        return np.zeros(0, np.intp), weights, copies
    order = np.argsort(hashes)
    order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
    labels, hashes = labels[order], hashes[order]
    changes = (labels[1:] != labels[:-1]) | (hashes[1:] != hashes[:-1])
    starts = np.flatnonzero(np.append(True, changes))
    ranks = np.arange(len(starts)) - np.searchsorted(labels[starts], labels[starts])
    kept = ranks < limit
    weights, copies = (np.add.reduceat(a[order], starts)[kept] for a in (weights, copies))
    return order[starts[kept]], weights, copies

"""The first pass: the classes, and each column's counts by class."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.features.hashing import hash_values
from bayes_spark.features.notation import read_text
from bayes_spark.features.parsing.counts import FormCounts, count_forms
from bayes_spark.features.schema import Notation
from bayes_spark.features.values import distinct
from bayes_spark.stats.histogram import Histogram, snap
from bayes_spark.stats.value_counts import ValueCounts

#: The counts that all histograms of a profile may hold. It binds only on many columns and classes.
_HISTOGRAM_CELLS = 2**25


@dataclass(frozen=True)
class Profile:
    """`class_counts` are weights; `rows` and `unlabelled` count rows with and without a label."""

    classes: Classes
    class_counts: np.ndarray
    rows: int
    unlabelled: int
    columns: Mapping[str, Any]  # ValueCounts or Histogram

    def merge(self, other: "Profile") -> "Profile":
        classes = union(self.classes, other.classes)
        a, b = self.for_classes(classes), other.for_classes(classes)
        columns = {name: column.merge(b.columns[name]) for name, column in a.columns.items()}
        sums = a.class_counts + b.class_counts, a.rows + b.rows, a.unlabelled + b.unlabelled
        return Profile(classes, *sums, columns)

    def for_classes(self, classes: Classes) -> "Profile":
        if classes == self.classes:
            return self
        columns = {n: align_column(own, self.classes, classes) for n, own in self.columns.items()}
        class_counts = align(self.class_counts, self.classes, classes)
        return replace(self, classes=classes, class_counts=class_counts, columns=columns)

    def margin(self, feature: Feature) -> np.ndarray:
        """(classes, codes) for categories or bins. Code 0 holds the rest of each class."""
        counts = self.columns[feature.column].by_code(feature)
        counts[:, 0] = np.maximum(self.class_counts - counts[:, 1:].sum(axis=1), 0)
        return counts

    def restricted(self, features: Iterable[Feature]) -> "Profile":
        """Only what these features tell apart: the form that a model keeps for each partition."""
        columns = {}
        for feature in features:
            column = self.columns[feature.column]
            if isinstance(feature, Categories):
                columns[feature.column] = column.restricted(feature.values)
            else:
                columns[feature.column] = column.snapped(feature)
        return replace(self, columns=columns)


def align_column(column: Any, classes: Classes, wanted: Classes) -> Any:
    """`ValueCounts` or a `Histogram` under other classes."""
    counts, missing = (align(array, classes, wanted) for array in (column.counts, column.missing))
    return replace(column, counts=counts, missing=missing)


@dataclass(frozen=True)
class ProfileColumns(Request[Profile]):
    """Numbers in `binned` columns are counted by bin; at most `limit` values are held."""

    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    binned: tuple[Bins, ...] = ()
    limit: int | None = None

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (*self.categorical, *self.numeric, *(bins.column for bins in self.binned))

    def measure(self, rows: Rows) -> Profile:
        total, rows = len(rows), rows.labelled
        columns: dict[str, Any] = ValueCounts.of_each(rows, self.categorical, self.limit)
        for name in self.numeric:
            share = _HISTOGRAM_CELLS // len(self.numeric)
            columns[name] = Histogram.of(rows, rows.batch.numbers(name), share)
        for bins in self.binned:
            columns[bins.column] = Histogram.of(rows, snap(rows.batch.numbers(bins.column), bins))
        return Profile(rows.classes, rows.count(0, 1)[:, 0], len(rows), total - len(rows), columns)


@dataclass(frozen=True, eq=False)
class RecountValues(Request[Profile]):
    """Exact counts of the given values of each column."""

    values: Mapping[str, pa.Array] = field(default_factory=dict)

    @property
    def columns(self) -> Iterable[str]:
        return self.values

    def measure(self, rows: Rows) -> Profile:
        columns = {
            name: ValueCounts.of(rows, name, None).restricted(values)
            for name, values in self.values.items()
        }
        return Profile(rows.classes, rows.count(0, 1)[:, 0], len(rows), 0, columns)


@dataclass(frozen=True)
class CountForms(Request[FormCounts]):
    """How many of a text column's values are numbers, dates and words."""

    column: str
    notation: Notation

    @property
    def columns(self) -> Iterable[str]:
        return (self.column,)

    def measure(self, rows: Rows) -> FormCounts:
        values, indices = distinct(rows.batch.column(self.column))
        cells = read_text(values, self.notation)
        return count_forms(cells, [indices[indices < len(values)]], [False])[0]


@dataclass(frozen=True)
class SampleValues(Request[Profile]):
    """The counts of one in `step` of a column's values, chosen by hash."""

    column: str
    step: int

    @property
    def columns(self) -> Iterable[str]:
        return (self.column,)

    def measure(self, rows: Rows) -> Profile:
        hashes = hash_values(rows.batch.column(self.column))
        chosen = rows.take(np.flatnonzero(hashes % np.uint64(self.step) == 0))
        return ProfileColumns((self.column,)).measure(chosen)

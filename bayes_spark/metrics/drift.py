"""How the columns of new rows differ from those of the training rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.model.model import Margin, Model
from bayes_spark.stats.kernel import count_each


@dataclass(frozen=True)
class ColumnCounts:
    """The weight of rows by class and, for each column, as [missing, unseen, group 1, ...]."""

    rows: int
    classes: Classes
    class_counts: np.ndarray
    columns: dict[str, np.ndarray]

    def merge(self, other: "ColumnCounts") -> "ColumnCounts":
        classes = union(self.classes, other.classes)
        own, others = (align(part.class_counts, part.classes, classes) for part in (self, other))
        return ColumnCounts(
            self.rows + other.rows,
            classes,
            own + others,
            {name: counts + other.columns[name] for name, counts in self.columns.items()},
        )


@dataclass(frozen=True)
class CountColumns(Request[ColumnCounts]):
    features: tuple[Feature, ...]

    @classmethod
    def of(cls, model: Model) -> "CountColumns":
        return cls(tuple(m.feature for m in model.margins if m.feature.column in model.features))

    @property
    def columns(self) -> Iterable[str]:
        return [feature.column for feature in self.features]

    def measure(self, rows: Rows) -> ColumnCounts:
        grouped = [feature.grouped for feature in self.features]
        codes = [rows.batch.codes(feature) for feature in grouped]
        tables = dict(count_each(rows, codes, [feature.size + 1 for feature in grouped]))
        columns = {f.column: _seen(rows, f, tables[i]) for i, f in enumerate(self.features)}
        return ColumnCounts(len(rows), rows.classes, rows.count(0, 1)[:, 0], columns)


@dataclass(frozen=True)
class Drift:
    """`missing` and `unseen` are shares of the rows; `psi` is the population stability index.

    `missing_before` is the share of the training rows that lacked the column.
    """

    column: str
    missing: float
    unseen: float
    psi: float
    missing_before: float = 0.0


def column_drift(model: Model, found: ColumnCounts) -> list[Drift]:
    total = found.class_counts.sum() or 1.0
    return [
        Drift(
            margin.feature.column,
            float(counts[0] / total),
            float(counts[1] / total),
            _column_index(model, margin, counts),
            float(margin.missing / margin.counts.sum()),
        )
        for margin in model.margins
        if (counts := found.columns.get(margin.feature.column)) is not None
    ]


def label_drift(model: Model, found: ColumnCounts) -> Drift:
    classes = union(model.classes, found.classes)
    before = align(model.class_counts, model.classes, classes)
    now = align(found.class_counts, found.classes, classes)
    unseen = float(now[before == 0].sum() / (now.sum() or 1.0))
    return Drift(str(model.options.label), 0.0, unseen, stability_index(before, now))


def stability_index(before: np.ndarray, now: np.ndarray) -> float:
    """The sum of (p - q) ln(p / q), with no share below 0.0001 so that it stays finite."""
    if not now.any():
        return 0.0
    p, q = (np.maximum(counts / counts.sum(), 1e-4) for counts in (before, now))
    return float(((p - q) * np.log(p / q)).sum())


def _column_index(model: Model, margin: Margin, counts: np.ndarray) -> float:
    """New rows are always later, so of the time column only its being missing can drift."""
    both = [_in_training(margin), counts]
    if margin.feature.column == model.options.time_column:
        both = [np.add.reduceat(own, [0, 1]) for own in both]
    return stability_index(*both)


def _seen(rows: Rows, feature: Feature, by_class: np.ndarray) -> np.ndarray:
    counts, batch, weights = by_class.sum(axis=0), rows.batch, rows.weights
    if isinstance(feature, Bins):
        missing = counts[feature.missing_code]
    elif weights is None:
        missing = batch.column(feature.column).null_count
    else:
        missing = weights[batch.column(feature.column).is_null().to_numpy(False)].sum()
    return _missing_apart(counts, missing, feature)


def _in_training(margin: Margin) -> np.ndarray:
    feature = margin.feature
    counts = np.bincount(feature.translate(feature.grouped), margin.counts.sum(axis=0))
    return _missing_apart(counts, margin.missing, feature)


def _missing_apart(by_code: np.ndarray, missing: float, feature: Feature) -> np.ndarray:
    """Move missing values out of whichever code holds them, to a place of their own in front."""
    counts = np.append(missing, by_code)
    code = feature.grouped.missing_code
    counts[1 + code] = max(counts[1 + code] - missing, 0)
    return counts

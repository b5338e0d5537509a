"""How the columns of new rows differ from those of the training rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Bins, Categories, Feature, code_type
from bayes_spark.features.schema import NUMBERS, ORDERED
from bayes_spark.model.model import Margin, Model
from bayes_spark.stats.kernel import count_each

#: The cells that a column's rare values share, which bounds what is held for each partition.
_RARE_CELLS = 2048
#: Chance passes this G statistic, plus twice the log of the cells tried, in under 1 column of 500.
_BEYOND_CHANCE = 10
#: The rank correlation with time, as a share of the greatest possible, from which a column grows.
_GROWING_DATE, _GROWING_NUMBER = 0.2, 0.99


@dataclass(frozen=True)
class ColumnCounts:
    """The weight of rows by class and, for each column, as [missing, unseen, cell 1, ...]."""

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

    @property
    def columns(self) -> Iterable[str]:
        return [feature.column for feature in self.features]

    def measure(self, rows: Rows) -> ColumnCounts:
        codes = [_cells(feature, rows.batch.codes(feature)) for feature in self.features]
        sizes = [min(feature.size, _own(feature) + _RARE_CELLS) + 1 for feature in self.features]
        tables = dict(count_each(rows, codes, sizes))
        columns = {f.column: _seen(rows, f, tables[i]) for i, f in enumerate(self.features)}
        return ColumnCounts(len(rows), rows.classes, rows.count(0, 1)[:, 0], columns)


@dataclass(frozen=True)
class Drift:
    """`missing` and `unseen` are shares of the rows; `psi` is the population stability index.

    `missing_before` is the share of the training rows that lacked the column. A few rows have a
    large index by luck alone, and `beyond_chance` says that these differ by more than that.
    """

    column: str
    missing: float
    unseen: float
    psi: float
    missing_before: float
    beyond_chance: bool


def column_drift(
    model: Model, found: ColumnCounts, mixes: Sequence[np.ndarray], growing: Sequence[str] | None
) -> list[Drift]:
    """Against the training rows, under whichever of these `mixes` of the classes fits best.

    `growing` are the columns that move on with time, or None if training could not tell.
    """

    def drift(margin: Margin, mix: np.ndarray) -> Drift:
        feature, now = margin.feature, found.columns[margin.feature.column]
        # A network's variable may be scored as the label. Its margins are then not by class.
        weights = mix / np.maximum(model.class_counts, 1e-300) if model.rows else None
        before = _in_training(margin, np.ones(len(margin.counts)) if weights is None else weights)
        missing, unseen = (now[:2] / (now.sum() or 1.0)).tolist()
        lacked = float(before[0] / before.sum())
        if model.recipe and feature.column in model.recipe.derived and missing < lacked < 1:
            # The table's first rows had no past, so later rows always lack less of it.
            before[0] = before[1:].sum() * missing / (1 - missing)
        grows = _is_later(feature, before, now) if growing is None else feature.column in growing
        rows = model.rows or before.sum(), found.rows
        if grows or feature.column == model.options.time_column:
            # New rows are always later, so only its being missing can drift.
            both = np.add.reduceat([before, now], [0, 1], axis=1)
        else:
            both = _pooled(np.array([before, now]), 2 + _own(feature), rows)
        index = stability_index(*both)
        return Drift(feature.column, missing, unseen, index, lacked, _differ(both, rows))

    margins = [margin for margin in model.margins if margin.feature.column in found.columns]
    each = ([drift(margin, mix) for margin in margins] for mix in mixes)
    return min(each, key=lambda drifts: sum(drift.psi for drift in drifts))


def label_drift(model: Model, found: ColumnCounts, mixes: Sequence[np.ndarray]) -> Drift:
    classes = union(model.classes, found.classes)
    now = align(found.class_counts, found.classes, classes)
    befores = [align(mix, model.classes, classes) for mix in mixes]
    unseen = float(now[befores[0] == 0].sum() / (now.sum() or 1.0))
    both = np.array([min(befores, key=lambda before: stability_index(before, now)), now])
    differ = _differ(both, (model.rows, found.rows))
    return Drift(str(model.options.label), 0.0, unseen, stability_index(*both), 0.0, differ)


def stability_index(before: np.ndarray, now: np.ndarray) -> float:
    """The sum of (p - q) ln(p / q), with no share below 0.0001 so that it stays finite."""
    if not now.any():
        return 0.0
    p, q = (np.maximum(counts / counts.sum(), 1e-4) for counts in (before, now))
    return float(((p - q) * np.log(p / q)).sum())


def clock_of(model: Model) -> str | None:
    """The column that puts the training rows in order of time: one that is named, or a key."""
    names = [model.options.time_column, *model.options.update_by]
    kinds = model.kinds(*names)
    return next((name for name in names if kinds.get(name or "") in ORDERED), None)


def growing_columns(model: Model, sample: Batch) -> tuple[str, ...] | None:
    """The dates that follow the clock, and the numbers that only rise with it, such as a serial.

    A birth date is neither. None says that there is no clock, or that it stood still.
    """
    if (clock := clock_of(model)) is None:
        return None
    times = sample.numbers(clock)
    if len(np.unique(times[np.isfinite(times)])) < 2:
        return None

    def grows(name: str) -> bool:
        both = np.array([times, sample.numbers(name)])
        both = both[:, np.isfinite(both).all(axis=0)]
        when, values = map(_centred_ranks, both)
        if (most := np.sort(when) @ np.sort(values)) <= 0:
            return False
        least = _GROWING_NUMBER if model.features[name] in NUMBERS else _GROWING_DATE
        return when @ values / most > max(least, 3 / np.sqrt(len(when)))

    return tuple(name for name, kind in model.features.items() if kind in ORDERED and grows(name))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return ordered.searchsorted(values) + ordered.searchsorted(values, "right") - float(len(values))


def _is_later(feature: Feature, before: np.ndarray, now: np.ndarray) -> bool:
    """Whether these are dates, most of which have moved on into the last range."""
    if not isinstance(feature, Bins) or feature.kind in NUMBERS:
        return False
    was, has = (own[2 + len(feature.cuts)] / (own[1:].sum() or 1.0) for own in (before, now))
    return has > max(was, 0.5)


def _pooled(both: np.ndarray, own: int, rows: tuple[float, float]) -> np.ndarray:
    """The cells past the first `own` as three: risen beyond chance, fallen, and the rest.

    One cell would hide a rare value that takes over, and one each would be mostly noise.
    """
    if both.shape[1] <= own or not both[1].any():
        return both
    shares = both[:, own:] / both.sum(axis=1, keepdims=True)
    g = _g_statistics(both, rows)[own:]
    has_moved = g > _BEYOND_CHANCE + 2 * np.log(len(g))
    pools = has_moved * (1 + (shares[1] > shares[0]))
    return np.hstack([both[:, :own], [np.bincount(pools, rare, 3) for rare in both[:, own:]]])


def _g_statistics(both: np.ndarray, rows: tuple[float, float]) -> np.ndarray:
    """(cells,): how far two samples of so many `rows` disagree. `both` is (2, cells)."""
    sizes = np.array(rows, float)[:, None]
    counts = both / np.maximum(both.sum(axis=1, keepdims=True), 1e-300) * sizes
    expected = counts.sum(axis=0) * sizes / sizes.sum()
    return 2 * (counts * np.log((counts + 1e-300) / (expected + 1e-300))).sum(axis=0)


def _differ(both: np.ndarray, rows: tuple[float, float]) -> bool:
    """Whether all the cells together disagree by five standard deviations, or one by far."""
    g, cells = _g_statistics(both, rows), int(both.any(axis=0).sum()) or 1
    one, every = 2 * _BEYOND_CHANCE + 2 * np.log(cells), cells + 5 * np.sqrt(2 * cells)
    return bool(g.max() > one or g.sum() > every)


def _own(feature: Feature) -> int:
    return feature.own if isinstance(feature, Categories) else feature.size


def _cells(feature: Feature, codes: np.ndarray) -> np.ndarray:
    first = _own(feature) + 1
    if feature.size < first + _RARE_CELLS:
        return codes
    cells = np.where(codes < first, codes, first + (codes - first) % _RARE_CELLS)
    return cells.astype(code_type(first + _RARE_CELLS))


def _seen(rows: Rows, feature: Feature, by_class: np.ndarray) -> np.ndarray:
    counts, batch, weights = by_class.sum(axis=0), rows.batch, rows.weights
    if isinstance(feature, Bins):
        missing = counts[feature.missing_code]
    elif weights is None:
        missing = batch.column(feature.column).null_count
    else:
        missing = weights[batch.column(feature.column).is_null().to_numpy(False)].sum()
    return _missing_apart(counts, missing, feature)


def _in_training(margin: Margin, class_weights: np.ndarray) -> np.ndarray:
    feature, counts = margin.feature, class_weights @ margin.counts
    code = feature.missing_code
    missing = margin.missing * counts[code] / (margin.counts[:, code].sum() or 1.0)
    by_cell = np.bincount(_cells(feature, np.arange(len(counts))), counts)
    return _missing_apart(by_cell, missing, feature)


def _missing_apart(by_cell: np.ndarray, missing: float, feature: Feature) -> np.ndarray:
    """Move missing values out of whichever cell holds them, to a place of their own in front."""
    counts = np.append(missing, by_cell)
    (cell,) = _cells(feature, np.array([feature.missing_code]))
    counts[1 + cell] = max(counts[1 + cell] - missing, 0)
    return counts

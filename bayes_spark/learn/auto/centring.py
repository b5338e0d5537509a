"""Moves what a column does alone into its own table, and averages over unknown values.

This is the purification of Lengerich and others (2020), to the first order. A row whose values are
all known keeps its score. Code 0, an unknown value, gets the mean over the values that it might be.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

import numpy as np

from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.learn.smoothing import normalised

#: The share of a table's weight that is spread as if its columns were independent.
_INDEPENDENT = 0.02
_SWEEPS = 30


@dataclass(frozen=True)
class CellValues:
    """`values` are (classes, codes of each feature...)."""

    features: tuple[Feature, ...]
    values: np.ndarray

    def on(self, features: Iterable[Feature]) -> "CellValues":
        """The same values over finer features of the same columns."""
        values, features = self.values, tuple(features)
        for axis, (old, new) in enumerate(zip(self.features, features, strict=True), start=1):
            values = values if old is new else values.take(new.translate(old), axis)
        return CellValues(features, values)


def source_of(feature: Feature) -> tuple[str, str]:
    """What the feature is a resolution of: a column, or one calendar part of it."""
    return feature.column, feature.part if isinstance(feature, CalendarPart) else ""


def finest(features: Iterable[Feature]) -> Feature:
    """The feature that tells apart all that these resolutions of one column do."""
    features = list(features)
    found = max(features, key=lambda feature: feature.size)
    if not isinstance(found, Bins):
        return found
    cuts = {cut for feature in features if isinstance(feature, Bins) for cut in feature.cuts}
    return replace(found, cuts=tuple(sorted(cuts)))


def by_column(tables: Iterable[CellValues]) -> Iterator[CellValues]:
    """The tables of one feature, as one for each column or calendar part; then the others."""
    alone: dict[tuple[str, str], list[CellValues]] = defaultdict(list)
    others: list[CellValues] = []
    for table in tables:
        is_alone = len(table.features) == 1 and not isinstance(table.features[0], Crossed)
        (alone[source_of(table.features[0])] if is_alone else others).append(table)
    for own in alone.values():
        features = (finest(table.features[0] for table in own),)
        yield CellValues(features, np.sum([table.on(features).values for table in own], 0))
    yield from others


def joined(tables: Iterable[CellValues]) -> list[CellValues]:
    """Tables over the same features, in any order, as one."""
    found: dict[frozenset[Feature], CellValues] = {}
    for table in tables:
        key = frozenset(table.features)
        if key in found:
            order = found[key].features
            moved = table.values.transpose(0, *(1 + table.features.index(f) for f in order))
            table = CellValues(order, found[key].values + moved)
        found[key] = table
    return list(found.values())


def purified(
    table: CellValues, counts: np.ndarray, monotone: Collection[str]
) -> tuple[np.ndarray, float, list[CellValues]]:
    """The table's mean, (classes,), and variance under `counts`, (codes of each feature...); and
    the table less that mean: as a table for each feature and, of several, their interaction."""
    known = (slice(1, None),) * counts.ndim
    # A mean under weights that vary with a monotone column need not be monotone.
    weights = _weights(counts[known], any(f.column in monotone for f in table.features))
    rest = table.values[(slice(None), *known)].astype(float)
    rest -= rest.mean(axis=0)
    axes = tuple(range(counts.ndim))
    mean = _mean(rest, weights, axes)
    rest -= mean
    variance = float(_mean(rest**2, weights, axes).mean())
    if counts.ndim == 1:
        return mean.ravel(), variance, [CellValues(table.features, _with_unknown(rest))]
    alone = [np.zeros(()) for _ in axes]
    for _ in range(_SWEEPS):
        # All columns move at once, so that those which say the same share it equally.
        steps = [_mean(rest, weights, axes[:i] + axes[i + 1 :]) / len(axes) for i in axes]
        alone = [found + step for found, step in zip(alone, steps, strict=True)]
        rest -= reduce(np.add, steps)
    values = np.zeros(table.values.shape)
    for size in range(len(axes)):
        for unknown in combinations(axes, size):
            place = (slice(0, 1) if i in unknown else slice(1, None) for i in axes)
            values[(slice(None), *place)] = _mean(rest, weights, unknown)
    singles = (
        CellValues((feature,), _with_unknown(own.reshape(len(own), -1)))
        for feature, own in zip(table.features, alone, strict=True)
    )
    return mean.ravel(), variance, [*singles, CellValues(table.features, values)]


def _weights(counts: np.ndarray, independent: bool) -> np.ndarray:
    axes = range(counts.ndim)
    margins = [counts.sum(axis=tuple(j for j in axes if j != i)) + 1e-3 for i in axes]
    product = reduce(np.multiply.outer, map(normalised, margins))
    if independent or not counts.any():
        return product
    return (1 - _INDEPENDENT) * counts / counts.sum() + _INDEPENDENT * product


def _mean(values: np.ndarray, weights: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    totals = (values * weights).sum(axis=tuple(axis + 1 for axis in axes), keepdims=True)
    return totals / weights.sum(axis=axes, keepdims=True)


def _with_unknown(values: np.ndarray) -> np.ndarray:
    return np.pad(values, ((0, 0), (1, 0)))

"""Writes the fitted tables out as look-ups: tempered, held to their constraints, and centred."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.encoding import Categories, Feature
from bayes_spark.learn.auto import constants, monotone
from bayes_spark.learn.auto.centring import CellValues, by_column, joined, purified, source_of
from bayes_spark.learn.auto.forecast import Forecast, Lasting
from bayes_spark.learn.task import Found, Task
from bayes_spark.limits import MAX_OWN_GROUPS
from bayes_spark.model.blocks.lookup import Lookup, LookupBlock
from bayes_spark.stats.value_counts import add_columns

#: A table of several columns with more cells lists only those whose value is above `_FAINT`.
_DENSE, _FAINT = 2**12, 0.004


class _Writer:
    """`margins` are each axis's finest feature and its counts, (classes, codes)."""

    def __init__(self, margins: Iterable[tuple[Feature, np.ndarray]]) -> None:
        self._margins = {source_of(feature): (feature, counts) for feature, counts in margins}
        self._counts: dict[frozenset[Feature], CellValues] = {}

    def counts(self, features: Sequence[Feature]) -> np.ndarray:
        """Exact for one feature and for a table's cells. Along a slope they are estimated."""
        if known := self._counts.get(frozenset(features)):
            return known.values.transpose(0, *(1 + known.features.index(f) for f in features))
        if features[1:]:
            return self._with(self.counts(features[:1]), features[1:])
        grid, counts = self._margins[source_of(features[0])]
        return add_columns(counts, grid.translate(features[0]), features[0].size + 1)

    def _with(self, counts: np.ndarray, others: Sequence[Feature]) -> np.ndarray:
        for own in (self.counts([feature]) for feature in others):
            shares = own / np.maximum(own.sum(axis=1, keepdims=True), 1e-300)
            counts = np.einsum("k...,kj->k...j", counts, shares)
        return counts

    def written(self, table: Lasting, is_dense: bool) -> tuple[CellValues, CellValues]:
        """The values by class and the doubts by channel, over the table's features."""
        slopes = [view for view in table.views if view.is_factor]
        features = [view.feature for view in table.views if view.size > 1]
        shape, keys, kept = [f.size + 1 for f in features], table.keys, np.arange(len(table.keys))
        if not is_dense and not slopes and features[1:] and prod(shape) > _DENSE:
            codes = np.array(np.unravel_index(keys, shape))
            kept = np.flatnonzero(codes.all(axis=0) & (np.abs(table.means).max(axis=0) > _FAINT))
            features = [Crossed.of(features, codes[:, kept])]
            shape, keys = [len(kept) + 1], np.arange(1, len(kept) + 1)

        def full(values: np.ndarray, rest: float) -> np.ndarray:
            found = np.full((len(values), prod(shape)), rest)
            found[:, keys] = values[:, kept]
            return found.reshape(len(values), *shape)

        means, doubts = full(table.means, 0.0), full(table.doubts, table.variance)
        for view in slopes:
            assert view.table is not None
            scores = np.zeros(view.feature.size + 1)
            grid, _ = self._margins[source_of(view.feature)]
            scores[grid.translate(view.feature)] = view.table[0]
            means, doubts = np.multiply.outer(means, scores), np.multiply.outer(doubts, scores**2)
        every = (*features, *(view.feature for view in slopes))
        if every[1:] or (every and isinstance(every[0], Crossed)):
            counts = self._with(full(table.counts, 0.0), every[len(features) :])
            self._counts[frozenset(every)] = CellValues(every, counts)
        by_class = means if len(means) > 1 else np.concatenate([-means, means]) / 2
        return CellValues(every, by_class), CellValues(every, doubts)


def is_many_valued(feature: Feature) -> bool:
    """Whether most of its values are rare, so that an unknown one is best taken for the prior's
    mean, and not for the mean of the rows."""
    is_long = isinstance(feature, Categories) and feature.size > MAX_OWN_GROUPS + 1
    return is_long or isinstance(feature, Crossed)


def write(
    task: Task,
    future: Forecast,
    margins: Sequence[tuple[Feature, np.ndarray]],
    extra: Iterable[tuple[Feature, np.ndarray, np.ndarray]],
    units: np.ndarray,
) -> Found:
    """The block of the tables as they will be, and of the `extra` terms with their variances."""
    ways, writer = monotone.signs(task), _Writer((f, c * units[:, None]) for f, c in margins)
    tables, doubts, temper = [], [], future.temper
    for feature, terms, variances in extra:
        tables.append(CellValues((feature,), terms))
        doubts.append(
            CellValues((feature,), variances.sum(0)[None] if len(terms) == 2 else variances)
        )
    for lasting in future.tables:
        is_dense = any(view.feature.column in ways for view in lasting.views)
        values, doubt = writer.written(lasting, is_dense)
        tables, doubts = [*tables, values], [*doubts, doubt]
    constant = temper * sum(table.values for table in tables if not table.features)
    constant += np.log(units) + future.shift
    tables = [replace(table, values=table.values * temper) for table in tables if table.features]
    if ways:
        tables = monotone.constrained(tables, ways, lambda f: writer.counts([f]).sum(axis=0))
    base = np.log(task.smoothing.prior(task.profile.class_counts * task.to_rows).clip(1e-12))
    tables, offset = _centred(tables, constant - base, temper * future.level, writer, ways)
    assert np.isfinite([*offset, *(table.values.sum() for table in tables)]).all()
    # Single precision hides the order in which any sum was taken.
    tables = [replace(t, values=t.values.astype(np.float32).astype(float)) for t in tables]
    rows = (task.profile.class_counts / units).clip(1)
    omitted = constants.OMITTED_DOUBT * np.sum(1 / rows) / len(rows) * 2
    doubts.append(CellValues((), omitted + future.omitted))
    block = _block(list(monotone.tilted(tables, ways)), doubts, writer)
    return Found([block], offset=np.round(offset, 6))


def _centred(
    tables: Sequence[CellValues],
    constant: np.ndarray,
    level: np.ndarray,
    writer: _Writer,
    ways: Mapping[str, int],
) -> tuple[list[CellValues], np.ndarray]:
    """The centred tables, and what of the `constant` joins the prior.

    A row with nothing known must score the base rate at its coming `level`, which is not the mean
    of log odds. So a known value also carries its column's share of the difference, as a weight of
    evidence does."""
    variance, pieces = 0.0, []
    for table in joined(by_column(tables)):
        if is_many_valued(table.features[0]) and not table.features[1:]:
            table.values[:, 0] = 0
            pieces.append(table)
            continue
        mean, spread, own = purified(table, writer.counts(table.features).sum(axis=0), ways)
        constant, variance, pieces = constant + mean, variance + spread, pieces + own
    tables = list(by_column(pieces))
    excess = constant - level - (constant - level).mean()
    alone = [t for t in tables if not t.features[1:] and not is_many_valued(t.features[0])]
    counts = [writer.counts(table.features).sum(axis=0) for table in alone]
    spreads = [
        (t.values**2).mean(axis=0) @ own + 1e-12 for t, own in zip(alone, counts, strict=True)
    ]
    carried = min(1, 4 * (variance + variance**0.5) / (np.ptp(excess) + 1e-12)) * bool(alone)
    for table, own, spread in zip(alone, counts, spreads, strict=True):
        table.values[:, 1:] += carried * spread / sum(spreads) * excess[:, None]
        if isinstance(table.features[0], CalendarPart):
            table.values[:, own == 0] = 0
    return tables, level + (1 - carried) * excess


def _block(tables: list[CellValues], doubts: list[CellValues], writer: _Writer) -> LookupBlock:
    doubts = joined(doubts)
    features = tuple(dict.fromkeys(f for table in (*tables, *doubts) for f in table.features))
    place = {feature: i for i, feature in enumerate(features)}.__getitem__
    lookups = (
        Lookup(tuple(map(place, t.features)), t.values, writer.counts(t.features).round(3))
        for t in tables
    )
    unsure = (Lookup(tuple(map(place, t.features)), t.values.astype(np.float32)) for t in doubts)
    return LookupBlock(features, tuple(lookups), is_centred=True, doubts=tuple(unsure))

"""Holds tables to `--monotone`, by isotonic regression along each such column's axis."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from bayes_spark.features.cuts import isotonic
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.learn.auto.centring import CellValues, by_column, finest, joined
from bayes_spark.learn.task import Task


def signs(task: Task) -> dict[str, int]:
    """For each monotone column, the way in which the second class's log odds may move."""
    if not task.options.monotone:
        return {}
    flip = 1 if task.positive else -1
    ways = task.options.monotone.items()
    return {column: flip if way == "increasing" else -flip for column, way in ways}


def constrained(
    tables: Sequence[CellValues], ways: Mapping[str, int], weights: Callable[[Feature], np.ndarray]
) -> list[CellValues]:
    """The nearest tables that are each monotone in every such column, so that their sum is.

    A column's own table is first shared among its interactions, which may then lean against it.
    """
    grids = {
        column: finest(own)
        for column in ways
        if (own := [f for table in tables for f in table.features if f.column == column])
    }
    found = joined(t.on(grids.get(f.column, f) for f in t.features) for t in by_column(tables))
    for grid in grids.values():
        alone = next((table for table in found if table.features == (grid,)), None)
        holders = [i for i, t in enumerate(found) if grid in t.features and t is not alone]
        if alone and holders:
            for i in holders:
                features, values = found[i].features, found[i].values
                shape = [f.size + 1 if f == grid else 1 for f in features]
                found[i] = CellValues(
                    features, values + alone.values.reshape(2, *shape) / len(holders)
                )
            found = [table for table in found if table is not alone]
    return [_projected(table, ways, weights) for table in found]


def tilted(tables: Sequence[CellValues], ways: Mapping[str, int]) -> Iterator[CellValues]:
    """Tilts each such column's own table by more than rounding can have tilted the sum."""
    for table in tables:
        feature, *others = table.features
        if not others and feature.column in ways:
            held = (t for t in tables if any(f.column == feature.column for f in t.features))
            step = 2.0**-21 * sum(np.abs(t.values).max() for t in held)
            order, values = list(_ascending(feature)), table.values.copy()
            values[1, order] += (
                ways[feature.column] * step * (np.arange(len(order)) - len(order) / 2)
            )
            table = CellValues(table.features, values)
        yield table


def _projected(
    table: CellValues, ways: Mapping[str, int], weights: Callable[[Feature], np.ndarray]
) -> CellValues:
    odds = table.values[1] - table.values[0]
    for axis, feature in enumerate(table.features):
        if feature.column in ways:
            order = np.array(list(_ascending(feature)))[:: ways[feature.column]]
            along = np.moveaxis(odds, axis, -1)
            # Every line has the same weights, which keeps the order along the earlier axes.
            along[..., order] = isotonic(along[..., order], weights(feature)[order] + 1e-3)
    return CellValues(table.features, np.stack([np.zeros_like(odds), odds]))


def _ascending(feature: Feature) -> Iterable[int]:
    """The codes of the values, from the least. Missing is not among them."""
    if isinstance(feature, Bins):
        return range(1, len(feature.cuts) + 2)
    if not isinstance(feature, Categories) or feature.values.type == "string":  # --ordered
        return (code for code in range(1, feature.size + 1) if code != feature.missing_code)
    values = enumerate(feature.values.to_pylist(), start=1)
    return (
        code for _, code in sorted((value, code) for code, value in values if value is not None)
    )

"""Keeps the values of the columns that a model does not use out of what it stores.

Most such columns are `closed`: they keep their place among the features, with one state. A learner
that goes on choosing may take a column up in an update, so for it a number keeps its bins, and a
column of a few common values keeps those. Such a column is a candidate.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.coarse import Grouping
from bayes_spark.features.encoding import Categories, Feature
from bayes_spark.learn.columns.encode import emptied
from bayes_spark.learn.partitions import PartitionStatistics
from bayes_spark.learn.registry import learner
from bayes_spark.learn.task import Task
from bayes_spark.limits import MAX_OWN_GROUPS, RARE_ROWS
from bayes_spark.model.model import Model
from bayes_spark.model.settled import Choices
from bayes_spark.stats.cell_sums import CellSums
from bayes_spark.stats.profile import Profile


def is_candidate(column: str, task: Task) -> bool:
    goes_on = task.options.update_by and learner(task.options.classifier).learns_in_order
    return bool(goes_on) and column not in (task.settled.closed or ())


def after_training(
    task: Task, features: Sequence[Feature], read: Collection[str], partitions: PartitionStatistics
) -> tuple[Task, list[Feature]]:
    """The task with its closed columns, and the features that a new model stores."""
    if not task.options.update_by:
        return task, [feature for feature in features if feature.column in read]
    cut, closed = {}, []
    for feature in (feature for feature in features if feature.column not in read):
        kept: Any = feature
        if isinstance(feature, Categories):
            kept = _only(feature, _common(task.profile, feature.column, task.settled.weight_unit))
            is_many = kept.size > MAX_OWN_GROUPS or 2 * kept.size < feature.size
            kept = None if is_many else kept
        if kept is None or not is_candidate(feature.column, task):
            kept = emptied(feature)
            closed.append(feature.column)
        if kept != feature:
            cut[feature.column] = kept
    stored = [cut.get(feature.column, feature) for feature in features]
    if cut:
        partitions.revise("profile", lambda part: part.restricted(stored))
        if "cells" in partitions.asked:
            _fold_cells(partitions, cut)
    return replace(task, settled=replace(task.settled, closed=tuple(closed))), stored


def admissible(previous: Model, feature: Feature, profile: Profile) -> Any:
    """The column's counts, of those values that an update may give it."""
    counts, settled = profile.columns[feature.column], previous.settled
    assert settled
    if settled.closed is None or not isinstance(feature, Categories):
        return counts
    if feature.column in settled.closed:
        return counts.restricted(feature.values[:0])
    if feature.column in previous.features:
        return counts
    return counts.restricted(_common(profile, feature.column, settled.weight_unit))


def regrouped(choices: Choices, features: Sequence[Feature]) -> Choices:
    """A scorecard's groups last, but name only the values that these features have."""
    known = {f.column: f.values for f in features if isinstance(f, Categories)}

    def within(level: Any) -> Any:
        if not isinstance(level, Grouping):
            return level
        assert isinstance(level.values, Categories)
        values = _only(level.values, known[level.column])
        codes = values.translate(level.values)
        return Grouping(values, tuple(level.groups[code] for code in codes))

    if not (axes := getattr(choices.structure, "axes", ())):
        return choices
    axes = tuple(replace(axis, levels=tuple(map(within, axis.levels))) for axis in axes)
    return replace(choices, structure=replace(choices.structure, axes=axes))


def _common(profile: Profile, column: str, unit: float) -> pa.Array:
    counts = profile.columns[column]
    row = profile.class_counts.sum() / profile.rows if unit != 1 else 1.0
    return counts.select(np.round(counts.totals / row, 6) >= RARE_ROWS).values


def _only(feature: Categories, values: pa.Array) -> Categories:
    kept = pc.or_(pc.is_in(feature.values, values), feature.values.is_null())
    own = kept[: feature.own].true_count
    return Categories(feature.column, feature.values.filter(kept), own)


def _fold_cells(partitions: PartitionStatistics, cut: dict[str, Feature]) -> None:
    """The sums of the values that are not kept join those of the unknown ones."""
    request: Any = partitions.asked["cells"]
    views = dict(request.views)
    for number, view in request.views.items():
        if isinstance(view.feature, Categories) and (kept := cut.get(view.feature.column)):
            assert isinstance(kept, Categories)
            feature = _only(view.feature, kept.values)
            views[number] = replace(view, feature=feature, size=feature.size + 1)

    def folded(sums: CellSums) -> CellSums:
        time = {"span": sums.span, "half_life": sums.half_life}
        return request.adopt(CellSums.of(sums.classes, dict(sums.tables(views)), views, **time))

    partitions.revise("cells", folded)

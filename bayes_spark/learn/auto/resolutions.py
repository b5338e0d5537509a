"""The ways in which `auto` may look at each column: bins at several scales, values, groups."""

from dataclasses import replace

import numpy as np

from bayes_spark.features.calendar import CalendarPart, calendar_parts
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.cuts import mdl_splits, quantile_splits
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.learn.smoothing import log_bayes_factors
from bayes_spark.learn.task import Task

#: Bins of equal weight. Coarse ones leave room for more parents.
_SCALES = (3, 8, 24)
#: Many rows also allow fine bins, which stand alone, and a few cut where the class changes.
_MANY_ROWS, _FINEST, _SUPERVISED = 3000, 128, 4
#: The cells that the fine bins of all numbers may have, over all classes.
_FINE_CELLS = 2**23
_OFTEN_MISSING = 0.1


def choose_resolutions(task: Task) -> tuple[Feature, ...]:
    views: list[Feature] = []
    numbers = sum(isinstance(feature, Bins) for feature in task.features)
    has_room = numbers * len(task.classes) * _FINEST <= _FINE_CELLS
    for feature in task.features:
        keeps_missing = bool(feature.missing_code) and _missing_says_something(task, feature)
        if isinstance(feature, Bins):
            # Later rows all lie in the last range of the time column.
            if feature.column != task.options.time_column:
                views += _scales(task, replace(feature, missing_is_value=keeps_missing), has_room)
            if feature.column not in (*task.options.cuts, *task.options.monotone):
                views += calendar_parts(feature.column, feature.kind, task.clock)
        else:
            values = feature if keeps_missing else _without_missing(feature)
            views += dict.fromkeys([values.grouped, values])
    return tuple(view for view in views if view.size > 1)


def refresh(views: tuple[Feature, ...], task: Task) -> tuple[Feature, ...]:
    """The same views under the vocabularies of an update."""
    current = {feature.column: feature for feature in task.features}

    def refreshed(view: Feature) -> Feature:
        if isinstance(view, Bins | CalendarPart):
            return view
        values = current[view.column]
        values = values if view.missing_code else _without_missing(values)
        is_detail = view.grouped is not view
        return values if is_detail else values.grouped

    return tuple(map(refreshed, views))


def joins_families(view: Feature) -> bool:
    if isinstance(view, Bins):
        return len(view.cuts) < _SCALES[-1]
    return view.grouped is view


def is_many_valued(view: Feature) -> bool:
    """Whether its table is too sparse to correct or to centre."""
    return isinstance(view, Crossed) or view.grouped is not view


def source_of(view: Feature) -> tuple[str, str]:
    """What the view is a resolution of: a column, or one calendar part of it."""
    return view.column, view.part if isinstance(view, CalendarPart) else ""


def _scales(task: Task, bins: Bins, has_room: bool) -> list[Bins]:
    if task.options.bins is not None or bins.column in task.options.cuts:
        return [bins]
    histogram = task.profile.columns[bins.column]
    methods = [(quantile_splits, size) for size in _SCALES]
    if has_room and max(histogram.counts.sum(), histogram.rows) > _MANY_ROWS:
        methods += [(quantile_splits, _FINEST), (mdl_splits, _SUPERVISED)]
    most = task.options.max_bins or _FINEST
    counts = histogram.counts * task.to_rows
    cuts = [histogram.cuts(split(counts, min(size, most))) for split, size in methods]
    return [replace(bins, cuts=own) for own in dict.fromkeys(cuts)]


def _missing_says_something(task: Task, feature: Feature) -> bool:
    """Whether the user says so, it is common, or some classes lack the column more often."""
    if feature.column in task.options.missing or "*" in task.options.missing:
        return True
    missing = task.profile.columns[feature.column].missing
    if missing.sum() > _OFTEN_MISSING * task.profile.class_counts.sum():
        return True
    counts = np.column_stack([missing, np.maximum(task.profile.class_counts - missing, 0)])
    counts = counts * task.to_rows
    return bool(log_bayes_factors(counts, counts.sum(axis=0) / counts.sum()).max() > 1)


def _without_missing(feature: Feature) -> Categories:
    assert isinstance(feature, Categories)
    own = feature.own - feature.values[: feature.own].null_count
    return Categories(feature.column, feature.values.drop_null(), own)

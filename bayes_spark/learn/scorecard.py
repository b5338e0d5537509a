"""--scorecard: `auto` fits one table to each column's coarse bins, which round to whole points."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayes_spark.engine.plan import Plan
from bayes_spark.features.coarse import LEAST_SHARE, Grouping
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.learn.columns.classing import coarse_groups, way_of
from bayes_spark.learn.task import Found, Task
from bayes_spark.model.blocks.lookup import Lookup, LookupBlock
from bayes_spark.model.points import FACTOR

#: No weight of evidence on a slope goes further than this.
_MOST_SCORE = 2.0


def learn_scorecard(task: Task, fit: Callable[..., Plan[Found]]) -> Plan[Found]:
    """An update has its features among its choices."""
    features = () if task.choices.structure else task.features
    coarse = [_coarse(task, f) for f in features if f.column != task.options.time_column]
    given = [(f, _scores(task, f)) for f in coarse if f.size > 1 and _is_common(task, f.column)]
    found = yield from fit(replace(task, options=replace(task.options, max_parents=0)), given)
    (block,) = found.blocks
    assert isinstance(block, LookupBlock)
    block, shift = _in_points(block)
    return replace(found, blocks=[block], offset=found.offset + np.array([0, shift]))


def _is_common(task: Task, column: str) -> bool:
    """Whether the rows that have a value would fill a bin."""
    missing = task.profile.columns[column].missing.sum() / task.profile.class_counts.sum()
    return column in task.options.cuts or missing <= 1 - LEAST_SHARE


def _coarse(task: Task, feature: Feature) -> Feature:
    """A number has had its coarse bins since the profile."""
    if not isinstance(feature, Categories):
        return feature
    way = way_of(feature.column, task.options, task.positive)
    return coarse_groups(feature, task.profile.columns[feature.column], task.options, way)


def _scores(task: Task, feature: Feature) -> tuple[float, ...]:
    """The bins' weights of evidence. With a slope on these, the bins lend each other strength."""
    if not isinstance(feature, Bins) or len(feature.cuts) < 2:
        return ()
    counts = task.margin(feature)[:, : len(feature.cuts) + 1] * task.to_rows + 0.5
    scores, rows = np.log(counts[1] / counts[0]), counts.sum(axis=0)
    scores -= np.average(scores, weights=rows)
    scores /= np.average(scores**2, weights=rows) ** 0.5 + 1e-9
    return tuple(scores.clip(-_MOST_SCORE, _MOST_SCORE).round(3).tolist())


def _in_points(block: LookupBlock) -> tuple[LookupBlock, float]:
    """The tables in whole points and by value, and the log odds that the prior is to take over."""
    features: dict[int, Feature] = {}
    lookups, doubts, shift = [], [], 0.0
    for lookup in block.lookups:
        (place,), odds = lookup.family, lookup.evidence[1] - lookup.evidence[0]
        feature, counts = block.features[place], lookup.counts
        if isinstance(feature, Grouping):
            odds, feature, counts = odds[list(feature.groups)], feature.values, None
        # An unknown value has no points, so where rare values are unknown they set the zero.
        if (points := np.rint((odds - odds[0]) * FACTOR)).any():
            evidence = np.array([np.zeros(len(points)), points / FACTOR])
            lookups.append(Lookup((len(features),), evidence, counts))
            features[place] = feature
        shift += odds[0]
    for doubt in (own for own in block.doubts if features.keys() >= set(own.family)):
        values = doubt.evidence
        for feature in (block.features[place] for place in doubt.family):
            values = values[:, list(feature.groups)] if isinstance(feature, Grouping) else values
        doubts.append(Lookup(tuple(map(list(features).index, doubt.family)), values))
    return LookupBlock(tuple(features.values()), tuple(lookups), True, tuple(doubts)), shift

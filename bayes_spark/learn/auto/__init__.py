"""`auto`: Bayesian tables of any depth, chosen, weighted and corrected on rows that they left out.

After the profile, one pass draws a sample, on which the driver chooses the terms. One counts them
on all rows, and for a large table one more sums gradients. An update only counts.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayes_spark.engine.plan import Plan, ask, done, together
from bayes_spark.features.encoding import Feature
from bayes_spark.learn.auto.crosses import CrossedCounts, count_crosses, crossed
from bayes_spark.learn.auto.design import Design
from bayes_spark.learn.auto.fitting import blocks_of, corrected, uncorrected
from bayes_spark.learn.auto.notices import describe, describe_fit, reasons_to_retrain
from bayes_spark.learn.auto.resolutions import choose_resolutions, refresh
from bayes_spark.learn.auto.structure import Weighing, choose_terms
from bayes_spark.learn.auto.timeline import Timeline
from bayes_spark.learn.auto.totals import Totals, count
from bayes_spark.learn.classifiers.gaussian import covariance_form
from bayes_spark.learn.row_weights import in_own_units
from bayes_spark.learn.task import Found, Kept, Learner, Task, told
from bayes_spark.learn.train import train
from bayes_spark.learn.weighting.held_out import held_out_terms
from bayes_spark.learn.weighting.sample import FittingSample, draw, for_fitting, request
from bayes_spark.learn.weighting.weights import on_one_thread
from bayes_spark.model.blocks.weighted import WeightedBlock
from bayes_spark.model.settled import Choices

#: Each partition of an updatable model keeps at least so many rows, if it has them.
_PARTITION_ROWS = 128


def learn(task: Task) -> Plan[Found]:
    if design := task.choices.structure:
        design = replace(design, views=refresh(design.views, task))
        if design.drawn is None:
            return (yield from _frozen(task, design))
        totals, fitting = yield from _count_and_keep(task, design)
        due = told("retrain", *reasons_to_retrain(design.drawn, fitting, _timeline(task, fitting)))
        return (yield from _fit(task, design, totals, fitting, None)) + due
    if not (views := choose_resolutions(task)) and not _side_columns(task):
        return Found()
    fitting = yield from draw(task, [*_columns(task, views), *_side_columns(task)])
    timeline = _timeline(task, fitting)
    design = choose_terms(task, views, fitting, timeline)
    if not task.options.update_by:
        pairs = [crossed(views, cross.first, cross.second, fitting) for cross in design.crosses]
        plans: list[Plan[Any]] = [_count(task, design), _side_terms(task, fitting)]
        plans.append(count_crosses(pairs, fitting))
        totals, sides, crosses = yield from together(plans)
        return (yield from _fit(task, design, replace(totals, crosses=crosses), fitting, sides))
    plans = [_count_and_keep(task, design), _side_terms(task, fitting)]
    (totals, kept), sides = yield from together(plans)
    if sides:
        counted = _with_crosses(totals, design, fitting)
        design, _, _ = Weighing(design, counted, sides, fitting, timeline).weighted()
    task = replace(task, settled=replace(task.settled, choices=Choices(design)))
    return (yield from _fit(task, design, totals, kept, None)) + Found(choices=task.choices)


def _fit(
    task: Task,
    design: Design,
    totals: Totals,
    fitting: FittingSample,
    sides: dict[str, np.ndarray] | None,
) -> Plan[Found]:
    """`sides` are the held-out terms of text, sequence and Gaussian columns. A kept sample has
    none, so with such columns the weights stay as training left them."""
    if sides is None and design.sides:
        fitted = uncorrected(task, design, totals, fitting)
        how = told(
            "retrain",
            "With text, sequence or Gaussian columns an update renews the counts but not the "
            "weights. Train again when the columns' relations to the label change.",
        )
    else:
        timeline = _timeline(task, fitting)
        design = replace(design, units=dict(zip(task.classes, fitting.units.tolist(), strict=True)))
        weighing = Weighing(design, totals, sides or {}, fitting, timeline)
        design, _, _ = weighing.weighted()
        fitted = yield from corrected(task, weighing, totals, fitting, timeline, task.half_life)
        how = told("finding", *describe_fit(task, fitted.setting, timeline))
    return (
        told("finding", *describe(design, task))
        + how
        + blocks_of(task, design, totals, fitting, fitted)
    )


def _frozen(task: Task, design: Design) -> Plan[Found]:
    totals = yield from _count(task, design)
    sides = (WeightedBlock(block, design.sides) for block in task.side_blocks)
    offset = np.array([design.offsets.get(value, 0.0) for value in task.classes])
    found = Found([*design.frozen_blocks(totals), *sides], offset=offset)
    return told("finding", *describe(design, task)) + found


def _count(task: Task, design: Design) -> Plan[Totals]:
    return count(task, design.views, (term.family for term in design.terms), design.scales)


def _count_and_keep(task: Task, design: Design) -> Plan[tuple[Totals, FittingSample]]:
    """The counts and the sample of every partition that the model keeps."""
    assert design.drawn is not None
    # With their keys among the columns, the rows of two partitions are never taken for one.
    names = tuple(dict.fromkeys([*_columns(task, design.views), *task.options.update_by]))
    floor = max(_PARTITION_ROWS // len(task.classes), 2)
    wanted = request(task, names, design.drawn.per_class, floor, design.drawn.repeats)
    plans: list[Plan[Any]] = [_count(task, design), ask(Kept("sample", wanted))]
    totals, sample = yield from together(plans)
    fitting = for_fitting(sample, task)
    return _with_crosses(totals, design, fitting), fitting


def _with_crosses(totals: Totals, design: Design, fitting: FittingSample) -> Totals:
    pairs = (crossed(design.views, cross.first, cross.second, fitting) for cross in design.crosses)
    return replace(totals, crosses=tuple(CrossedCounts.of(pair, fitting) for pair in pairs))


def _columns(task: Task, views: Sequence[Feature]) -> list[str]:
    return [*(view.column for view in views), *filter(None, [task.options.time_column])]


def _timeline(task: Task, fitting: FittingSample) -> Timeline | None:
    return Timeline.of(task.clock.times(fitting.rows.batch)) if task.clock else None


def _side_columns(task: Task) -> list[str]:
    return [name for block in task.side_blocks for name in block.columns]


def _side_terms(task: Task, fitting: FittingSample) -> Plan[dict[str, np.ndarray]]:
    """The held-out terms of text, sequence and Gaussian columns, which get weights too."""
    if not (names := _side_columns(task)):
        return done({})
    options = replace(in_own_units(task.options), classifier="naive", calibrate=False, update_by=())
    options = replace(options, covariance=covariance_form(task.options))
    options = replace(options, time_column=None, half_life=None, monotone={}, cuts={})
    columns = tuple(column for column in task.columns if column.name in names)
    return held_out_terms(task, fitting, partial(train, options, columns, None, task.classes))


LEARNER = Learner(
    lambda task: on_one_thread(learn(task)),
    bins="quantile",
    missing="value",
    takes_side_blocks=True,
    takes=("max_parents", "time_column", "half_life", "monotone"),
    is_calibrated=True,
    rescales_weights=True,
)

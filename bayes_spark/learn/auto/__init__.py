"""`auto`: back-off tables of any depth and discriminants, chosen and weighted on left-out rows.

After the profile, one pass draws a sample and one counts the chosen tables on all rows.
An update makes only the last.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayes_spark.engine.plan import Plan, done, together
from bayes_spark.features.encoding import Feature
from bayes_spark.learn.auto.design import Design, describe
from bayes_spark.learn.auto.resolutions import choose_resolutions, refresh
from bayes_spark.learn.auto.structure import choose_terms, weigh
from bayes_spark.learn.auto.totals import Totals, count
from bayes_spark.learn.classifiers.gaussian import covariance_form
from bayes_spark.learn.task import Learner, Task
from bayes_spark.learn.train import train
from bayes_spark.learn.weighting.held_out import held_out_terms
from bayes_spark.learn.weighting.sample import FittingSample, draw
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.weighted import WeightedBlock


def learn(task: Task) -> Plan[Sequence[Block]]:
    if "auto" in task.settled:
        design = task.settled["auto"]
        design = replace(design, views=refresh(design.views, task))
        totals = yield from _count(task, design)
    elif (views := choose_resolutions(task)) or _side_columns(task):
        design, totals = yield from _choose(task, views)
        task.settled["auto"] = design
    else:
        return []
    task.notices.extend(describe(design, task))
    return [*design.blocks(totals), *(WeightedBlock(b, design.sides) for b in task.side_blocks)]


def _choose(task: Task, views: tuple[Feature, ...]) -> Plan[tuple[Design, Totals]]:
    fitting = yield from draw(task, [*(view.column for view in views), *_side_columns(task)])
    design = choose_terms(task, views, fitting)
    plans: list[Plan[Any]] = [_count(task, design), _side_terms(task, fitting)]
    totals, sides = yield from together(plans)
    return weigh(design, totals, sides, fitting), totals


def _count(task: Task, design: Design) -> Plan[Totals]:
    return count(task, design.views, (term.family for term in design.terms), design.scales)


def _side_columns(task: Task) -> list[str]:
    return [name for block in task.side_blocks for name in block.columns]


def _side_terms(task: Task, fitting: FittingSample) -> Plan[dict[str, np.ndarray]]:
    """The held-out terms of text, sequence and Gaussian columns, which get weights too."""
    if not (names := _side_columns(task)):
        return done({})
    options = replace(task.options, classifier="naive", calibrate=False, update_by=())
    options = replace(options, covariance=covariance_form(task.options))
    columns = tuple(column for column in task.columns if column.name in names)
    return held_out_terms(task, fitting, partial(train, options, columns, None, task.classes))


LEARNER = Learner(
    learn,
    bins="quantile",
    missing="value",
    takes_side_blocks=True,
    takes=("max_parents",),
    is_calibrated=True,
    rescales_weights=True,
)

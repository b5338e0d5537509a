"""`calibrate`: a weight for each column's evidence and an offset for each class, for any model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_spark.engine.plan import Plan
from bayes_spark.errors import BayesError
from bayes_spark.learn.registry import learner
from bayes_spark.learn.row_weights import in_own_units
from bayes_spark.learn.task import Found, Task, told
from bayes_spark.learn.weighting.held_out import held_out_terms
from bayes_spark.learn.weighting.sample import FittingSample, draw
from bayes_spark.learn.weighting.weights import Penalty, fit_weights, on_one_thread
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.weighted import WeightedBlock
from bayes_spark.model.model import Model
from bayes_spark.model.settled import Calibration, Choices


def calibrated(
    task: Task, blocks: Sequence[Block], train: Callable[..., Plan[Model]]
) -> Plan[Found]:
    """The blocks under weights that are fitted on the terms of models that `train` makes."""
    return on_one_thread(_calibrated(task, blocks, train))


def _calibrated(
    task: Task, blocks: Sequence[Block], train: Callable[..., Plan[Model]]
) -> Plan[Found]:
    if task.options.label is None:
        raise BayesError("--calibrate fits weights to a label. Give --label, or leave it out.")
    if not any(block.columns for block in blocks) or learner(task.options.classifier).is_calibrated:
        return Found(blocks)
    if (found := task.choices.calibration) is None:
        # A fold's model may read a column that this one leaves out.
        usable = [c.name for c in task.columns if c.role not in ("label", "weight", "left out")]
        fitting = yield from draw(task, usable)
        options = replace(in_own_units(task.options), calibrate=False, update_by=())
        again = partial(train, options, task.columns, None, task.classes)
        terms = yield from held_out_terms(task, fitting, again)
        found = _fit(terms, blocks, fitting)
    return told("finding", _describe(found)) + Found(
        [WeightedBlock(block, found.weights) for block in blocks],
        choices=Choices(calibration=found),
        offset=np.array([found.offsets.get(value, 0.0) for value in task.classes]),
    )


def _fit(
    terms: dict[str, np.ndarray], blocks: Sequence[Block], fitting: FittingSample
) -> Calibration:
    """On a very wide table, the terms that vary least share one weight."""
    shape = len(fitting.units), len(fitting.rows)
    # A term that no fold's model has gets the weight that is usual among the others.
    names = {name for block in blocks for name, _ in block.terms(fitting.rows.batch.take(slice(1)))}
    terms = {name: terms.get(name, np.zeros(shape, np.float32)) for name in sorted(names)}
    ranked = sorted(terms, key=lambda name: -round(float(terms[name].var(axis=1).sum()), 6))
    groups = fitting.sharing_weights(ranked)
    summed = np.array([sum(terms[name] for name in group) for group in groups])
    fit = fit_weights(summed, fitting.population, Penalty.of(len(groups), 0))
    weights = zip(groups, np.round(fit.weights, 4).tolist(), strict=True)
    return Calibration(
        {name: weight for group, weight in weights for name in group},
        dict(zip(fitting.rows.classes, np.round(fit.offset, 4).tolist(), strict=True)),
    )


def _describe(found: Calibration) -> str:
    weights = found.weights.values()
    return (
        f"Calibrated on held-out rows: the weights of {len(weights):,} terms are between "
        f"{min(weights):.2f} and {max(weights):.2f}."
    )

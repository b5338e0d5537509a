"""`calibrate`: a weight for each column's evidence and an offset for each class, for any model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.learn.registry import learner
from bayes_spark.learn.row_weights import in_own_units
from bayes_spark.learn.task import Found, Task, told
from bayes_spark.learn.weighting.held_out import held_out_terms
from bayes_spark.learn.weighting.weights import fit_weights, on_one_thread
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.weighted import WeightedBlock
from bayes_spark.model.model import Model
from bayes_spark.model.settled import Calibration, Choices
from bayes_spark.stats.sample import REPEATS, SampleRows

Train = Callable[..., Plan[Model]]

#: The sample's limits: rows, rows times classes, and rows times columns.
_ROWS, _CLASS_CELLS, _COLUMN_CELLS = 90_000, 2**19, 2**23
_LEAST_PER_CLASS = 4
#: The most terms with weights of their own, and the most cells that they may take on the sample.
_TERMS, _TERM_CELLS = 260, 2**25
#: Five folds suit a small table. A large one misses the rows less, and gets two, which are quicker.
_SMALL_TABLE = 50_000


def calibrated(task: Task, blocks: Sequence[Block], train: Train) -> Plan[Found]:
    """The blocks under weights that are fitted on the terms of models that `train` makes."""
    if task.options.label is None:
        raise BayesError("--calibrate fits weights to a label. Give --label, or leave it out.")
    if learner(task.options.classifier).is_discriminative or not any(b.columns for b in blocks):
        return Found(blocks)
    found = task.choices.calibration or (yield from on_one_thread(_fit(task, blocks, train)))
    weights = found.weights.values()
    return told(
        "finding",
        f"Calibrated on held-out rows: the weights of {len(weights):,} terms are between "
        f"{min(weights):.2f} and {max(weights):.2f}.",
    ) + Found(
        [WeightedBlock(block, found.weights) for block in blocks],
        choices=Choices(calibration=found),
        offset=np.array([found.offsets.get(value, 0.0) for value in task.classes]),
    )


def _fit(task: Task, blocks: Sequence[Block], train: Train) -> Plan[Calibration]:
    """On a very wide table, the terms that vary least share one weight."""
    rows, hashes, copies, counts = yield from _sample(task)
    options = replace(in_own_units(task.options), calibrate=False, update_by=())
    again = partial(train, options, task.columns, None, task.classes)
    folds = 5 if task.profile.rows <= _SMALL_TABLE else 2
    terms = yield from held_out_terms(rows, hashes, copies, folds, again)
    # A term that no fold's model has gets the weight that is usual among the others.
    names = {name for block in blocks for name, _ in block.terms(rows.batch.take(slice(1)))}
    none = np.zeros((len(task.classes), len(rows)))
    terms = {name: terms.get(name, none) for name in sorted(names)}
    ranked = sorted(terms, key=lambda name: -round(float(terms[name].var(axis=1).sum()), 6))
    most = min(_TERMS, _TERM_CELLS // none.size)
    groups = [*([name] for name in ranked[:most]), *filter(None, [ranked[most:]])]
    summed = np.array([sum(terms[name] for name in group) for group in groups], float)
    weights, offsets = (own.round(4).tolist() for own in fit_weights(summed, rows.labels, counts))
    return Calibration(
        {name: weight for group, weight in zip(groups, weights, strict=True) for name in group},
        dict(zip(task.classes, offsets, strict=True)),
    )


def _sample(task: Task) -> Plan[tuple[Rows, np.ndarray, np.ndarray, np.ndarray]]:
    """Distinct rows, their hashes, the observations that each is, and what it counts in the loss.

    The counts give the classes their true shares, and the lightest observation counts as one.
    """
    # A fold's model may read a column that this one leaves out.
    names = tuple(c.name for c in task.columns if c.role not in ("label", "weight", "left out"))
    classes = len(task.classes)
    most = min(_ROWS, _CLASS_CELLS // classes, _COLUMN_CELLS // len(names))
    sample = yield from ask(SampleRows(names, max(most // classes, _LEAST_PER_CLASS)))
    rows, weights = sample.rows(task.classes), sample.weights
    are_copies = task.options.weight_kind != "sampling" and not (weights % 1).any()
    copies, kept, reach = (
        weights if are_copies else sample.copies,
        np.arange(len(rows)),
        sample.reach,
    )
    if copies.mean() > REPEATS and reach.min() < 1:
        kept, reach = sample.cut_alike()
        stands_for = 1 / reach
    else:
        sampled = np.bincount(rows.labels, weights)
        stands_for = task.profile.class_counts[rows.labels] / sampled[rows.labels]
    labels, weights, copies = rows.labels[kept], weights[kept], copies[kept]
    # The size-biased mean, so that uneven weights count as fewer observations (Kish, 1965).
    units = np.bincount(labels, weights**2 / copies)[labels] / np.bincount(labels, weights)[labels]
    shares = units * stands_for
    # Single precision hides the order in which the weights were summed.
    counts = (weights * stands_for / max(shares.min(), shares.max() / 1000)).astype(np.float32)
    rows = Rows(rows.batch.take(kept), task.classes, labels, None)
    return rows, sample.hashes[kept], copies, counts.astype(float)

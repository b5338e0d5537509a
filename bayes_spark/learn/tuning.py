"""The sample on which structure and weights are chosen, and what each of its rows stands for."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

import numpy as np
import pyarrow.compute as pc

from bayes_spark.learn.task import Task
from bayes_spark.learn.weights import Outcomes
from bayes_spark.stats.plan import Plan, ask
from bayes_spark.stats.rows import Rows
from bayes_spark.stats.sample import Sample, SampleRows

#: The sample's limits: rows, rows times classes, and rows times columns.
_ROWS, _CLASS_CELLS, _COLUMN_CELLS = 90_000, 2**19, 2**23
_LEAST_PER_CLASS = 4
#: Whole weights above this mean, on rows that could hardly recur, are sampling weights.
_MOST_COPIES = 8
#: A class keeps this many rows even where all classes are cut to the same hashes.
_RARE_ROWS = 200


@dataclass(frozen=True)
class Tuning:
    """Distinct rows, measured in observations: one of class c weighs about `units[c]`.

    `observed` weighs each row in observations, and leaving one out takes `left_out` from its
    cells. `population` weighs the rows so that the classes have their true shares.
    """

    rows: Rows
    hashes: np.ndarray
    units: np.ndarray
    left_out: np.ndarray
    observed: Outcomes
    population: Outcomes


def draw(task: Task, columns: Iterable[str]) -> Plan[Tuning]:
    names, classes = tuple(dict.fromkeys(columns)), len(task.classes)
    rows = min(_ROWS, _CLASS_CELLS // classes, _COLUMN_CELLS // len(names))
    sample = yield from ask(SampleRows(names, max(rows // classes, _LEAST_PER_CLASS)))
    return _weigh(sample, task)


def _weigh(sample: Sample, task: Task) -> Tuning:
    rows, classes = sample.rows(task.classes), len(task.classes)
    observations = _observations(sample)
    totals = np.bincount(rows.labels, sample.weights, classes)
    stands_for = _ratio(task.profile.class_counts, totals)
    kept = np.arange(len(rows))
    if observations.mean() > 1.5 and np.bincount(rows.labels).max() == sample.per_class:
        kept, stands_for = _same_hashes(sample, rows)
    labels, weights = rows.labels[kept], sample.weights[kept]
    each = weights / observations[kept]
    # The size-biased mean, so that uneven weights count as fewer observations (Kish, 1965).
    units = _ratio(*(np.bincount(labels, w, classes) for w in (weights * each, weights)))
    observed = weights / units[labels]
    shares = (units * stands_for)[labels]
    return Tuning(
        Rows(rows.batch.take(kept), task.classes, labels, observed),
        sample.hashes[kept],
        units.astype(np.float32).astype(float),
        (each / units[labels]).astype(np.float32),
        Outcomes(labels, observed.astype(np.float32), classes),
        Outcomes(labels, (observed * shares / _least(shares)).astype(np.float32), classes),
    )


def _observations(sample: Sample) -> np.ndarray:
    """How many independent observations each distinct row is.

    Whole weights are copies. But where rows are too varied to recur by chance, a factor common
    to a class, or a large weight, comes from sampling and adds no evidence.
    """
    weights = sample.weights
    if (weights % 1).any() or weights.max() >= 2**53:
        return sample.copies
    possible = prod(len(pc.unique(column)) for column in sample.table.columns)
    if len(weights) <= 32 or possible <= 8 * len(weights):
        return weights
    starts = np.flatnonzero(np.diff(sample.labels, prepend=-1))
    factors = np.gcd.reduceat(weights.astype(np.int64), starts)
    copies = weights / np.repeat(factors, np.diff(starts, append=len(weights)))
    return copies if np.median(copies) == 1 or copies.mean() <= _MOST_COPIES else sample.copies


def _same_hashes(sample: Sample, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Rows to keep, and how many rows each stands for, by class, where rows repeat a great deal.

    A common row that is sampled in one class and not in another would pass for strong evidence.
    """
    places = sample.hashes / 2.0**64
    by_class = [places[rows.labels == label] for label in range(len(rows.classes))]
    reached = np.array([own[-1] if len(own) == sample.per_class else 1.0 for own in by_class])
    floors = np.array([own[_RARE_ROWS] if len(own) > _RARE_ROWS else 1.0 for own in by_class])
    limits = np.clip(floors, reached.min(), reached)
    return np.flatnonzero(places <= limits[rows.labels]), 1 / limits


def _least(shares: np.ndarray) -> float:
    """The share that counts as one observation: the least, within single precision's reach."""
    return max(shares.min(), shares.max() / 1000)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.ones(len(above)), where=below > 0)

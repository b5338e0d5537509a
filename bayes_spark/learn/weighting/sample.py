"""The sample on which structure and weights are chosen, and what each of its rows stands for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Task
from bayes_spark.learn.weighting.weights import Observations
from bayes_spark.stats.sample import Sample, SampleRows

T = TypeVar("T")

#: The sample's limits: rows, rows times classes, and rows times columns.
_ROWS, _CLASS_CELLS, _COLUMN_CELLS = 90_000, 2**19, 2**23
_LEAST_PER_CLASS = 4
#: Any task may send the driver so many cells. Past them it sends its share, times `_SPARE`.
_TASK_CELLS, _SPARE = 2**20, 1.5
#: The most terms with weights of their own, and the most cells that they may take on the sample.
_TERMS, _TERM_CELLS = 520, 2**26
#: A class keeps this many rows even where all classes are cut to the same hashes.
_RARE_ROWS = 200


@dataclass(frozen=True)
class FittingSample:
    """Distinct rows, measured in observations: one of class c weighs about `units[c]`.

    A row is so many `observations`, and leaving one out takes `left_out` from its cells.
    `observed` weighs the rows in units, and `population` gives the classes their true shares.
    """

    rows: Rows
    hashes: np.ndarray
    observations: np.ndarray
    units: np.ndarray
    left_out: np.ndarray
    observed: Observations
    population: Observations

    @property
    def capacity(self) -> int:
        """How many terms can be fitted at once."""
        return min(_TERMS, _TERM_CELLS // (len(self.rows) * len(self.units)))

    def sharing_weights(self, ranked: Sequence[T]) -> list[list[T]]:
        """Groups with one weight each: a term apiece, then all that are past half the capacity."""
        own, rest = ranked[: self.capacity // 2], list(ranked[self.capacity // 2 :])
        return [[term] for term in own] + ([rest] if rest else [])


def draw(task: Task, columns: Iterable[str]) -> Plan[FittingSample]:
    names = tuple(dict.fromkeys(columns))
    per_class = rows_per_class(task, len(names))
    floor = max(_TASK_CELLS // len(names) // len(task.classes), _LEAST_PER_CLASS)
    return for_fitting((yield from ask(request(task, names, per_class, floor))), task)


def rows_per_class(task: Task, columns: int) -> int:
    classes = len(task.classes)
    rows = min(_ROWS, _CLASS_CELLS // classes, _COLUMN_CELLS // columns)
    return max(rows // classes, _LEAST_PER_CLASS)


def request(
    task: Task, names: tuple[str, ...], per_class: int, floor: int, repeats: float = 1.0
) -> SampleRows:
    """Past `floor` rows of a class, a part of the table gives only its likely share of the sample.

    `repeats` is how often a distinct row is expected to occur.
    """
    rows = np.maximum(normalised(task.profile.class_counts) * task.profile.rows, 1)
    bounds = np.minimum(_SPARE * repeats * per_class / rows, 1).astype(np.float32).tolist()
    return SampleRows(names, per_class, floor, dict(zip(task.classes, bounds, strict=True)))


def for_fitting(sample: Sample, task: Task) -> FittingSample:
    rows, classes = sample.rows(task.classes), len(task.classes)
    observations, reach = _observations(sample, task), sample.reach
    kept = np.arange(len(rows))
    if observations.mean() > 1.5 and reach.min() < 1:
        kept, reach = _same_hashes(sample, rows)
        stands_for = 1 / reach[kept]
    else:
        totals = np.bincount(rows.labels, sample.weights / reach, classes)
        stands_for = _ratio(task.profile.class_counts, totals)[rows.labels] / reach
    labels, weights = rows.labels[kept], sample.weights[kept]
    each = weights / observations[kept]
    # The size-biased mean, so that uneven weights count as fewer observations (Kish, 1965).
    units = _ratio(*(np.bincount(labels, w, classes) for w in (weights * each, weights)))
    units = units.astype(np.float32).astype(float)
    observed = weights / units[labels]
    shares = units[labels] * stands_for
    return FittingSample(
        Rows(rows.batch.take(kept), task.classes, labels, observed),
        sample.hashes[kept],
        observations[kept],
        units,
        (each / units[labels]).astype(np.float32),
        Observations(labels, observed.astype(np.float32), classes),
        Observations(labels, (observed * shares / _least(shares)).astype(np.float32), classes),
    )


def _observations(sample: Sample, task: Task) -> np.ndarray:
    """How many independent observations each distinct row is."""
    is_copies = task.options.weight_kind != "sampling" and not (sample.weights % 1).any()
    return sample.weights if is_copies else sample.copies


def _same_hashes(sample: Sample, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Rows to keep, and the chance that each row had, where rows repeat a great deal.

    A common row that is sampled in one class and not in another would pass for strong evidence.
    """
    places = sample.hashes / 2.0**64
    by_class = [places[rows.labels == label] for label in range(len(rows.classes))]
    floors = np.array([own[_RARE_ROWS] if len(own) > _RARE_ROWS else 1.0 for own in by_class])
    limits = np.clip(floors[rows.labels], sample.reach.min(), sample.reach)
    return np.flatnonzero(places <= limits), limits


def _least(shares: np.ndarray) -> float:
    """The share that counts as one observation: the least, within single precision's reach."""
    return max(shares.min(), shares.max() / 1000)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.ones(len(above)), where=below > 0)

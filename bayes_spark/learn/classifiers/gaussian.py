"""Normal columns within each class: quadratic and linear discriminants, and Gaussian naive Bayes.

Each variance and correlation comes from all the rows that have its columns. A class's covariance
is shrunk toward that of all classes, and that one toward its own diagonal.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bayes_spark.engine.plan import Plan, done
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Column
from bayes_spark.features.values import text
from bayes_spark.learn.classifiers import naive
from bayes_spark.learn.registry import learner
from bayes_spark.learn.task import Found, Learner, SideLearner, Task, told
from bayes_spark.limits import MAX_CORRELATED_COLUMNS
from bayes_spark.model.blocks.gaussian import GaussianBlock
from bayes_spark.options.training import Covariance, Training
from bayes_spark.stats.moments import MeasureMoments, Moments

#: The least variance, as a share of the column's own, and the least eigenvalue of correlations.
_FLOOR = 1e-9
_CORRELATED = ("full", "tied")


def covariance_form(options: Training) -> Covariance:
    return options.covariance or learner(options.classifier).covariance


def first_request(columns: Sequence[Column], options: Training) -> MeasureMoments:
    pairs = covariance_form(options) in _CORRELATED
    if pairs and len(columns) > MAX_CORRELATED_COLUMNS:
        raise BayesError(
            f"There are {len(columns):,} Gaussian columns, and a {covariance_form(options)} "
            f"covariance takes {MAX_CORRELATED_COLUMNS:,}. Use --covariance diagonal."
        )
    return MeasureMoments(tuple(column.name for column in columns), pairs)


def learn(task: Task, columns: Sequence[Column], moments: Moments) -> Plan[Found]:
    names = tuple(column.name for column in columns)
    moments = as_stored(task, moments)(moments).for_classes(task.classes)
    form = covariance_form(task.options)
    strength = _strength(task.options, len(names) if form in _CORRELATED else 1)
    counts, means, squares = moments.diagonal
    centre = _ratio((counts * means).sum(axis=0), counts.sum(axis=0))
    means = np.where(counts > 0, means, centre)
    spread = _ratio((squares + counts * (means - centre) ** 2).sum(axis=0), counts.sum(axis=0))
    floor = _FLOOR * np.where(spread > 0, spread, 1)

    pooled = np.maximum(_ratio(squares.sum(axis=0), counts.sum(axis=0)), floor)
    variances = np.tile(pooled, (len(means), 1))
    if "tied" not in form:
        own = _ratio(squares + strength * pooled, counts + strength)
        variances = np.where(counts > 0, np.maximum(own, floor), pooled)
    if "spherical" in form:
        variances[:] = variances.mean(axis=1, keepdims=True)
    correlations = None
    if form in _CORRELATED and len(names) > 1:
        correlations = _correlations(moments, variances, pooled, strength, form)
    block = GaussianBlock(names, means, np.sqrt(variances), correlations)
    return done(Found([block]) + told("finding", *_singularities(moments, floor, form)))


def as_stored(task: Task, total: Moments) -> Callable[[Moments], Moments]:
    """Makes moments fit to keep: of the model's columns alone, and with no row's own number.

    Without smoothing, a mean that was moved could leave its own rows impossible."""
    names = tuple(column.name for column in task.columns if column.role == "gaussian")
    if not (names and _strength(task.options, 1)):
        return lambda moments: moments.restricted(names)
    counts, means, squares = total.restricted(names).diagonal
    spreads = np.sqrt(_ratio(squares.sum(axis=0), counts.sum(axis=0)))
    spreads = np.where(spreads > 0, spreads, np.ptp(means, axis=0))
    return lambda moments: moments.restricted(names).blurred(spreads, 1 / task.to_rows)


def _strength(options: Training, default: float) -> float:
    """How many rows the simpler covariance is worth."""
    return 0.0 if options.smoothing == "none" else options.smoothing_strength or default


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.inf)


def _pearson(cells: np.ndarray) -> np.ndarray:
    """Each pair's correlation over its own rows, from (..., 4, columns, columns)."""
    norms = np.sqrt(cells[..., 2, :, :])
    return _ratio(cells[..., 3, :, :], norms * norms.swapaxes(-1, -2)).clip(-1, 1)


def _outer(variances: np.ndarray) -> np.ndarray:
    scales = np.sqrt(variances)
    return scales[..., :, None] * scales[..., None, :]


def _correlations(
    moments: Moments, variances: np.ndarray, pooled: np.ndarray, strength: float, form: str
) -> np.ndarray:
    counts = moments.cells[:, 0]
    total = counts.sum(axis=0)
    shared = _pearson(moments.cells.sum(axis=0)) * _ratio(total, total + strength)
    if form == "tied":
        return _positive_definite(shared[None])
    weights, _, squares = moments.diagonal
    own = _pearson(moments.cells) * _outer(_ratio(squares, weights))
    share = _ratio(counts, counts + strength)
    covariances = share * own + (1 - share) * shared * _outer(pooled)
    return _positive_definite(covariances / _outer(variances))


def _positive_definite(correlations: np.ndarray) -> np.ndarray:
    """Correlations that come from different rows need not fit together. A negative eigenvalue
    shows the size of their error, so none is left smaller than that."""
    mended = (correlations + correlations.swapaxes(1, 2)) / 2
    for matrix in mended:
        np.fill_diagonal(matrix, 1)
        values, vectors = np.linalg.eigh(matrix)
        if values[0] < _FLOOR:
            matrix[:] = vectors * np.maximum(values, max(-values[0], _FLOOR)) @ vectors.T
            matrix /= _outer(matrix.diagonal())
    return mended


def _singularities(moments: Moments, floor: np.ndarray, form: str) -> list[str]:
    """Where the rows alone give no proper covariance."""
    notices = []
    all_counts, _, all_squares = moments.diagonal
    for value, cells, counts, squares in zip(
        moments.classes, moments.cells, all_counts, all_squares, strict=True
    ):
        flat = np.flatnonzero(squares <= floor * counts)
        if len(flat) == len(floor):
            cause = "no Gaussian column varies"
        elif len(flat):
            cause = f'column "{moments.columns[flat[0]]}" does not vary'
        elif form in _CORRELATED and np.linalg.eigvalsh(_pearson(cells))[0] < _FLOOR:
            cause = "a Gaussian column is determined by the others"
        else:
            continue
        if counts.any():
            notices.append(
                f'In class "{text(value)}" {cause}, so shrinkage or a floor sets its spread.'
            )
    return notices


LEARNER = Learner(naive.learn, number_role="gaussian", needs_label=False)
SIDE_LEARNER = SideLearner(first_request, learn, as_stored)

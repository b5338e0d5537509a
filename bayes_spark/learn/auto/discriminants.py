"""Linear and quadratic discriminants: the slanted boundaries that tables of bins cannot draw."""

from collections.abc import Iterable
from math import isqrt

import numpy as np

from bayes_spark.features.standardised import Standardised, design
from bayes_spark.learn.auto.timeline import Timeline
from bayes_spark.learn.task import Task
from bayes_spark.learn.weighting.sample import FittingSample
from bayes_spark.model.blocks.discriminant import DiscriminantBlock
from bayes_spark.stats.histogram import Histogram
from bayes_spark.stats.products import sum_products

#: For each form: the share of a class's covariance that is the pooled one, and the t's freedom.
FORMS = {"tied": (1.0, 100.0), "blended": (1 / 3, 6.0), "full": (0.0, 6.0)}
_MAX_COLUMNS, _MAX_COEFFICIENTS = 32, 2**15
_CLIPPED = 0.005
_FOLDS = 10


def choose_scales(task: Task, ranked: Iterable[str]) -> tuple[Standardised, ...]:
    """The first numeric columns of `ranked` that fit the budget, if there are at least two."""
    profiles = {name: task.profile.columns[name] for name in ranked}
    found = [_scale(name, p) for name, p in profiles.items() if isinstance(p, Histogram)]
    scales = tuple(scale for scale in found if scale is not None)
    most = min(_MAX_COLUMNS, isqrt(_MAX_COEFFICIENTS // len(task.classes)))
    return scales[:most] if len(scales) > 1 else ()


def estimate(
    scales: tuple[Standardised, ...], sums: np.ndarray, form: str, weight: float = 1.0
) -> DiscriminantBlock:
    """The block for sums of products, (classes, 1 + columns, 1 + columns), in observations."""
    pooled_share, freedom = FORMS[form]
    size = len(scales)
    rows = np.maximum(sums[:, :1, :1], 0)
    means = sums[:, 1:, :1] / (rows + 1e-3)
    scatter = sums[:, 1:, 1:] - means * sums[:, :1, 1:]
    pooled = (scatter.sum(axis=0) + 0.1 * size * np.eye(size)) / (rows.sum() + 1)
    pooled += 1e-4 * np.eye(size)
    borrowed = 1 + size / 4
    own = (scatter + borrowed * pooled) / (rows + borrowed)
    whitening = np.linalg.inv(np.linalg.cholesky(own + pooled_share * (pooled - own)))
    heights = np.log(np.diagonal(whitening, axis1=1, axis2=2))
    coefficients = np.concatenate([-whitening @ means, np.tril(whitening)], axis=2) / freedom**0.5
    heights = weight * (heights - heights.mean(axis=0))
    return DiscriminantBlock(scales, coefficients, heights, weight * (freedom + 1) / 2)


def held_out(
    scales: tuple[Standardised, ...],
    sums: np.ndarray,
    forms: Iterable[str],
    fitting: FittingSample,
    timeline: Timeline | None,
) -> list[np.ndarray]:
    """For each form, (classes, rows): each tenth of the sample under the sums without it, or
    each period under the sums of those before it."""
    rows = fitting.rows
    terms = {form: np.zeros((len(sums), len(rows)), np.float32) for form in forms}
    if not terms:
        return []
    values, present = design(rows.batch, scales)
    # The sample is in order of class, so every fold has its share of each.
    folds = [np.arange(fold, len(rows), _FOLDS) for fold in range(_FOLDS)]
    for before, part in enumerate(timeline.members[1:] if timeline else folds, start=1):
        own = values.take(part, axis=1)
        if timeline:
            weights = (timeline.periods < before) * rows.weights_or_ones
            rest = sum_products(values, rows.labels, weights, len(sums))
        else:
            weights = fitting.left_out[part].astype(float)
            rest = sums - sum_products(own, rows.labels[part], weights, len(sums))
        for form, term in terms.items():
            total = np.sum(list(estimate(scales, rest, form).evidence(own, present[:, part])), 0)
            term[:, part] = total - total.mean(axis=0)
    return list(terms.values())


def _scale(column: str, histogram: Histogram) -> Standardised | None:
    weights = histogram.counts.sum(axis=0)
    shares = np.round(weights / weights.sum(), 12)
    ends = np.searchsorted(np.cumsum(shares), [_CLIPPED, 1 - _CLIPPED])
    low, high = histogram.values[ends].tolist()
    if not -1e150 < low < high < 1e150:
        return None
    values = np.clip(histogram.values, low, high)
    centre = float(np.average(values, weights=shares))
    spread = float(np.average((values - centre) ** 2, weights=shares)) ** 0.5
    return Standardised(column, low, high, centre, spread) if spread else None

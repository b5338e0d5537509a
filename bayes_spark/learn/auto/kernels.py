"""The inner loops, compiled by numba. Row arrays are (channels, rows) in single precision.

No loop reorders a sum, so the same rows in the same order give the same bits.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

F = np.float32


def _kernel(loop: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(loop)
    except RuntimeError:  # No folder can take the cache, so each process compiles.
        return numba.njit(nogil=True, error_model="numpy")(loop)


@_kernel
def _exp(score: Any) -> Any:
    """Within 1e-5 where it matters, in a form that the compiler can vectorise."""
    u = min(max(score, F(-40)), F(40)) * F(1 / 64)
    power = F(1) + u * (F(1) + u * (F(1 / 2) + u * (F(1 / 6) + u * (F(1 / 24) + u * F(1 / 120)))))
    for _ in range(6):
        power *= power
    return power


@_kernel
def residuals(scores: Any, labels: Any, weights: Any, errors: Any, curvatures: Any) -> None:
    """Fills each row's weighted gradient and its unweighted curvature."""
    channels, rows = scores.shape
    for start in range(0, rows, 1024):
        stop = min(start + 1024, rows)
        # With one channel, the other class has the score 0.
        peak, total = np.zeros(stop - start, F), np.full(stop - start, F(channels == 1))
        if channels > 1:
            peak[:] = -np.inf
            for k in range(channels):
                own = scores[k, start:stop]
                for i in range(len(own)):
                    peak[i] = max(peak[i], own[i])
        for k in range(channels):
            own, odds = scores[k, start:stop], errors[k, start:stop]
            for i in range(len(own)):
                odds[i] = _exp(own[i] - peak[i])
                total[i] += odds[i]
        label, weight = labels[start:stop], weights[start:stop]
        for k in range(channels):
            error, curvature = errors[k, start:stop], curvatures[k, start:stop]
            mine = np.uint16(k + (channels == 1))
            for i in range(len(error)):
                chance = error[i] / total[i]
                error[i] = weight[i] * (F(label[i] == mine) - chance)
                curvature[i] = chance * (F(1) - chance) + F(1e-7)


@_kernel
def fitted_sums(cells: Any, factors: Any, rows: Any, means: Any, doubts: Any) -> Any:
    """(channels, cells, 4): the gradient; the curvature, of which a row has less where the other
    tables are unsure of it; the rows' squared pulls; and the whole curvature."""
    errors, curvatures, variances, weights, spreads = rows
    sums = np.zeros((*means.shape, 4))
    for k in range(len(means)):
        own, mean, doubt = sums[k], means[k], doubts[k]
        error, curvature, variance = errors[k], curvatures[k], variances[k]
        for i in range(len(cells)):
            cell, x = cells[i], F(1) if factors is None else factors[min(k, len(factors) - 1), i]
            whole = weights[i] * x * x * curvature[i]
            part = whole / (F(1) + curvature[i] * max(variance[i] - doubt[cell] * x * x, F(0)))
            pull = error[i] * x + part * mean[cell]
            own[cell, 0] += error[i] * x
            own[cell, 1] += part
            own[cell, 2] += pull * pull * spreads[i]
            own[cell, 3] += whole
    return sums


@_kernel
def candidate_sums(cells: Any, factors: Any, rows: Any, size: int) -> Any:
    """The first three of `fitted_sums` for a table that is still 0, from each row's own three."""
    sums = np.zeros((len(rows), size, 4), F)
    for k in range(len(rows)):
        own, row = sums[k], rows[k]
        for i in range(len(cells)):
            cell, x = cells[i], F(1) if factors is None else factors[0, i]
            own[cell, 0] += row[i, 0] * x
            own[cell, 1] += row[i, 1] * (x * x)
            own[cell, 2] += row[i, 2] * (x * x)
    return sums


@_kernel
def gathered(cells: Any, factors: Any, values: Any, size: int) -> Any:
    """`values` times `factors`, summed by cell: (channels, size)."""
    sums = np.zeros((len(values), size), F)
    for k in range(len(values)):
        own, value, x = sums[k], values[k], factors[min(k, len(factors) - 1)]
        for i in range(len(cells)):
            own[cells[i]] += value[i] * x[i]
    return sums


@_kernel
def shift(cells: Any, factors: Any, steps: Any, scores: Any, doubts: Any, variances: Any) -> None:
    """Adds each cell's step to its rows' scores and, if given, its doubt to their variances."""
    for k in range(len(steps)):
        step, score = steps[k], scores[k]
        for i in range(len(cells)):
            cell, x = cells[i], F(1) if factors is None else factors[min(k, len(factors) - 1), i]
            score[i] += step[cell] * x
            if doubts is not None:
                variances[k, i] += doubts[k, cell] * x * x


@_kernel
def evidence(sums: Any, links: Any, variances: Any, sandwich: float) -> Any:
    """The log Bayes factor of a table against none, for each prior variance, by Kalman's filter.

    `sums` begin with pull, precision and squared pulls. `links` are each cell's correlation with
    the one before, or None. The squared pulls take out each row's product with itself.
    """
    count = len(variances)
    found, spreads, means, doubts = (
        np.zeros(count),
        np.ones(count),
        np.zeros(count),
        np.zeros(count),
    )
    for own in sums:
        link, since = 0.0, 0
        for cell in range(len(own)):
            pull, precision = np.float64(own[cell, 0]), np.float64(own[cell, 1])
            link *= 0.0 if links is None else links[cell]
            if precision <= 0:
                continue
            extra = sandwich * (precision - own[cell, 2])
            if links is None:
                for j in range(count):
                    spread = 1 + precision * variances[j]
                    found[j] += (pull * pull + extra) * variances[j] / spread
                    spreads[j] *= spread
            else:
                for j in range(count):
                    mean = link * means[j]
                    doubt = link * link * (doubts[j] - variances[j]) + variances[j]
                    spread, miss = 1 + precision * doubt, pull - precision * mean
                    doubts[j] = doubt / spread
                    found[j] += (miss * miss + extra) * doubts[j] + (pull + miss) * mean
                    spreads[j] *= spread
                    means[j] = mean + miss * doubts[j]
            link, since = 1.0, since + 1
            if since % 8 == 0 and spreads[-1] > 1e150:  # Logs are slow, so they are taken seldom.
                found -= np.log(spreads)
                spreads[:] = 1
    return (found - np.log(spreads)) / 2


@_kernel
def filtered(pulls: Any, precisions: Any, links: Any, variances: Any) -> Any:
    """Kalman's filter along one channel, where a cell's value is a sum of parts with these prior
    `variances` and `links`, (cells, parts). It returns each cell's log Bayes factor; its predicted
    mean and each part's covariance with it; and the last cell's parts with their covariances."""
    cells, parts = links.shape
    found, means, shared = np.zeros(cells), np.zeros(cells), np.zeros((cells, parts))
    state, doubts = np.zeros(parts), np.zeros((parts, parts))
    for cell in range(cells):
        link, own, doubt = links[cell], shared[cell], 0.0
        for i in range(parts):
            state[i] *= link[i]
            for j in range(parts):
                doubts[i, j] = link[i] * link[j] * doubts[i, j]
                doubts[i, j] += (i == j) * (1 - link[i] ** 2) * variances[i]
                own[i] += doubts[i, j]
            means[cell] += state[i]
            doubt += own[i]
        spread, miss = 1 + precisions[cell] * doubt, pulls[cell] - precisions[cell] * means[cell]
        found[cell] = miss * miss * doubt / spread + (pulls[cell] + miss) * means[cell]
        found[cell] = (found[cell] - np.log(spread)) / 2
        for i in range(parts):
            state[i] += own[i] * miss / spread
            for j in range(parts):
                doubts[i, j] -= own[i] * own[j] * precisions[cell] / spread
    return found, means, shared, state, doubts


@_kernel
def smoothed(pulls: Any, precisions: Any, links: Any, variances: Any) -> Any:
    """The posterior means and variances of such cells, (channels, cells), by de Jong's smoother."""
    (cells, parts), means, doubts = links.shape, np.zeros(pulls.shape), np.zeros(pulls.shape)
    for k in range(len(pulls)):
        _, ahead, shared, _, _ = filtered(pulls[k], precisions[k], links, variances)
        later, surety, turned = np.zeros(parts), np.zeros((parts, parts)), np.zeros(parts)
        for cell in range(cells - 1, -1, -1):
            own, link, doubt, lean, square = shared[cell], links[cell], 0.0, 0.0, 0.0
            for i in range(parts):
                turned[i] = 0
                for j in range(parts):
                    turned[i] += surety[i, j] * own[j]
                doubt, lean, square = (
                    doubt + own[i],
                    lean + own[i] * later[i],
                    square + own[i] * turned[i],
                )
            kept = 1 / (1 + precisions[k, cell] * doubt)
            miss = (pulls[k, cell] - precisions[k, cell] * ahead[cell]) * kept
            weight = precisions[k, cell] * kept
            means[k, cell] = ahead[cell] + doubt * miss + kept * lean
            doubts[k, cell] = max(doubt * kept - kept * kept * square, 0.0)
            for i in range(parts):
                later[i] = link[i] * (later[i] + miss - weight * lean)
                for j in range(parts):
                    surety[i, j] += weight * (1 + weight * square - turned[i] - turned[j])
                    surety[i, j] *= link[i] * link[j]
    return means, doubts


@_kernel
def heavy_tailed(sums: Any, old: Any, variance: float, freedom: float) -> Any:
    """The posterior means and variances of separate cells, each of whose prior variance is moved
    toward its own square, in two steps of EM for Student's t."""
    means, doubts = np.zeros(old.shape), np.zeros(old.shape)
    for k in range(len(old)):
        for cell in range(old.shape[1]):
            pull, part, whole, own = sums[k, cell, 0], sums[k, cell, 1], sums[k, cell, 3], variance
            for _ in range(2):
                doubt = own / (1 + part * own)
                own = variance + ((pull * doubt) ** 2 + doubt - variance) / (freedom + 1)
            means[k, cell] = (pull + (whole - part) * old[k, cell]) * own / (1 + whole * own)
            doubts[k, cell] = own / (1 + part * own)
    return means, doubts

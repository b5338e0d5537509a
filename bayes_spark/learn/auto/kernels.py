"""The inner loops, compiled by numba. Row arrays are (channels, rows) in single precision.

No loop reorders a sum, so the same rows in the same order give the same bits.
"""

from typing import Any

import numpy as np

from bayes_spark.inference.kalman import kernel

F = np.float32


@kernel
def _exp(score: Any) -> Any:
    """Within 1e-5 where it matters, in a form that the compiler can vectorise."""
    u = min(max(score, F(-40)), F(40)) * F(1 / 64)
    power = F(1) + u * (F(1) + u * (F(1 / 2) + u * (F(1 / 6) + u * (F(1 / 24) + u * F(1 / 120)))))
    for _ in range(6):
        power *= power
    return power


@kernel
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


@kernel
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


@kernel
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


@kernel
def gathered(cells: Any, factors: Any, values: Any, size: int) -> Any:
    """`values` times `factors`, summed by cell: (channels, size)."""
    sums = np.zeros((len(values), size), F)
    for k in range(len(values)):
        own, value, x = sums[k], values[k], factors[min(k, len(factors) - 1)]
        for i in range(len(cells)):
            own[cells[i]] += value[i] * x[i]
    return sums


@kernel
def shift(cells: Any, factors: Any, steps: Any, scores: Any, doubts: Any, variances: Any) -> None:
    """Adds each cell's step to its rows' scores and, if given, its doubt to their variances."""
    for k in range(len(steps)):
        step, score = steps[k], scores[k]
        for i in range(len(cells)):
            cell, x = cells[i], F(1) if factors is None else factors[min(k, len(factors) - 1), i]
            score[i] += step[cell] * x
            if doubts is not None:
                variances[k, i] += doubts[k, cell] * x * x


@kernel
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


@kernel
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

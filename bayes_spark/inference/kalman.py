"""Kalman's filter and its smoother, for values that are sums of first-order autoregressions.

An observation is a pull and a precision, which are the linear and quadratic terms of its log
likelihood. The loops are compiled by numba, which only the driver imports.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np


def kernel(loop: Callable[..., Any]) -> Callable[..., Any]:
    # For code in a zip, numba caches in the home folder, and fails late if it cannot write there.
    is_file = Path(loop.__code__.co_filename).is_file()
    try:
        return numba.njit(cache=is_file, nogil=True, error_model="numpy")(loop)
    except RuntimeError:  # No folder can take the cache, so each process compiles.
        return numba.njit(nogil=True, error_model="numpy")(loop)


@kernel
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


@kernel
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

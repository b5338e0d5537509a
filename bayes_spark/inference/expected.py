"""Expected counts in a forest of tables with missing values: the E step, for one class."""

from collections.abc import Sequence

import numpy as np

from bayes_spark.inference.tree import NO_PARENT


def expected_counts(
    parents: Sequence[int],
    tables: Sequence[np.ndarray],
    codes: Sequence[np.ndarray],
    weights: np.ndarray,
) -> list[np.ndarray]:
    """Each node's expected counts, shaped like its table: (parent's states or 1, states).

    The nodes are in preorder, and code 0 is missing. Only the rows in which a node is missing
    carry a belief about it, (those rows, states).
    """
    missing = [np.flatnonzero(own == 0) for own in codes]
    # Upward: the likelihood of what is observed below each missing node.
    beliefs = [np.ones((len(rows), t.shape[1])) for rows, t in zip(missing, tables, strict=True)]
    for i in reversed(range(len(tables))):
        if (parent := parents[i]) != NO_PARENT:
            below = _spread(codes[i], missing[i], beliefs[i], missing[parent])
            beliefs[parent] = _scaled(beliefs[parent] * (below @ tables[i].T))

    # Downward: each belief becomes a posterior, once the node's parent has one.
    counts = []
    for i, (parent, table) in enumerate(zip(parents, tables, strict=True)):
        above = np.ones_like(codes[i]) if parent == NO_PARENT else codes[parent]
        rows = np.flatnonzero((above == 0) | (codes[i] == 0))
        if parent == NO_PARENT:
            posterior = np.ones((len(rows), 1))
        else:
            posterior = _spread(above, missing[parent], beliefs[parent], rows)
        below = _spread(codes[i], missing[i], beliefs[i], rows)
        sent = below @ table.T
        scale = posterior / np.where(sent > 0, sent, np.inf)
        inferred = table * ((scale * weights[rows, None]).T @ below)
        counts.append(inferred + _observed(above, codes[i], weights, table.shape))
        beliefs[i] = (scale @ table * below)[codes[i][rows] == 0]
    return counts


def _spread(
    codes: np.ndarray, missing: np.ndarray, belief: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """(rows, states): certainty where the node is observed, and its belief where not."""
    own = codes[rows]
    spread = np.eye(belief.shape[1] + 1)[:, 1:][own]
    spread[own == 0] = belief[np.searchsorted(missing, rows[own == 0])]
    return spread


def _scaled(likelihood: np.ndarray) -> np.ndarray:
    peak = likelihood.max(axis=1, keepdims=True)
    return likelihood / np.where(peak > 0, peak, 1)


def _observed(
    above: np.ndarray, own: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    cells = above.astype(np.intp) * (shape[1] + 1) + own
    counts = np.bincount(cells, weights, (shape[0] + 1) * (shape[1] + 1))
    return counts.reshape(shape[0] + 1, -1)[1:, 1:]

"""Mutual information, in nats, from tables of counts."""

import numpy as np

#: Scores are rounded before ties are broken, so that the order of a sum decides nothing.
_DIGITS = 12


def mutual_information(counts: np.ndarray) -> float:
    """I(A; B) from (A, B), or I(A; B | C) from (C, A, B), under the table's own margins."""
    rows, columns = counts.sum(axis=-1), counts.sum(axis=-2)
    nats = _n_log_n(counts) + _n_log_n(rows.sum(axis=-1)) - _n_log_n(rows) - _n_log_n(columns)
    total = float(rows.sum())
    return max(round(nats / total, _DIGITS), 0.0) if total else 0.0


def _n_log_n(counts: np.ndarray) -> float:
    return float((counts * np.log(np.maximum(counts, 1e-300))).sum())

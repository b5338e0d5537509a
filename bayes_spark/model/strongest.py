"""Names the few words or symbols that account for most of each row's evidence."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SHOWN = 3


def strongest(
    names: pa.Array, codes: np.ndarray, rows: np.ndarray, evidence: np.ndarray, totals: np.ndarray
) -> pa.Array:
    """For each row, the names that push furthest in the direction of its total, with commas.

    Each occurrence has an index into `names`, a row and its evidence; `totals` is (rows,).
    """
    keys, places = np.unique(rows * len(names) + codes, return_inverse=True)
    rows, codes = np.divmod(keys, max(len(names), 1))
    push = np.bincount(places, evidence, len(keys)) * np.where(totals < 0, -1, 1).take(rows)
    order = np.lexsort((-push, rows))
    order = order[push[order] > 0]
    rows, codes = rows[order], codes[order]
    shown = np.arange(len(rows)) - np.searchsorted(rows, rows) < _SHOWN
    offsets = np.searchsorted(rows[shown], np.arange(len(totals) + 1)).astype(np.int32)
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, names.take(codes[shown])), ", ")
    return pc.if_else(np.diff(offsets) > 0, joined, "(nothing telling)")

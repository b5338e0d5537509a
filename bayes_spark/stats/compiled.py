"""The three inner loops, each in NumPy and, where a process has numba, compiled.

Both forms add the same numbers in the same order, so they give the same bits. A process turns to
the compiled ones only once NumPy has taken about as long as starting numba will. That is over
half a second, of which a cache on disk would save only a tenth.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

#: Cells that a process visits in NumPy first. About a third of a second's worth.
WARM_UP = 2**27
_visited = 0


def count_cells(
    first: np.ndarray, span: int, second: np.ndarray, weights: np.ndarray | None, counts: np.ndarray
) -> None:
    """Fills `counts`, which are 0, with the weight at each cell `first * span + second`.

    That must fit `first`'s type.
    """
    if _repays(len(first)):
        _compiled(_count)(first, span, second, weights, counts)
    else:
        counts[:] = np.bincount(first * first.dtype.type(span) + second, weights, len(counts))


def sum_cells(cells: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """`values`, (kinds, rows), summed by cell: (size, kinds)."""
    if not _repays(values.size):
        cells = cells.astype(np.intp)
        return np.column_stack([np.bincount(cells, own, size) for own in values])
    sums = np.zeros((size, len(values)))
    _compiled(_sum)(cells.astype(np.uint32), values, sums)
    return sums


def look_up(table: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """From (classes, cells), each row's values: (classes, rows)."""
    if not _repays(len(table) * len(cells)):
        return table.take(cells, axis=1)
    values = np.empty((len(table), len(cells)))
    _compiled(_look_up)(np.require(table, float, ["C", "W"]), cells, values)
    return values


def _count(first: Any, span: int, second: Any, weights: Any, counts: Any) -> None:
    for row in range(len(first)):
        cell = np.uint64(first[row]) * np.uint64(span) + np.uint64(second[row])
        if weights is None:
            counts[cell] += np.float32(1)
        else:
            counts[cell] += weights[row]


def _sum(cells: Any, values: Any, sums: Any) -> None:
    for first in range(0, len(values), 8):  # Many kinds at once would not stay in the cache.
        last = min(first + 8, len(values))
        for row in range(len(cells)):
            for kind in range(first, last):
                sums[cells[row], kind] += values[kind, row]


def _look_up(table: Any, cells: Any, values: Any) -> None:
    for label in range(len(table)):
        for row in range(len(cells)):
            values[label, row] = table[label, cells[row]]


def _repays(cells: int) -> bool:
    global _visited
    _visited += cells
    return _visited > WARM_UP and _has_numba()


@cache
def _has_numba() -> bool:
    try:
        import numba  # noqa: F401
    except ImportError:  # Absent, or older than this NumPy.
        return False
    return True


@cache
def _compiled(loop: Callable[..., None]) -> Callable[..., None]:
    import numba

    return numba.njit(nogil=True)(loop)

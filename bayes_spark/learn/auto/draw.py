"""Which rows the driver holds, and what each of them stands for."""

from dataclasses import replace

import numpy as np

from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Task
from bayes_spark.stats.coded import Coded, Coding, Draw, Drawn, Quota

#: The rows times axes times channels that the search takes. Its cost grows with the square of the
#: axes, so past `_NARROW` it takes fewer, down to `_LEAST_ROWS`. Very many axes or channels, not
#: their product, may always have `_LEAST_CELLS`.
_CELLS, _LEAST_CELLS, _NARROW, _LEAST_ROWS, _MOST_ROWS = 2**25, 2**22, 16, 2**17, 3 * 2**20
#: A task sends its likely share times this, or at least so many rows in all.
_SPARE, _TASK_ROWS = 1.1, 2**14
#: Where rows repeat more than this, all classes are cut to the same hashes, down to so many rows.
_REPEATS, _RARE_ROWS = 1.5, 200


def most_rows(coding: Coding) -> int:
    axes = len(coding.grids) + len(coding.offers) + 1
    rows = _CELLS // (axes * coding.channels)
    least = min(_LEAST_ROWS, max(rows, _LEAST_CELLS // max(axes, coding.channels)))
    return int(min(max(rows * min(1, _NARROW / axes), least), _MOST_ROWS))


def request(task: Task, coding: Coding, is_update: bool) -> Draw:
    """The rare classes are taken whole, and the others share the rest of the room equally."""
    room = most_rows(coding)
    rows = np.maximum(normalised(task.profile.class_counts) * task.profile.rows, 1)
    ascending = np.sort(rows)
    shares = (room - np.cumsum(ascending) + ascending) / np.arange(len(rows), 0, -1)
    most = room if task.profile.rows <= room else int(shares.max()) + 1
    bounds = np.ones(len(rows)) if is_update else np.minimum(_SPARE * most / rows, 1)
    floor = max(_TASK_ROWS // len(rows), 4)
    return Draw(coding, Quota(np.full(len(rows), most), bounds.astype(np.float32), floor))


def in_hand(drawn: Drawn, task: Task, units: np.ndarray) -> tuple[Coded, np.ndarray]:
    """The drawn rows, with their weights in observations, and the share of each class in them."""
    rows, hashes = drawn.whole
    classes = len(task.classes)
    held = np.bincount(rows.labels, rows.weights, classes)
    if (held < drawn.totals).any() and rows.copies.mean() > _REPEATS:
        # A common row that is drawn in one class and not another would pass for evidence.
        by_class = [hashes[rows.labels == label] for label in range(classes)]
        reach = min(h[-1] for h, cut in zip(by_class, held < drawn.totals, strict=True) if cut)
        limits = [max([reach, *own[:_RARE_ROWS]]) for own in by_class]
        rows = rows.take(np.flatnonzero(hashes <= np.array(limits, np.uint64)[rows.labels]))
        held = np.bincount(rows.labels, rows.weights, classes)
    shares = np.divide(held, drawn.totals, out=np.ones(classes), where=held > 0)
    weights = rows.weights / units[rows.labels]
    copies = rows.copies if task.options.weight_kind == "sampling" else weights
    return replace(rows, weights=weights, copies=copies), shares


def class_units(drawn: Drawn, task: Task) -> np.ndarray:
    """The weight of one observation in each class. For sampling weights it is their size-biased
    mean, so that uneven weights count as fewer observations (Kish, 1965)."""
    (rows, _), classes = drawn.whole, len(task.classes)
    if task.options.weight_kind != "sampling":
        return np.ones(classes)
    squares, sums = (
        np.bincount(rows.labels, own, classes)
        for own in (rows.weights**2 / rows.copies, rows.weights)
    )
    return np.divide(squares, sums, out=np.ones(classes), where=sums > 0).astype(np.float32) + 0.0

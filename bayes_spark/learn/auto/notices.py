"""What `auto` chose, in words, and when only training again will help."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from bayes_spark.features.encoding import Bins
from bayes_spark.learn.auto.design import Design
from bayes_spark.learn.auto.solver import Fit
from bayes_spark.learn.task import Task
from bayes_spark.stats.coded import Coded

#: Training again is due when the rows have grown so many times, or so large a share of the new
#: ones lies in an outer bin that held few in training.
_GROWTH, _OUTSIDE = 5, 0.25


def describe(task: Task, fit: Fit, weights: Mapping[str, float]) -> Iterator[str]:
    tables = [table for table in fit.tables.values() if not table.is_offer]
    lasting = [[view for view in table.views if view.kind != "spell"] for table in tables]
    alone = {views[0].feature.column for views in lasting if len(views) == 1}
    sets = {frozenset(view.axis for view in views) for views in lasting if views[1:]}
    parts = [f"{_count(len(alone), 'table')} of one column"] if alone else []
    for size, count in sorted(Counter(map(len, sets)).items()):
        parts.append(f"{_count(count, 'table')} with {_count(size - 1, 'parent')}")
    parts += [f'weight {weight:.2f} for "{name}"' for name, weight in weights.items() if weight]
    if parts:
        yield f"auto chose {', '.join(parts)}."
    if valued := {v.feature.column for views in lasting for v in views if v.feature.missing_code}:
        yield f"A missing value is evidence in {_some(sorted(valued))}."
    if task.options.smoothing != "hierarchical":
        yield (
            f"auto shrinks its own tables, so --smoothing {task.options.smoothing} does not apply "
            "to them. To use it there, choose another --classifier."
        )
    moving = [views for views, table in zip(lasting, tables, strict=True) if table.spell]
    if drifting := sorted({view.feature.column for views in moving for view in views}):
        yield f"The evidence of {_some(drifting)} changes with time, and is forecast."
    if task.clock and task.half_life and task.half_life < np.inf:
        yield f"A row counts half after {task.clock.length_in_words(task.half_life)}."


def reasons_to_retrain(task: Task, design: Design, rows: Coded) -> Iterator[str]:
    if task.profile.rows >= _GROWTH * design.rows:
        yield (
            f"The bins were chosen on {design.rows:,} rows, and the model has far more now. An "
            "update keeps them, so train again to find finer ones."
        )
    moved = [
        axis.column
        for axis, codes in zip(design.axes, rows.codes, strict=True)
        if len(rows) and axis.slope and isinstance(grid := axis.levels[-1], Bins)
        # A score says what share of training's rows lay beyond its bin.
        for code, score in ((1, -axis.scores[0]), (len(grid.cuts) + 1, axis.scores[-1]))
        if score > 2 and np.average(codes == code, weights=rows.weights + 1e-9) > _OUTSIDE
    ]
    if moved:
        yield (
            f"Many recent values of {_some(moved)} lie outside the range of training, where they "
            "share one bin. An update keeps the bins, so train again."
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""What `auto` chose, in words, and when only training again will help."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from bayes_spark.learn.auto.corrections import Setting
from bayes_spark.learn.auto.design import Design, Drawn
from bayes_spark.learn.auto.timeline import Timeline
from bayes_spark.learn.task import Task
from bayes_spark.learn.weighting.sample import FittingSample

#: Training again is due when the sample has grown so many times, or so large a share of the latest
#: rows lies outside a number's range in training.
_GROWTH, _OUTSIDE = 5, 0.25


def describe(design: Design, task: Task) -> list[str]:
    used = [design.features(term) for term in design.terms if term.weight]
    alone = {family[0].column for family in used if len(family) == 1}
    depths = Counter(len(family) - 1 for family in used if len(family) > 1)
    parts = [f"{_count(len(alone), 'table')} of one column"] if alone else []
    parts += [f"{_count(n, 'table')} with {_count(k, 'parent')}" for k, n in sorted(depths.items())]
    if crosses := sum(cross.weight > 0 for cross in design.crosses):
        parts.append(f"{_count(crosses, 'pair')} of many-valued columns")
    if forms := [form for form, weight in design.forms.items() if weight]:
        parts.append(f"discriminants over {len(design.scales)} numbers ({', '.join(forms)})")
    parts += [f'weight {weight:.2f} for "{name}"' for name, weight in design.sides.items()]
    notices = [f"auto chose {', '.join(parts)}."] if parts else []
    if valued := sorted({view.column for family in used for view in family if view.missing_code}):
        notices.append(f"A missing value is evidence in {_some(valued)}.")
    if task.options.smoothing != "hierarchical":
        notices.append(
            f"auto shrinks its own tables, so --smoothing {task.options.smoothing} does not apply "
            "to them. To use it there, choose another --classifier."
        )
    return notices


def describe_fit(task: Task, setting: Setting, timeline: Timeline | None) -> Iterator[str]:
    if setting.ridge < np.inf and setting.start:
        yield "Each cell has a fitted correction, which did better on held-out rows."
    elif setting.ridge < np.inf:
        yield "Each cell's value is fitted afresh, as the counts of earlier rows misled later ones."
    column = task.options.time_column
    if timeline and task.clock:
        age = task.clock.length_in_words(setting.half_life)
        fading = f"a row counts half after {age}" if setting.half_life < np.inf else "none fades"
        yield f'The terms were judged on later rows, by "{column}", and {fading}.'
    elif column:
        yield f'Nearly all rows have the same "{column}", so none could be judged on later ones.'


def reasons_to_retrain(
    drawn: Drawn, fitting: FittingSample, timeline: Timeline | None
) -> Iterator[str]:
    if len(fitting.rows) >= _GROWTH * drawn.rows:
        yield (
            f"The bins and tables were chosen on {drawn.rows:,} rows, and the model has far more "
            "now. An update keeps them, so train again to find finer ones."
        )
    latest = fitting.rows.batch.take(timeline.members[-1] if timeline else slice(None))
    moved = [
        name
        for name, (low, high) in drawn.ranges.items()
        if ((latest.numbers(name) < low) | (latest.numbers(name) > high)).mean() > _OUTSIDE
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

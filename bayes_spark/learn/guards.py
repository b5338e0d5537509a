"""What stops an update by default: odd labels, a partition that shrinks, and stray keys."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayes_spark.features.keys import PartitionKey
from bayes_spark.features.parsing.cells import MARKERS
from bayes_spark.features.values import text
from bayes_spark.learn.partitions import PartitionStatistics
from bayes_spark.learn.periods import first_stray
from bayes_spark.learn.update import describe, partitioning
from bayes_spark.metrics.losses import Tallies
from bayes_spark.metrics.lost_class import MOST_CLASSES, is_lost, lost_tail
from bayes_spark.metrics.track_record import TrackRecord
from bayes_spark.model.model import Model
from bayes_spark.options.accepting import Guard

Faults = Iterator[tuple[Guard, str]]
#: The log odds from which labels are odd. Chance gives them about once in a million nights.
_ODD = 12.5
#: So many rows of unknown classes are no accident.
_MANY_STRANGERS = 20
#: The share of a partition that new classes may take, beside a few known ones and beside many.
_NEW_AMONG_FEW, _NEW_AMONG_MANY = 0.2, 0.5


def odd_labels(model: Model, record: TrackRecord, new: Tallies) -> Faults:
    """`new` has the rows of each class, for each partition that arrives."""
    known = {part.key for part in model.history}
    past = {key: own for key, own in record.labels.items() if key in known}
    new = {key: own for key, own in new.items() if own and own != past.get(key)}
    scale = model.rows / model.class_counts.sum()
    whole = {(): dict(zip(model.classes, model.class_counts * scale, strict=True))}
    classes = model.classes if len(model.classes) <= MOST_CLASSES else ()
    series = {value: _series(past or whole, value) for value in classes}
    is_odd, most_new = False, _NEW_AMONG_FEW if classes else _NEW_AMONG_MANY
    for key in partitioning(model).in_order(new):
        own, rows = new[key], sum(new[key].values())
        strangers = [value for value in own if value not in model.classes]
        strange = sum(own[value] for value in strangers)
        # Beside a class that is new, far less than proof shows that it stands for one that is gone.
        odds = (_ODD / 4 if strangers else _ODD) + math.log(len(new))
        is_renamed = strange >= _MANY_STRANGERS or (classes and len(strangers) == len(own) > 1)
        if marker := next((value for value in strangers if value in MARKERS), None):
            is_odd = True
            yield (
                "odd-labels",
                f'{describe(model, key)} has the label "{marker}", which would become a class. '
                "If that means no label, name it in --null-values.",
            )
        elif (is_renamed and strange > most_new * rows) or any(
            is_lost(own.get(value, 0), rows, *series[value], odds) for value in classes
        ):
            is_odd = True
            yield "odd-labels", _odd(model, describe(model, key), own, whole[()])
    both = past | new
    both = {key: both[key] for key in partitioning(model).in_order(both)}
    if is_odd or not new or [*both][-1] not in new:
        return
    for value in classes:
        if tail := lost_tail(*_series(both, value), _ODD, record.unproven + len(new)):
            keys = [*both][-tail:]
            own = sum((Counter(both[key]) for key in keys), Counter[Any]())
            name = " to ".join(dict.fromkeys(describe(model, keys[end]) for end in (0, -1)))
            yield "odd-labels", _odd(model, name, own, whole[()])


def _series(tallies: Tallies, value: Any) -> tuple[np.ndarray, np.ndarray]:
    each = [(own.get(value, 0), sum(own.values())) for own in tallies.values()]
    counts, sizes = np.array(each, float).T
    return counts, sizes


def _odd(model: Model, name: str, found: Mapping[Any, float], usual: Mapping[Any, float]) -> str:
    def shares(counts: Mapping[Any, float]) -> str:
        total, most = sum(counts.values()), Counter(counts).most_common(MOST_CLASSES)
        return ", ".join(f'{100 * n / total:.3g}% "{text(value)}"' for value, n in most)

    cause = "" if model.options.label_delay else " If they take time, train with --label-delay."
    if found.keys() - usual.keys():
        cause = " If a new one means no label, name it in --null-values."
    return (
        f"The {sum(found.values()):,.0f} labels of {name} are {shares(found)}, unlike any that "
        f"chance or the past would give: the model's are {shares(usual)}.{cause}"
    )


def lost_rows(
    model: Model, updated: Model, partitions: PartitionStatistics, is_named: bool
) -> Faults:
    """What the update would cost in rows that the model has. A key `is_named` by --partition."""
    keys = partitioning(model)
    before, after = ({part.key: part.rows for part in m.history} for m in (model, updated))
    arrived = [key for key in partitions.arrived if key in after]
    strays, timeless = _strays(model, before | after)
    for key in arrived:
        had = sum(before.get(old, 0) for old in (key, *keys.respelt([key], before)))
        if key in strays | timeless and had and not is_named and partitions.has_changed(key):
            yield (
                "stray-keys",
                f"{describe(model, key)} is no real period, and its {after[key]:,} rows would "
                f"replace the {had:,} that an earlier run put there. Mend their keys, or choose "
                "the real rows with --partition or --where.",
            )
        elif 2 * after[key] < had:
            yield (
                "fewer-rows",
                f"{describe(model, key)} has {had:,} labelled rows, and would have {after[key]:,}. "
                "An update replaces a partition whole, so send all of its rows.",
            )
    pushed = [k for k in partitions.known if k not in after and k not in strays | timeless]
    if pushed and (ahead := keys.in_order(strays & after.keys())):
        yield (
            "stray-keys",
            f"{describe(model, ahead[0])} lies far ahead of the other partitions, and would push "
            f"{describe(model, pushed[-1])} out of the window. Leave such rows out with "
            "--partition or --where, and --drop any that the model has.",
        )


def _strays(
    model: Model, rows: Mapping[PartitionKey, int]
) -> tuple[set[PartitionKey], set[PartitionKey]]:
    """The keys that lie far ahead, and those with a null or a placeholder in place of a time."""
    times, is_dated = partitioning(model).times(rows)
    timeless = {k for k in rows if k not in times and (times or k == (None,) * len(k))}
    periods, places = np.unique([*times.values()], return_inverse=True)
    sizes = np.bincount(places.astype(int), [rows[key] for key in times])
    first = first_stray(periods[sizes > 0], sizes[sizes > 0], not is_dated)
    return {key for key, time in times.items() if time >= first}, timeless

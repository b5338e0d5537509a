"""Which column says when a row happened, how it spells that, and the zone of each timestamp."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Plan, Request, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.clock import (
    A_SECOND,
    CALENDAR,
    COUNTER,
    ORDERS,
    SPELLINGS,
    UNMISTAKABLE,
    Clock,
    TimeSpellings,
    values_of,
)
from bayes_spark.features.parsing.conventions import QUESTIONS
from bayes_spark.features.parsing.forms import Form
from bayes_spark.features.schema import NUMBERS, Column, Notation, Schema, holds_instants
from bayes_spark.features.values import TYPES
from bayes_spark.features.zones import UTC
from bayes_spark.learn.registry import learner
from bayes_spark.options.training import Training

#: The kinds whose values must show how they spell a time.
MAY_SPELL = ("string", *NUMBERS)


@dataclass(frozen=True)
class TrySpellings(Request[TimeSpellings]):
    column: str

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (self.column,)

    def measure(self, rows: Rows) -> TimeSpellings:
        values, indices = values_of(rows.batch, self.column)
        counts = None if indices is None else np.bincount(indices, minlength=len(values) + 1)[:-1]
        return TimeSpellings.of(values, counts)


def uses_time(options: Training) -> bool:
    """Whether training has any use for a time column."""
    return options.labels_lag or "time_column" in learner(options.classifier).takes


def with_time(
    columns: Sequence[Column], keys: Sequence[tuple[Any, ...]], options: Training
) -> Plan[tuple[tuple[Column, ...], Training]]:
    """The time column is the one that is named, or else an update key that holds times."""
    by_name = {column.name: column for column in columns}
    takes = learner(options.classifier).takes
    implied = options.update_by if uses_time(options) else ()
    for name in [options.time_column] if options.time_column else implied:
        column = by_name[name]
        if column.kind in MAY_SPELL and not column.time_spelling:
            if name in options.update_by:
                own = [key[options.update_by.index(name)] for key in keys]
                found = TimeSpellings.of(pa.array(own, TYPES[column.kind]))
            else:
                found = yield from ask(TrySpellings(name))
            column = spelt_as(column, found)
            if options.time_column and not column.time_spelling:
                raise _no_time(name, found)
        if options.time_column or column.time_spelling in UNMISTAKABLE:
            by_name[name], options = column, replace(options, time_column=name)
            break
    for named_by, length in (
        ("--half-life", options.half_life if "half_life" in takes else None),
        ("--label-delay", options.label_delay),
    ):
        if length and length.amount:
            if not options.time_column:
                raise BayesError(
                    f"{named_by} needs to know when each row happened. Give --time-column."
                )
            Clock.of(by_name[options.time_column]).length(length, named_by)
    return tuple(by_name.values()), options


def spelt_as(column: Column, found: TimeSpellings) -> Column:
    """The column with the way in which it spells its times, if it does."""
    notation, orders = column.notation or Notation(), [n for n in found.fitting if n in ORDERS]
    spelling = next(iter(found.fitting), "" if column.kind == "string" else COUNTER)
    if len(orders) == 2 and not (notation.date_order or found.unsure):
        spelling = CALENDAR
    elif len(orders) == 2:
        if not notation.date_order and "." not in found.unsure[:3]:  # Dots put the day first.
            question = QUESTIONS[Form.DATE]
            raise BayesError(f'Column "{column.name}" holds "{found.unsure}", {question}')
        spelling = next(name for name in orders if ORDERS[name] == (notation.date_order or "dmy"))
    return with_spelling(column, spelling)


def with_spelling(column: Column, spelling: str) -> Column:
    notation = column.notation or Notation()
    notation = replace(notation, date_order=ORDERS.get(spelling, notation.date_order))
    if column.kind in NUMBERS and spelling not in A_SECOND:
        notation = replace(notation, zone="")
    return replace(
        column, time_spelling=spelling, notation=None if notation == Notation() else notation
    )


def _no_time(name: str, found: TimeSpellings) -> BayesError:
    stray = f'"{found.strays[SPELLINGS[0]]}"' if SPELLINGS[0] in found.strays else "no time"
    return BayesError(
        f'--time-column names "{name}", which holds {stray}; expected dates, timestamps or '
        "numbers, all written alike. Correct it, or choose another column."
    )


def with_zone(column: Column, schema: Schema, options: Training) -> Column:
    """A column of timestamps, with the zone on whose clocks it is read."""
    found = schema.fields[column.name]
    is_instant = holds_instants(found.type)
    if column.role in ("label", "categorical"):
        zone = UTC * is_instant  # Each instant is a value of its own.
    elif column.name in schema.partition_columns and not found.zone:
        zone = ""  # Spark reads a folder's name in the session's zone, so this gives it back.
    else:
        zone = options.time_zone or (found.zone or schema.zone) * is_instant
    if column.name == options.time_column and column.kind in MAY_SPELL:
        zone = (options.time_zone or schema.zone).removeprefix(UTC)  # should it hold instants
    elif column.kind != "timestamp":
        return column
    if not zone:
        return column
    return replace(column, notation=replace(column.notation or Notation(), zone=zone))

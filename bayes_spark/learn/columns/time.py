"""Which column says when a row happened, how it spells that, and the zone of each timestamp."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from bayes_spark.engine.plan import Plan, ask
from bayes_spark.errors import BayesError
from bayes_spark.features.clock import CALENDAR, ORDERS, SPELLINGS, UNMISTAKABLE, Clock
from bayes_spark.features.parsing.conventions import QUESTIONS
from bayes_spark.features.parsing.forms import Form
from bayes_spark.features.schema import NUMBERS, Column, Notation, Schema, holds_instants
from bayes_spark.features.values import TYPES
from bayes_spark.features.zones import UTC
from bayes_spark.learn.registry import learner
from bayes_spark.options.training import Training
from bayes_spark.stats.times import TimeSpellings, TrySpellings

_MAY_SPELL = ("string", *NUMBERS)


def with_time(
    columns: Sequence[Column], keys: Sequence[tuple[Any, ...]], options: Training
) -> Plan[tuple[tuple[Column, ...], Training]]:
    """The time column is the one that is named, or else an update key that holds times."""
    by_name = {column.name: column for column in columns}
    takes = learner(options.classifier).takes
    implied = options.update_by if "time_column" in takes else ()
    for name in [options.time_column] if options.time_column else implied:
        column = by_name[name]
        if column.kind in _MAY_SPELL and not column.time_spelling:
            if name in options.update_by:
                own = [key[options.update_by.index(name)] for key in keys]
                found = TimeSpellings.of(pa.array(own, TYPES[column.kind]))
            else:
                found = yield from ask(TrySpellings(name))
            column = replace(column, time_spelling=spelling_of(column, found))
            if options.time_column and not column.time_spelling:
                raise no_time(name, found)
        if options.time_column or column.time_spelling in UNMISTAKABLE:
            by_name[name], options = column, replace(options, time_column=name)
            break
    if options.half_life and "half_life" in takes:
        if not options.time_column:
            raise BayesError(
                "--half-life needs to know when each row happened. Give --time-column."
            )
        Clock.of(by_name[options.time_column]).length(options.half_life, "--half-life")
    return tuple(by_name.values()), options


def spelling_of(column: Column, found: TimeSpellings) -> str:
    """How the column spells its times, if it does."""
    # Any large number is a time since 1970, but most of them are not so late as to be placeholders.
    least = {name: found.rows / 2 if name.startswith("epoch") else 0 for name in SPELLINGS}
    fitting = [name for name in SPELLINGS if found.known.get(name, -1) > least[name]]
    given = column.notation.date_order if column.notation else None
    orders = [name for name in fitting if name in ORDERS]
    if len(orders) < 2:
        return next(iter(fitting), "" if column.kind == "string" else SPELLINGS[-1])
    if not (given or found.unsure):
        return CALENDAR
    if not given and found.unsure[:3].count(".") != 1:  # With dots, the day comes first.
        raise BayesError(f'Column "{column.name}" holds "{found.unsure}", {QUESTIONS[Form.DATE]}')
    return next(name for name in orders if ORDERS[name] == (given or "dmy"))


def no_time(name: str, found: TimeSpellings) -> BayesError:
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
    if column.kind != "timestamp" or not zone:
        return column
    return replace(column, notation=replace(column.notation or Notation(), zone=zone))

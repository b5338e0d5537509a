"""Columns that had one value or none in training. Only training again can learn from them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.plan import Plan, Request
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.notation import read_text
from bayes_spark.features.parsing.forms import Form, has
from bayes_spark.features.schema import SIMPLE, Column, Kind, Notation, Schema
from bayes_spark.learn.columns.encode import missing_policy
from bayes_spark.learn.columns.notes import CONSTANT, EMPTY
from bayes_spark.model.model import Model, bind
from bayes_spark.model.notices import Notice
from bayes_spark.stats.profile import Profile
from bayes_spark.stats.value_counts import ValueCounts


def constants(columns: Iterable[Column], profile: Profile) -> dict[str, int]:
    """The mark of each constant column's value."""
    names = [c.name for c in columns if c.note == CONSTANT and c.name in profile.columns]
    counts = {name: profile.columns[name] for name in names}
    return {
        name: _mark(
            own.values.cast(pa.string())[0].as_py() if isinstance(own, ValueCounts) else own.low
        )
        for name, own in counts.items()
    }


def _mark(value: str | float) -> int:
    """Enough to see that a value has changed, and too little to store it."""
    return crc32((value if isinstance(value, str) else f"{value + 0.0:.15g}").encode()) % 2**16


def idle_kinds(model: Model, schema: Schema) -> dict[str, Kind]:
    """Those that the input has, and how to read each: as in training, if its type allows."""
    assert model.settled
    kinds = {}
    for column in model.settled.columns:
        if column.note in (EMPTY, CONSTANT) and (found := schema.find(column.name)):
            for kind in (kind for kind in (found.kind, column.kind) if kind in SIMPLE):
                with suppress(BayesError):
                    bind(model, schema, {column.name: kind})
                    kinds[column.name] = kind
    return kinds


@dataclass(frozen=True)
class Ends:
    """The least and the greatest of a column's values, if it has any."""

    values: tuple[Any, ...] = ()
    has_gaps: bool = False
    is_unreadable: bool = False

    def merge(self, other: "Ends") -> "Ends":
        both = sorted(self.values + other.values)
        flags = self.has_gaps or other.has_gaps, self.is_unreadable or other.is_unreadable
        return Ends((*both[:1], *both[-1:]), *flags)


@dataclass(frozen=True)
class FindEnds(Request[Ends]):
    column: str
    as_text: bool
    was_empty: bool

    @property
    def columns(self) -> Iterable[str]:
        return (self.column,)

    def measure(self, rows: Rows) -> Ends:
        try:
            if self.as_text or rows.batch.binding.kinds[self.column] in ("string", "boolean"):
                values = rows.batch.column(self.column).cast(pa.string())
            else:
                values = pa.array(rows.batch.numbers(self.column), from_pandas=True)
        except BayesError:
            return Ends(is_unreadable=True)
        if self.was_empty and values.type == pa.string():  # A CSV file's NA is text until learned.
            found = pc.unique(values).drop_null()
            is_blank = has(read_text(found, Notation()).flags, Form.MISSING, Form.NA, Form.DASH)
            values = found.filter(pa.array(~is_blank))
        ends = pc.min_max(values).as_py().values()
        return Ends(tuple(end for end in ends if end is not None), values.null_count > 0)


def woken(model: Model, names: Iterable[str]) -> Plan[list[Notice]]:
    """A notice for each of these idle columns that the new rows show to vary."""
    assert model.settled
    known = model.settled.constants
    columns = [column for column in model.settled.columns if column.name in names]
    requests = [
        FindEnds(c.name, c.name in model.options.categorical, c.note == EMPTY) for c in columns
    ]
    notices = []
    for column, ends in zip(columns, (yield requests) if requests else (), strict=True):
        name, was_empty = column.name, column.note == EMPTY
        values = {*map(_mark, ends.values), known.get(name)} - {None}
        gaps_tell = ends.has_gaps and missing_policy(name, model.options) == "value"
        if ends.is_unreadable or len(values) + was_empty + (gaps_tell and not was_empty) > 1:
            text = (
                f'Column "{name}" was {"empty" if was_empty else "constant"} in training, and '
                "varies now. An update does not learn from it. To use it, train again."
            )
            notices.append(Notice("retrain", text))
    return notices


def with_notices(model: Model, notices: Iterable[Notice]) -> Model:
    """The model with these notices, which later updates repeat."""
    assert model.settled
    if not (new := tuple(notice for notice in notices if notice not in model.noted)):
        return model
    settled = replace(model.settled, notices=model.settled.notices + new)
    return replace(model, settled=settled, noted=model.noted + new).sealed()

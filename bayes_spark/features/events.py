"""Reads single Python values as a batch would. Whatever is not plain is left to a batch."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.clock import A_SECOND, LATEST, Clock
from bayes_spark.features.encoding import Bins, Categories, Feature
from bayes_spark.features.notation import null_values_as
from bayes_spark.features.schema import NUMBERS, Column, Notation
from bayes_spark.features.spellings import Spellings
from bayes_spark.features.zones import offsets

EPOCH = datetime(1970, 1, 1)
#: A number of seconds from 2001 on is surely a time, and no placeholder.
_SINCE = 1e9
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{3}|\.\d{6})?(Z|[-+]\d\d:\d\d)?)?")
_PLAIN_NUMBERS = frozenset([float, int, np.float64, np.int64])
_TYPE_OF = {"string": str, "integer": int, "boolean": bool}


class NotPlain(Exception):
    """Only a batch can say what the value means, or why it is refused."""


class NumberReader:
    """`axes` are the bins with all of the features' cuts, and then the parts of the calendar."""

    def __init__(self, column: Column, features: Sequence[Feature]) -> None:
        notation, self.kind = column.notation or Notation(), column.kind
        self._cuts = sorted({cut for f in features if isinstance(f, Bins) for cut in f.cuts})
        self._parts = list(dict.fromkeys(f for f in features if isinstance(f, CalendarPart)))
        self.axes: list[Feature] = [Bins(column.name, tuple(self._cuts), self.kind, True)]
        self.axes += self._parts
        is_number = self.kind in NUMBERS and notation.source in ("", "text")
        self._types = _PLAIN_NUMBERS if is_number else frozenset()
        self._markers = set(
            null_values_as(notation, "float" if is_number else self.kind).to_pylist()
        )
        self.zone = notation.zone
        self._clocks = pa.scalar(0, pa.timestamp("s", self.zone or "UTC")).as_py().tzinfo

    def number(self, value: Any) -> float:
        if type(value) in self._types and (isinstance(value, float) or abs(value) <= 2**53):
            return nan if value in self._markers else value
        if value is None or (type(value) is float and value != value):
            return nan
        if type(value) is str and self.kind not in NUMBERS and _ISO.fullmatch(value):
            try:
                parse = date.fromisoformat if self.kind == "date" else datetime.fromisoformat
                value = parse(value.replace("Z", "+00:00"))
            except ValueError:
                raise NotPlain from None
        if self.kind == "date" and type(value) is date and not self._markers:
            return (value - EPOCH.date()).days
        if self.kind == "timestamp" and type(value) is datetime and not self._markers:
            if value.tzinfo and not self.zone:
                raise NotPlain
            shown = value.astimezone(self._clocks).replace(tzinfo=None) if value.tzinfo else value
            return (shown - EPOCH).total_seconds()
        raise NotPlain

    def read(self, value: Any, codes: list[int]) -> None:
        """Appends the value's code on each axis."""
        if (number := self.number(value)) != number:
            codes += [len(self._cuts) + 2] + [0] * len(self._parts)
            return
        codes.append(bisect_right(self._cuts, number) + 1)
        for part in self._parts:
            time = self._time(number, part.clock)
            own = {"hour": time.hour + 1, "weekday": time.isoweekday(), "month": time.month}
            codes.append(own[part.part])

    def _time(self, number: float, clock: Clock | None) -> datetime:
        if clock is None:
            return EPOCH + (timedelta(number) if self.kind == "date" else timedelta(0, number))
        seconds = number / A_SECOND.get(clock.spelling, np.inf)
        if not _SINCE < seconds < LATEST:
            raise NotPlain
        changes, ahead = offsets(clock.zone)
        return EPOCH + timedelta(0, seconds + ahead[bisect_right(changes, seconds)])


class CategoryReader:
    """Its one axis has the `known` values, and then null."""

    def __init__(self, column: Column, known: pa.Array) -> None:
        notation, values = column.notation or Notation(), known.drop_null()
        with_null = pa.concat_arrays([values, pa.nulls(1, values.type)])
        self.axes: list[Feature] = [axis := Categories(column.name, with_null, len(with_null))]
        self._type = None if notation.presence else _TYPE_OF.get(column.kind)
        self._missing, self._codes, self._folded = len(with_null), {}, {}
        if self._type:
            self._codes = dict.fromkeys(
                null_values_as(notation, column.kind).to_pylist(), self._missing
            )
            self._codes |= {value: i for i, value in enumerate(values.to_pylist(), 1)}
        if self._type is str:
            forms, meant = Spellings(known).by_folded
            self._folded = dict(zip(forms.to_pylist(), axis.lookup(meant).tolist(), strict=True))

    def code(self, value: Any) -> int:
        if value is None or (type(value) is float and value != value):
            return self._missing
        if type(value) is not self._type:
            raise NotPlain
        if code := self._codes.get(value):
            return code
        if isinstance(value, str) and value.isascii() and value.isprintable():
            return self._folded.get(" ".join(value.lower().split()), 0)
        if not isinstance(value, int) or abs(value) >= 2**63:
            raise NotPlain
        return 0

    def read(self, value: Any, codes: list[int]) -> None:
        codes.append(self.code(value))

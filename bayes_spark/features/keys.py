"""The key of a partition: how text gives its values, how they are spelt, and their order."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timezone
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.clock import CALENDAR, ORDERS, UNMISTAKABLE, TimeSpellings, read_times
from bayes_spark.features.schema import Column, fold, kind_of
from bayes_spark.features.values import TYPES, text
from bayes_spark.features.zones import UTC
from bayes_spark.options.times import zone_named

#: A value for each of the columns by which a table is partitioned. None is null.
PartitionKey = tuple[Any, ...]
#: What a partition's folder has in place of a null value.
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
#: Days that sort as their text does.
SORTS_AS_TEXT = "[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8}"

_TIME = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)"
    r"(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(\.\d*)?)?)?(Z|[-+]\d\d:?\d\d)?)?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?|Infinity)|NaN")
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)
_SQL_NAMES = {"int32": "int", "int64": "bigint", "bool": "boolean"}


@dataclass(frozen=True)
class Partitioning:
    """The columns whose values name a model's partitions."""

    columns: tuple[Column, ...] = ()

    @classmethod
    def of(cls, columns: Iterable[Column], names: Iterable[str]) -> "Partitioning":
        by_name = {column.name: column for column in columns}
        return cls(tuple(by_name[name] for name in names))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def name(self, key: PartitionKey) -> str:
        return partition_name(dict(zip(self.names, key, strict=True)))

    def key(self, given: Mapping[str, Any], named_by: str) -> PartitionKey:
        """The key that an option gives. Instants are in UTC, unless they have an offset."""
        values = {fold(name): value for name, value in given.items()}
        return tuple(
            given_value(c.name, TYPES.get(c.kind, pa.string()), values[fold(c.name)], UTC, named_by)
            for c in self.columns
        )

    def in_order(self, keys: Iterable[PartitionKey], *, surely: bool = False) -> list[PartitionKey]:
        """From the earliest. `surely` refuses dates whose order hangs on which part is the day."""
        keys = list(keys)
        ordered = in_order(keys, [_date_order(c) for c in self.columns])
        # Dots put the day first.
        other = "dmy" if any(re.match(r"\d\d?\.\d", str(v)) for k in keys[:9] for v in k) else "mdy"
        if surely and ordered != in_order(keys, [_date_order(c, other) for c in self.columns]):
            raise BayesError(
                f"It is unknown whether {self.name(ordered[-1])} is the latest partition, since "
                "the day or the month may come first. Train with --date-order dmy or mdy."
            )
        return ordered

    def times(self, keys: Collection[PartitionKey]) -> tuple[dict[PartitionKey, float], bool]:
        """The time of each key that has one, and whether these are dates or a lone counter."""
        for place, column in enumerate(self.columns):
            times, is_dated = _times(frozenset(key[place] for key in keys), _date_order(column))
            if is_dated or len(self.columns) == 1:
                return {key: times[key[place]] for key in keys if key[place] in times}, is_dated
        return {}, False

    def respelt(
        self, keys: Collection[PartitionKey], among: Collection[PartitionKey]
    ) -> list[PartitionKey]:
        """Those `among` others that are one of these keys in another spelling of its date."""
        every = [*keys, *among]
        if not (keys and among):
            return []
        meant = []
        for column, values in zip(self.columns, zip(*every, strict=True), strict=True):
            times, is_dated = _times(frozenset(values), _date_order(column))
            meant.append([times.get(value, value) if is_dated else value for value in values])
        meanings = dict(zip(every, zip(*meant, strict=True), strict=True))
        wanted = {meanings[key] for key in keys if key not in among}
        return [key for key in among if meanings[key] in wanted and key not in keys]


def _date_order(column: Column, otherwise: str = "dmy") -> str:
    return (column.notation.date_order if column.notation else None) or otherwise


def in_order(keys: Iterable[PartitionKey], date_orders: Sequence[str] = ()) -> list[PartitionKey]:
    """Keys by their dates, and then by their other values from left to right.

    Null and placeholders come first. Text sorts by the times or the numbers that it spells.
    """
    keys = list(keys)
    dated: list[Any] = []
    others: list[Any] = []
    for place, values in enumerate(zip(*keys, strict=True)):
        times, is_dated = _times(frozenset(values), date_orders[place] if date_orders else "dmy")
        ranks = [(times.get(value, -np.inf), _naturally(value)) for value in values]
        (dated if is_dated else others).append(ranks)
    ranked = dict(zip(keys, zip(*dated, *others, strict=True), strict=False))
    return sorted(keys, key=lambda key: ranked.get(key, ()))


def beside_dates(keys: Collection[PartitionKey]) -> dict[PartitionKey, tuple[Any, ...]]:
    """Of each key, the values beside its date, such as a region. Without a date there are none."""
    dated = [_times(frozenset(values), "dmy")[1] for values in zip(*keys, strict=True)]
    others = [place for place, is_dated in enumerate(dated) if any(dated) and not is_dated]
    return {key: tuple(key[place] for place in others) for key in keys}


def says_when(values: Collection[Any]) -> bool:
    """Whether `in_order` puts these values in order of time, if they are times at all.

    Text that is no date may still count up, as `week 9` and `2026-W05` do.
    """
    if not any(isinstance(value, str) for value in values) or _times(frozenset(values), "dmy")[0]:
        return True
    patterns = {re.sub(r"\d+", "#", value) for value in values}
    counts_up = all(re.fullmatch(r"\D*\d+\D*|\D*\d{4}.*", value) for value in values)
    return len(patterns) == 1 and counts_up


@lru_cache(16)
def _times(values: frozenset[Any], date_order: str) -> tuple[dict[Any, float], bool]:
    """The time of each value that has one, and whether they are dates and not mere numbers."""
    given: list[Any] = [
        value for value in values if isinstance(value, str | date) or type(value) is int
    ]
    array = pa.array(given)
    if pa.types.is_string(array.type) and all(value.isalpha() for value in given):
        array, spelling = pa.array([f"{month} 2000" for month in given]), "months"
        is_dated = False
    else:
        is_typed = pa.types.is_temporal(array.type)
        fitting = [CALENDAR] if is_typed else TimeSpellings.of(array).fitting if given else []
        spelling = min(
            fitting, key=lambda name: ORDERS.get(name, date_order) != date_order, default=""
        )
        is_dated = spelling in UNMISTAKABLE
    if not spelling:
        # No one spelling fits both 20260320 and 2026-03-21.
        digits = frozenset(value for value in given if str(value).isdigit())
        if 0 < len(digits) < len(given):
            halves = [_times(half, date_order) for half in (digits, values - digits)]
            if all(are_dates for _, are_dates in halves):
                return halves[0][0] | halves[1][0], True
        return {}, False
    times, wrong = read_times(array, spelling)
    known = {value: t for value, t in zip(given, times.tolist(), strict=True) if not np.isnan(t)}
    return ({}, False) if wrong.any() else (known, is_dated)


@lru_cache(2**16, typed=True)
def _naturally(value: Any) -> tuple[Any, ...]:
    if isinstance(value, str):
        return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(40), value), value
    return (0,) if value is None else (1, value)


def partition_name(values: Mapping[str, Any]) -> str:
    """Such as `dt=2026-12-06,region=north`."""
    return ",".join(f"{column}={text(value)}" for column, value in values.items())


def given_value(
    name: str, dtype: pa.DataType, given: Any, zone: str, named_by: str = "--partition"
) -> Any:
    """What an option gives for a column of this type."""
    if given in (None, NULL_FOLDER):
        return None
    if (value := parse(text(given), dtype, zone)) is None:
        is_time = kind_of(dtype) in ("date", "timestamp")
        called = kind_of(dtype) if is_time else _SQL_NAMES.get(str(dtype), dtype)
        advice = " Give a whole date, such as 2026-12-01" * is_time
        advice += ", or choose a range with --where" * (is_time and named_by == "--partition")
        raise BayesError(
            f'{named_by} gives {name}={given}, and "{name}" is {called}.{advice}{"." * is_time}'
        )
    return value


def parse(spelled: str, dtype: pa.DataType, zone: str) -> Any:
    """The value that Spark casts this text to, or None. An instant with no offset is in `zone`."""
    kind = kind_of(dtype)
    if dtype == pa.string():
        return spelled
    if kind == "boolean":
        return _BOOLEANS.get(spelled.strip().lower())
    if pa.types.is_floating(dtype):
        return float(spelled) if _NUMBER.fullmatch(spelled.strip()) else None
    if kind in ("date", "timestamp"):
        return _time(spelled.strip(), dtype, zone)
    with suppress(pa.ArrowException, OverflowError):
        if kind != "integer" and (kind != "decimal" or dtype.scale):
            return pa.scalar(spelled).cast(dtype).as_py()
        if re.fullmatch(r"[-+]?[0-9]{1,38}", spelled.strip()):
            return Decimal(spelled) if kind == "decimal" else pa.scalar(int(spelled), dtype).as_py()
    return None


def _time(spelled: str, dtype: pa.DataType, zone: str) -> date | None:
    if not (found := _TIME.fullmatch(spelled)):
        return None
    *whole, fraction, offset = found.groups()
    parts: list[Any] = [*(int(part or 0) for part in whole), int(f"{(fraction or '.')[1:7]:0<6}")]
    with suppress(ValueError, OverflowError):
        moment = datetime(*parts)
        if pa.types.is_date(dtype):
            return None if any(parts[3:]) else moment.date()
        zone = offset.upper().replace("Z", UTC) if offset else zone if dtype.tz else UTC
        instant = moment.replace(tzinfo=zone_named(zone)).astimezone(timezone.utc)
        return instant if dtype.tz else instant.replace(tzinfo=None)
    return None


def spell(value: Any, zone: str) -> str | None:
    """The value as Spark casts it to text."""
    if isinstance(value, datetime):
        local = value.astimezone(zone_named(zone)).replace(tzinfo=None) if value.tzinfo else value
        return text(local).rstrip("0") if local.microsecond else text(local)
    if isinstance(value, float) and value and not 1e-3 <= abs(value) < 1e7:
        number = Decimal(repr(value)).normalize()
        if not number.is_finite():
            return str(number)
        return f"{float(number.scaleb(-number.adjusted()))!r}E{number.adjusted()}"
    return None if value is None else text(value)


def alike(one: str | None, other: str | None) -> bool:
    """Whether some type reads both as one value, as it does `01`, `1`, `1.0` and Java's `1d`."""

    def value(spelled: str) -> Any:
        spelled = spelled.strip().lower()
        if _NUMBER.fullmatch(number := re.sub("[df]$", "", spelled)):
            return Decimal(number)
        return parse(spelled, TYPES["timestamp"], UTC) or spelled

    return one == other or (one is not None and other is not None and value(one) == value(other))

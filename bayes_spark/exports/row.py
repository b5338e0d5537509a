"""The leaves of the tree: a row's numbers, and each feature's code."""

from collections.abc import Iterable, Sequence

import numpy as np

from bayes_spark.exports.expressions import (
    Expr,
    NotExact,
    axis,
    call,
    constant,
    is_missing,
    lookup,
    named,
    total,
    vector,
    when,
)
from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.clock import A_SECOND, LATEST, ZONES_APART, Clock
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.encoding import Bins, Categories, Feature, Groups
from bayes_spark.features.schema import Column, Notation
from bayes_spark.features.zones import UTC, offsets

#: In days or seconds: beyond any date, but for the infinite ones that some engines have.
_FARTHEST_TIME = 1e15
_SECOND_DAY_OF_1900 = -2_208_902_401.0
#: Trino compiles each named value to one method of at most 64 KB.
_TERMS_AT_ONCE = 32


class Row:
    """As `Batch`, but of expressions. `c` is the axis of the classes.

    The instants in each of `columns` are read on the clocks of its zone.
    """

    def __init__(self, classes: int, columns: Iterable[Column] = ()) -> None:
        self._zones = {c.name: c.notation for c in columns if c.kind == "timestamp"}
        self.c = axis("c", classes)
        self._known: dict[object, Expr] = {}

    def number(self, column: str) -> Expr:
        """The column as `Batch.numbers` has it."""
        if column not in self._known:
            number = named("number", Expr("number", "real", data=column))
            if (zone := (self._zones.get(column) or Notation()).zone) not in ("", UTC):
                is_instant = named("instant", Expr("is_instant", "bool", data=column))
                number = named("clock", number + when(is_instant, _offset(number, zone), 0))
            self._known[column] = number
        return self._known[column]

    def key(self, column: str) -> Expr:
        """The column as its categories are compared with it."""
        return self._known.setdefault((column,), named("key", Expr("key", "text", data=column)))

    def code(self, feature: Feature) -> Expr:
        if feature not in self._known:
            self._known[feature] = named("code", self.encode(feature))
        return self._known[feature]

    def by_class(self, prefix: str, body: Expr) -> Expr:
        return named(prefix, vector(self.c, body))

    def summed(self, prefix: str, terms: Sequence[Expr]) -> Expr:
        """(classes,): the sum of terms for the class `c`, by way of subtotals if they are many."""
        if len(terms) <= _TERMS_AT_ONCE:
            return self.by_class(prefix, total(terms))
        groups = (terms[i : i + _TERMS_AT_ONCE] for i in range(0, len(terms), _TERMS_AT_ONCE))
        return self.summed(prefix, [self.summed("subtotal", own)[self.c] for own in groups])

    def encode(self, feature: Feature) -> Expr:
        if isinstance(feature, Categories):
            return Expr("category", "int", (self.key(feature.column),), feature)
        if isinstance(feature, Groups):
            return call("least", self.code(feature.categories), feature.size)
        if isinstance(feature, Bins):
            number = self.number(feature.column)
            return when(is_missing(number), feature.missing_code, _bin(number, feature.cuts))
        if isinstance(feature, CalendarPart):
            number = self.number(feature.column)
            if clock := feature.clock:
                number = self._known.setdefault(clock, _seconds(number, clock))
            place = Expr("whole", "int", (_calendar(feature, number),))
            return when(call("abs", number) < _FARTHEST_TIME, place + 1, 0)
        if isinstance(feature, Crossed):
            return Expr(
                "pair", "int", (self.code(feature.first), self.code(feature.second)), feature
            )
        raise NotExact(f'derives a feature from "{feature.column}" that has no formula')


def _bin(number: Expr, cuts: tuple[float, ...]) -> Expr:
    """From 1. A number that equals a cut is in the bin after it."""
    return Expr("bin", "int", (number,), cuts) if cuts else constant(1)


def _offset(instant: Expr, zone: str) -> Expr:
    changes, ahead = offsets(zone)
    return lookup(np.append(0.0, ahead), named("spell", _bin(instant, changes)))


def _seconds(number: Expr, clock: Clock) -> Expr:
    """The time on the wall that a number spells, or the farthest for a placeholder."""
    if clock.spelling in A_SECOND:
        seconds = named("seconds", number / A_SECOND[clock.spelling])
    else:
        digits = number * 10.0 ** (10 - len(clock.spelling))
        month, day, hour = (_remainder(_quotient(digits, 100**n), 100) for n in (2, 1, 0))
        year = named("year", _quotient(digits, 10**6) - when(month < 3, 1.0, 0.0))
        leap_days = _quotient(year, 4) - _quotient(year, 100) + _quotient(year, 400)
        days = year * 365 + leap_days + _quotient(_remainder(month + 9, 12) * 153 + 2, 5) + day
        seconds = named("seconds", (days - 719_469) * 86_400 + hour * 3600)
    known = when(seconds < LATEST, seconds + _offset(seconds, clock.zone), _FARTHEST_TIME)
    known = when(call("abs", seconds) > ZONES_APART, known, _FARTHEST_TIME)
    least = 0.0 if clock.spelling in A_SECOND else _SECOND_DAY_OF_1900
    return named("clock", when(seconds > least, known, _FARTHEST_TIME))


def _calendar(feature: CalendarPart, number: Expr) -> Expr:
    """From 0. By arithmetic, which needs no time zone and is the same in every engine."""
    if feature.part == "hour":
        return _remainder(_quotient(number, 3600), 24)
    days = number if feature.kind == "date" else _quotient(number, 86_400)
    if feature.part == "weekday":
        return _remainder(days + 3, 7)
    # Counted from 1 March of the year 0, a leap day ends its year, century or 400 years.
    of_century = _quotient(_remainder((days + 719_468) * 4 + 3, 146_097), 4)
    of_year = _quotient(_remainder(of_century * 4 + 3, 1461), 4)
    return _remainder(_quotient(of_year * 5 + 2, 153) + 2, 12)


def _quotient(number: Expr, divisor: int) -> Expr:
    return call("floor", number / divisor)


def _remainder(number: Expr, divisor: int) -> Expr:
    return number - _quotient(number, divisor) * divisor

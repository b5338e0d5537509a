"""A straight-line program over one row, written in SQL or in JavaScript."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from bayes_spark.features.encoding import Bins, Categories, Feature, Groups

#: Stands for the log of 0, so that no sum or difference is NaN in any engine.
LOG_ZERO = -1e250
#: Beyond this a Gaussian column counts as missing.
_LARGEST = 1e100
_NAME = re.compile(r"\b[a-z]+_\d+\b")


class NotExact(Exception):
    """A part of the model has no exact formula. The message completes "the model ..."."""


@dataclass(frozen=True)
class Syntax:
    """Format strings. Arrays count from 0 here, and `span` is the array 0, 1, ..., size - 1."""

    at: str
    span: str
    map: str
    fold: str
    when: str
    is_null: str


class Language(Protocol):
    """Has `ln`, `exp`, `pow`, `abs`, `greatest` and `least` under those names."""

    @property
    def syntax(self) -> Syntax: ...

    def number(self, column: str) -> str:
        """The column as `Batch.numbers` has it, and null where it is missing."""

    def category(self, feature: Categories) -> str:
        """The code of the column's value."""

    def case(self, branches: Sequence[tuple[str, str]], otherwise: str) -> str: ...

    def table(self, cells: np.ndarray) -> str:
        """A constant array of finite doubles."""


@dataclass
class Program:
    """`stages` map names to expressions. The first reads the row, and each other those before."""

    language: Language
    stages: list[dict[str, str]] = field(default_factory=lambda: [{}])
    _stage_of: dict[str, int] = field(default_factory=dict)
    _known: dict[object, str] = field(default_factory=dict)

    def define(self, prefix: str, expression: str) -> str:
        """Name an expression, in the earliest stage that has all that it needs."""
        needed = (self._stage_of.get(name, 0) for name in _NAME.findall(expression))
        return self._add(prefix, expression, 1 + max(needed, default=0))

    def number(self, column: str) -> str:
        if column not in self._known:
            self._known[column] = self._add("number", self.language.number(column), 0)
        return self._known[column]

    def code(self, feature: Feature) -> str:
        if feature not in self._known:
            self._known[feature] = self._encode(feature)
        return self._known[feature]

    def lookup(self, logs: np.ndarray, indices: Sequence[str]) -> str:
        """The cell of a constant array, by one index for each axis."""
        strides = np.cumprod([1, *logs.shape[:0:-1]])[::-1]
        steps = [i if n == 1 else f"{i} * {n}" for i, n in zip(indices, strides, strict=True)]
        return self.at(self.language.table(np.maximum(logs, LOG_ZERO).ravel()), " + ".join(steps))

    def at(self, array: str, index: str) -> str:
        return self.language.syntax.at.format(array=array, index=index)

    def vector(self, size: int | str, index: str, body: str) -> str:
        syntax = self.language.syntax
        return syntax.map.format(array=syntax.span.format(size=size), item=index, body=body)

    def fold(self, array: str, start: str, body: str) -> str:
        """`body` makes the next total of the total `a` and the item `b`."""
        return self.language.syntax.fold.format(array=array, start=start, body=body)

    def log_sum(self, logs: str) -> str:
        """The log of the sum of an array's exponentials."""
        return self.fold(logs, double(-1e300), log_add("a", "b"))

    def when(self, test: str, then: object, otherwise: object) -> str:
        return self.language.syntax.when.format(test=test, then=then, otherwise=otherwise)

    def is_null(self, value: str) -> str:
        return self.language.syntax.is_null.format(value=value)

    def is_finite(self, number: str) -> str:
        """False where it is missing."""
        return self.when(self.is_null(number), "false", f"abs({number}) < {double(_LARGEST)}")

    def _encode(self, feature: Feature) -> str:
        if isinstance(feature, Categories):
            return self._add("code", self.language.category(feature), 0)
        if isinstance(feature, Groups):
            return self.define("code", f"least({self.code(feature.categories)}, {feature.size})")
        if not isinstance(feature, Bins):
            raise NotExact(f'derives a feature from "{feature.column}" that has no formula')
        number = self.number(feature.column)
        branches = [(self.is_null(number), str(feature.missing_code))]
        branches += [(f"{number} < {double(cut)}", str(i)) for i, cut in enumerate(feature.cuts, 1)]
        return self.define("code", self.language.case(branches, str(len(feature.cuts) + 1)))

    def _add(self, prefix: str, expression: str, stage: int) -> str:
        name = f"{prefix}_{len(self._stage_of)}"
        self._stage_of[name] = stage
        self.stages += [{}] * (stage == len(self.stages))
        self.stages[stage][name] = expression
        return name


def double(value: float) -> str:
    """With an exponent, without which SQL would read a decimal."""
    if np.isinf(value):
        raise NotExact("has an infinite cut or parameter")
    digits = repr(float(value))
    digits += "" if "e" in digits else "e0"
    return f"({digits})" if digits.startswith("-") else digits


def log_add(a: str, b: str) -> str:
    return f"greatest({a}, {b}) + ln(1 + exp(-abs({a} - {b})))"


def total(terms: Iterable[str]) -> str:
    """A sum, nested in halves, since a long chain would overflow a parser's stack."""
    terms = list(terms)
    if len(terms) > 16:
        half = len(terms) // 2
        return f"({total(terms[:half])} + {total(terms[half:])})"
    return f"({' + '.join(terms) or double(0)})"

"""Features: each maps a column to codes, 1 to `size`. Code 0 is missing or unseen."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import lru_cache
from math import ceil, floor
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.batch import Batch, Encoder
from bayes_spark.features.schema import Kind
from bayes_spark.features.values import distinct, text

MISSING = "missing"
OTHER = "other values"
#: Up to so many cuts are each compared with every number, and more are found by their slots.
_FEW_CUTS, _SLOT_BITS, _MOST_IN_A_SLOT = 24, 20, 8
#: Fewer numbers than the first repay neither way. As many as the second stay in cache.
_MANY_NUMBERS, _NUMBERS_AT_ONCE = 4096, 2**15
_OUTWARDS = (ROUND_FLOOR, ROUND_CEILING)
#: A cut with no more digits than this is written whole.
_SHORT_DIGITS = 8


class Feature(Encoder, Protocol):
    @property
    def missing_code(self) -> int:
        """The code of a missing value: 0, unless missing is a value of its own."""

    @property
    def grouped(self) -> "Feature":
        """The feature with few enough states for a pair or a larger family."""

    def states(self) -> list[str]:
        """Codes 1 to `size`, in words."""

    def translate(self, target: "Feature") -> np.ndarray:
        """For each code, 0 too, that of the same values in a later or coarser feature."""


def code_type(size: int) -> np.dtype:
    return np.min_scalar_type(size)


def recoded(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table[codes]`. Python maps bytes to bytes in half the time that NumPy takes."""
    if codes.dtype == table.dtype == np.uint8:
        by_byte = table[:256].tobytes().ljust(256, b"\0")
        return np.frombuffer(bytearray(codes.data).translate(by_byte), np.uint8)
    return table.take(codes)


@dataclass(frozen=True, eq=False)
class Categories:
    """A vocabulary. Null is among the values where missing is a value of its own.

    The first `own` values each have a group in pairs, and the rest share one.
    """

    column: str
    values: pa.Array
    own: int

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def missing_code(self) -> int:
        return int(self.lookup(pa.nulls(1, self.values.type))[0]) if self.values.null_count else 0

    @property
    def grouped(self) -> Feature:
        return self if self.own == self.size else Groups(self)

    def encode(self, batch: Batch) -> np.ndarray:
        values, indices = distinct(batch.column(self.column), narrow=True)
        return recoded(indices, self.lookup(pa.concat_arrays([values, pa.nulls(1, values.type)])))

    def lookup(self, values: pa.Array) -> np.ndarray:
        positions = pc.index_in(values, value_set=self.values).fill_null(-1).to_numpy()
        return (positions + 1).astype(code_type(self.size))

    def states(self) -> list[str]:
        return [self.apart(MISSING) if v is None else text(v) for v in self.values.to_pylist()]

    def apart(self, name: str) -> str:
        """One of our own names, in parentheses if the column has a value that is spelt so."""
        while self.values.type == pa.string() and pc.index(self.values, name).as_py() >= 0:
            name = f"({name})"
        return name

    def translate(self, target: Feature) -> np.ndarray:
        if isinstance(target, Groups):
            return np.minimum(self.translate(target.categories), target.size)
        assert isinstance(target, Categories)
        return np.concatenate([[0], target.lookup(self.values)]).astype(np.intp)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Categories)
            and (self.column, self.own) == (other.column, other.own)
            and (self.values is other.values or self.values.equals(other.values))
        )

    def __hash__(self) -> int:
        return hash((self.column, self.own, self.size))


@dataclass(frozen=True)
class Groups:
    """A large vocabulary as its commonest values and one group for all the others."""

    categories: Categories

    @property
    def column(self) -> str:
        return self.categories.column

    @property
    def size(self) -> int:
        return self.categories.own + 1

    @property
    def missing_code(self) -> int:
        return min(self.categories.missing_code, self.size)

    @property
    def grouped(self) -> Feature:
        return self

    def encode(self, batch: Batch) -> np.ndarray:
        return np.minimum(batch.codes(self.categories), self.size).astype(code_type(self.size))

    def states(self) -> list[str]:
        return [*self.categories.states()[: self.categories.own], self.categories.apart(OTHER)]

    def translate(self, target: Feature) -> np.ndarray:
        codes = self.categories.translate(target)
        # The shared values stay together, but for those that the target no longer has.
        return np.append(codes[: self.size], codes[self.size :].max())


@dataclass(frozen=True)
class Bins:
    """Ranges of a number. A value equal to a cut is in the upper bin; the outer bins are open.

    Where missing is a value of its own, it has the last code.
    """

    column: str
    cuts: tuple[float, ...]
    kind: Kind = "float"
    missing_is_value: bool = False

    @property
    def size(self) -> int:
        return len(self.cuts) + 1 + self.missing_is_value

    @property
    def missing_code(self) -> int:
        return self.size * self.missing_is_value

    @property
    def grouped(self) -> Feature:
        return self

    def encode(self, batch: Batch) -> np.ndarray:
        return self.lookup(batch.numbers(self.column))

    def lookup(self, numbers: np.ndarray) -> np.ndarray:
        numbers = np.asarray(numbers, float)
        codes = np.empty(len(numbers), code_type(self.size))
        passed = _cuts_passed(self.cuts) if len(numbers) > _MANY_NUMBERS else None
        for start in range(0, len(numbers), _NUMBERS_AT_ONCE):
            some, own = (whole[start : start + _NUMBERS_AT_ONCE] for whole in (numbers, codes))
            own[:] = passed(some) if passed else np.searchsorted(self.cuts, some, "right")
            own += 1
            own *= some == some
        if self.missing_is_value:
            codes[codes == 0] = self.size
        return codes

    @property
    def lower_edges(self) -> np.ndarray:
        return np.array([-np.inf, *self.cuts])

    def states(self) -> list[str]:
        return self._in_words(*self._edges())

    def ranges(self) -> list[str]:
        """The states, rounded outwards so that each range holds every value of its bin."""
        if self.kind in ("integer", "date"):
            return self.states()
        if self.kind == "timestamp":
            ends = ([_moment(whole(cut)) for cut in self.cuts] for whole in (floor, ceil))
            return self._in_words(*ends)
        for digits in range(4, 18):
            firsts, lasts = ([_rounded(cut, digits, way) for cut in self.cuts] for way in _OUTWARDS)
            if all(float(a) < float(b) for a, b in zip(lasts, firsts[1:], strict=False)):
                break
        return self._in_words(firsts, lasts)

    def exact_ranges(self) -> list[str]:
        """The states with each cut in full, and worded so that no value seems to be in two."""
        if self.kind in ("integer", "date"):
            return self.states()
        if self.kind == "timestamp":
            return self.ranges()
        ends = [_rounded(cut, 17, ROUND_FLOOR) for cut in self.cuts]
        return self._in_words(ends, [*ends[:1], *(f"under {end}" for end in ends[1:])])

    def _in_words(self, firsts: list[str], lasts: list[str]) -> list[str]:
        if not self.cuts:
            return ["any value"] + [MISSING] * self.missing_is_value
        limit = (firsts if self.kind in ("integer", "date") else lasts)[0]
        if self.kind in ("date", "timestamp"):
            low, high = f"before {limit}", f"{firsts[-1]} or later"
        else:
            low, high = f"under {limit}", f"{firsts[-1]} or more"
        spans = zip(firsts, lasts[1:], strict=False)
        inner = [first if first == last else f"{first} to {last}" for first, last in spans]
        return [low, *inner, high] + [MISSING] * self.missing_is_value

    def translate(self, target: Feature) -> np.ndarray:
        assert isinstance(target, Bins)
        members = np.append(self.lower_edges, [np.nan] * self.missing_is_value)
        return np.concatenate([[0], target.lookup(members)]).astype(np.intp)

    def _edges(self) -> tuple[list[str], list[str]]:
        """For each cut, the first value above it and the last below it."""
        if self.kind in ("integer", "date"):
            write = str if self.kind == "integer" else lambda days: _moment(days * 86_400)[:10]
            return [write(ceil(c)) for c in self.cuts], [write(ceil(c) - 1) for c in self.cuts]
        if self.kind == "timestamp":
            return ([_moment(cut) for cut in self.cuts],) * 2
        for digits in range(4, 18):
            edges = [f"{float(f'{cut:.{digits}g}'):.15g}" for cut in self.cuts]
            if len(set(edges)) == len(edges):
                break
        return edges, edges


def _rounded(cut: float, digits: int, way: str) -> str:
    exact = Decimal(repr(float(cut))).normalize()
    if len(exact.as_tuple().digits) > _SHORT_DIGITS:
        exact = Context(digits, way).plus(exact).normalize()
    return f"{exact:f}" if abs(exact.adjusted()) < 16 else f"{exact:g}"


def _moment(seconds: float) -> str:
    try:
        return text(datetime(1970, 1, 1) + timedelta(seconds=round(seconds)))
    except OverflowError:
        return "9999-12-31" if seconds > 0 else "0001-01-01"


@lru_cache(maxsize=256)
def _cuts_passed(cuts: tuple[float, ...]) -> Callable[[np.ndarray], np.ndarray] | None:
    """Counts the cuts that each number reaches, with no branch to mispredict, where it can.

    A number's leading bits name a slot, and only the cuts inside that are compared with it. Those
    of a histogram lie on the edges of its buckets, and so seldom inside a slot.
    """
    if len(cuts) <= _FEW_CUTS:
        edges = np.array(cuts)[:, None]
        return lambda numbers: (numbers >= edges).view(np.uint8).sum(axis=0, dtype=np.uint8)
    keys, padded = order_keys(np.array(cuts, float)), np.array([*cuts, np.nan])
    bits = int(np.bitwise_or.reduce(keys))
    span = int(keys[-1]) - int(keys[0])
    shift = max((bits & -bits).bit_length() - 1, span.bit_length() - _SLOT_BITS)
    slots, is_inside = keys >> shift, keys >> shift << shift < keys
    low, high = int(slots[0]) - 1, int(slots[-1]) + 1
    depth = np.bincount(slots[is_inside] - low).max(initial=0)
    reached = np.bincount(slots + is_inside - low, minlength=high - low + 1)
    reached = reached.cumsum(dtype=code_type(len(cuts)))

    def passed(numbers: np.ndarray) -> np.ndarray:
        found = reached.take((order_keys(numbers) >> shift).clip(low, high) - low)
        for _ in range(depth):
            found += numbers >= padded.take(found)
        return found

    return passed if depth <= _MOST_IN_A_SLOT else None


def order_keys(numbers: np.ndarray) -> np.ndarray:
    """Integers in the order of these doubles."""
    bits = numbers.view(np.int64)
    sign = bits >> 63
    keys = bits & np.int64(2**63 - 1)
    keys ^= sign
    keys -= sign
    return keys

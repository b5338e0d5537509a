"""The ways to split rows into folds. Each is a key whose part None is in no fold."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.keyed import Key, by_values
from bayes_spark.engine.plan import Plan, Request, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.cuts import quantile_splits
from bayes_spark.features.hashing import hash_rows, mix
from bayes_spark.features.values import by_value, text
from bayes_spark.limits import MAX_FOLDS, MAX_PERIODS


@dataclass(frozen=True)
class Fold:
    """A model learns from the `training` parts, and is judged on the part that is `held_out`."""

    name: str
    training: tuple[Any, ...]
    held_out: Any


@dataclass(frozen=True)
class ByHash:
    """Rows that agree in these columns are in one fold, whatever their order or partition."""

    columns: tuple[str, ...]
    count: int
    seed: int

    def hashes(self, rows: Rows) -> np.ndarray:
        return rows.batch.derive((ByHash, self.columns), lambda b: hash_rows(b, self.columns))

    def assign(self, rows: Rows) -> tuple[list[Any], np.ndarray]:
        # Mixed again, so that folds are unrelated to the samples that learners draw by hash.
        salt = mix(np.array([self.seed % 2**63 + 1], np.uint64))
        parts = mix(self.hashes(rows) + salt) % np.uint64(self.count)
        return list(range(1, self.count + 1)), parts.astype(np.intp)


@dataclass(frozen=True)
class ByValue:
    """Each value of the column is a fold."""

    column: str

    @property
    def columns(self) -> Iterable[str]:
        return (self.column,)

    def assign(self, rows: Rows) -> tuple[list[Any], np.ndarray]:
        keys, parts = by_values([rows.batch.column(self.column)], len(rows))
        check_fold_count(sum(value is not None for (value,) in keys))
        return [value for (value,) in keys], parts


@dataclass(frozen=True)
class ByTime:
    """Runs of consecutive periods, each known by the one of `starts` that it begins with."""

    columns: tuple[str, ...]
    starts: tuple[tuple[Any, ...], ...]
    ends: tuple[tuple[Any, ...], ...]

    def assign(self, rows: Rows) -> tuple[list[Any], np.ndarray]:
        periods, indices = _periods(rows, self.columns)
        starts = [by_value(start) for start in self.starts]
        runs = [0 if None in p else bisect_right(starts, by_value(p)) for p in periods]
        return [None, *self.starts], np.array(runs, np.intp)[indices]

    def name(self, start: tuple[Any, ...]) -> str:
        end = self.ends[self.starts.index(start)]
        return " to ".join(dict.fromkeys("/".join(map(text, p)) for p in (start, end)))


@dataclass(frozen=True)
class _Periods:
    """The number of labelled rows in each period."""

    rows: dict[tuple[Any, ...], int]

    def merge(self, other: "_Periods") -> "_Periods":
        periods = self.rows.keys() | other.rows.keys()
        _check_period_count(len(periods))
        return _Periods({p: self.rows.get(p, 0) + other.rows.get(p, 0) for p in periods})


@dataclass(frozen=True)
class _CountPeriods(Request[_Periods]):
    names: tuple[str, ...]

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> _Periods:
        periods, indices = _periods(rows, self.names)
        counts = zip(periods, np.bincount(indices).tolist(), strict=True)
        return _Periods({period: count for period, count in counts if None not in period})


def forward_in_time(columns: tuple[str, ...], folds: int) -> Plan[ByTime]:
    """One more run than folds, of about equal size, since the first is only trained on."""
    counts = (yield from ask(_CountPeriods(columns))).rows
    periods = sorted(counts, key=by_value)
    if len(periods) <= folds:
        raise BayesError(
            f"{folds} folds forward in time need {folds + 1} periods with labelled rows, and "
            f"--time-column has {len(periods)}. Lower --folds, or read more partitions."
        )
    splits = quantile_splits(np.array([[counts[period] for period in periods]], float), folds + 1)
    starts = tuple(periods[i] for i in (0, *splits))
    return ByTime(columns, starts, tuple(periods[i - 1] for i in (*splits, len(periods))))


def folds_of(key: Key, labelled: Sequence[Any], parts: Sequence[Any]) -> list[Fold]:
    """The folds, given the parts that have rows and those of them that have `labelled` ones."""
    check_fold_count(len(labelled))
    if len(labelled) < 2:
        raise BayesError(
            f"The labelled rows fall in {len(labelled)} fold, and cross-validation needs two. "
            "Give more rows, or a --fold-column or --group-column with more values."
        )
    if isinstance(key, ByTime):
        parts, labelled = sorted(parts, key=by_value), sorted(labelled, key=by_value)
        return [Fold(key.name(p), tuple(parts[: parts.index(p)]), p) for p in labelled[1:]]
    parts, labelled = sorted(parts), sorted(labelled)
    return [Fold(text(p), tuple(q for q in parts if q != p), p) for p in labelled]


def check_fold_count(count: int) -> None:
    if count > MAX_FOLDS:
        raise BayesError(
            f"That makes at least {count:,} folds, and the limit is {MAX_FOLDS}. Ask for fewer; "
            "to keep each value of a column within one fold, use --group-column."
        )


def _periods(rows: Rows, names: Sequence[str]) -> tuple[list[Any], np.ndarray]:
    """Each row's period is its values in these columns, with a timestamp cut to its day."""
    columns = [rows.batch.column(name) for name in names]
    columns = [
        pc.floor_temporal(c, unit="day").cast(pa.date32()) if pa.types.is_timestamp(c.type) else c
        for c in columns
    ]
    periods, indices = by_values(columns, len(rows))
    _check_period_count(len(periods))
    return periods, indices


def _check_period_count(count: int) -> None:
    if count > MAX_PERIODS:
        raise BayesError(
            f"--time-column has at least {count:,} values, and the limit is {MAX_PERIODS:,}. "
            "Name a date, a timestamp or a partition column."
        )

"""A statistic of all the rows, and of each group among them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from bayes_spark.engine.keyed import ByColumns, ByKey, members
from bayes_spark.engine.plan import S
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Bins
from bayes_spark.features.values import text
from bayes_spark.limits import MAX_EVALUATED_GROUPS
from bayes_spark.metrics.outcomes import Outcomes

#: The rows are grouped by the values of some columns, or by the ranges of one.
Grouping = ByColumns | Bins
_CONFUSION_CELLS = 2**24


@dataclass(frozen=True)
class Groups(Generic[S]):
    """The key of a part is its grouping, and then the values or the range's code."""

    whole: S
    parts: dict[tuple[Grouping, tuple[Any, ...]], S]

    @classmethod
    def of(
        cls, rows: Rows, groupings: Iterable[Grouping], measure: Callable[[np.ndarray | slice], S]
    ) -> "Groups[S]":
        """`measure` is given the positions of some of the rows."""
        whole, among = measure(slice(None)), dict[Any, np.ndarray]()
        for by in groupings:
            if isinstance(by, Bins):
                keys, parts = [(code,) for code in range(by.size + 1)], rows.batch.codes(by)
            else:
                keys, parts = by.assign(rows)
            among |= {(by, key): own for key, own in members(keys, parts).items()}
        _check_count(len(among), whole)
        return cls(whole, {key: _one_of(len(among), measure(own)) for key, own in among.items()})

    def merge(self, other: "Groups[S]") -> "Groups[S]":
        parts = ByKey(self.parts).merge(ByKey(other.parts)).parts
        _check_count(len(parts), self.whole)
        parts = {key: _one_of(len(parts), part) for key, part in parts.items()}
        return Groups(self.whole.merge(other.whole), parts)

    def by_values(self, by: Grouping) -> dict[tuple[Any, ...], S]:
        """The groups of one grouping in order, with each range in words."""
        keys = [key for own, key in self.parts if own == by]
        keys.sort(key=lambda key: [(value is None, value) for value in key])
        states = [None, *by.ranges()] if isinstance(by, Bins) else None
        return {(states[key[0]],) if states else key: self.parts[by, key] for key in keys}


def groupings_by(columns: tuple[str, ...]) -> tuple[Grouping, ...]:
    return (ByColumns(columns),) if columns else ()


def columns_of(groupings: Sequence[Grouping]) -> list[str]:
    return [n for by in groupings for n in ([by.column] if isinstance(by, Bins) else by.columns)]


def group_name(by: Grouping, values: Iterable[Any]) -> str:
    """Such as `region=north`."""
    written = ('"null"' if value == "null" else text(value) for value in values)
    return ",".join(map("{}={}".format, columns_of([by]), written))


def _one_of(groups: int, part: Any) -> Any:
    return part.one_of(groups) if isinstance(part, Outcomes) else part


def _check_count(groups: int, whole: Any) -> None:
    cells = whole.confusion.size if isinstance(whole, Outcomes) else 1
    if groups > (limit := min(MAX_EVALUATED_GROUPS, _CONFUSION_CELLS // cells)):
        raise BayesError(
            f"--by makes at least {groups:,} groups, and the limit here is {limit:,}. "
            "Name a column with fewer values, or group them in a sql: input."
        )

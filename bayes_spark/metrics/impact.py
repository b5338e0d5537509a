"""Adverse impact: how evenly the favourable outcome falls on groups. It needs no labels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from datetime import date
from math import exp, hypot, log
from typing import Any

import numpy as np

from bayes_spark.engine.keyed import ByColumns, ByKey, members
from bayes_spark.engine.plan import Plan, Request, ask, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Bins
from bayes_spark.features.schema import NUMBERS, Schema
from bayes_spark.features.values import text
from bayes_spark.metrics.assess import check_group_count, slices
from bayes_spark.metrics.intervals import Interval, share_interval
from bayes_spark.metrics.outcomes import KEY_BUDGET, MOST_KEYS
from bayes_spark.metrics.ranking import Ranking
from bayes_spark.metrics.selection import Cut
from bayes_spark.model.model import Model

#: A group with less of the rows is too small to measure the others against.
_LEAST_REFERENCE = 0.02
#: Numbers are grouped by their first digit, which gives ages by decade, and dates by decade.
_DIGITS = (0.0, *(digit * 10.0**power for power in range(9) for digit in range(1, 10)))
_DECADES = tuple(float((date(y, 1, 1) - date(1970, 1, 1)).days) for y in range(1900, 2100, 10))


@dataclass(frozen=True)
class Impact:
    """A group's rate of the favourable outcome, and its `ratio` to that of the group which it is
    set `against`: the most favoured of those with 2% of the rows. The `interval` is at 95%."""

    group: str
    rows: int
    favourable_rate: float
    against: str
    ratio: float | None
    interval: Interval | None


@dataclass(frozen=True)
class Fairness:
    """Over all rows, with a label or without. `favourable` is "flagged" or "not flagged"."""

    rows: int
    threshold: float
    favourable: str
    impact: tuple[Impact, ...]
    notices: tuple[str, ...] = ()
    model_version: str = ""
    input: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def groupings(model: Model, by: tuple[str, ...], schema: Schema) -> tuple[ByColumns | Bins, ...]:
    """The groups of `by`, and apart from them those of each protected column of the input."""
    found: list[ByColumns | Bins] = [ByColumns(by)] if by else []
    for name in model.options.protected:
        if (own := schema.find(name)) is None or by == (own.name,):
            continue
        cuts = _DIGITS if own.kind in NUMBERS else _DECADES if own.kind == "date" else ()
        if cuts and name not in model.options.categorical:
            found.append(Bins(own.name, model.options.cuts.get(name, cuts), own.kind))
        else:
            found.append(ByColumns((own.name,)))
    return tuple(found)


def group_name(columns: Iterable[str], key: Iterable[Any]) -> str:
    """Such as `region=north`."""
    written = ('"null"' if value == "null" else text(value) for value in key)
    return ",".join(f"{column}={value}" for column, value in zip(columns, written, strict=True))


@dataclass(frozen=True)
class _Group:
    """`sums` are of the rows, their weights, and the squares of those."""

    scores: Ranking
    sums: np.ndarray

    def merge(self, other: "_Group") -> "_Group":
        return _Group(self.scores.merge(other.scores), self.sums + other.sums)


class _Groups(ByKey[_Group]):
    """By the place of the grouping, and then the group's values."""

    def merge(self, other: ByKey[_Group]) -> "_Groups":
        parts = super().merge(other).parts
        check_group_count(len(parts), 1)
        limit = KEY_BUDGET // max(len(parts), 1)
        return _Groups({key: _Group(g.scores.within(limit), g.sums) for key, g in parts.items()})


@dataclass(frozen=True)
class RankGroups(Request[_Groups]):
    """Under a `threshold`, a row's score is only whether it is flagged."""

    model: Model
    positive: int
    groupings: tuple[ByColumns | Bins, ...]
    threshold: float | None

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (*self.model.features, *(c for by in self.groupings for c in columns_of(by)))

    def measure(self, rows: Rows) -> _Groups:
        return merged(map(self._measure, slices(rows, len(self.model.classes))))

    def _measure(self, rows: Rows) -> _Groups:
        scores = self.model.posterior(self.model.log_joint(rows.batch))[self.positive]
        scores = scores if self.threshold is None else (scores >= self.threshold) * 1.0
        found = {}
        for place, by in enumerate(self.groupings):
            if isinstance(by, Bins):
                keys, parts = [(code,) for code in range(by.size + 1)], rows.batch.codes(by)
            else:
                keys, parts = by.assign(rows)
            check_group_count(len(keys), 1)
            for key, among in members(keys, parts).items():
                weights = rows.weights_or_ones[among]
                ranking = Ranking.of(scores[among], np.zeros(len(among), bool), weights, MOST_KEYS)
                sums = np.array([len(among), weights.sum(), weights @ weights])
                found[(place, *key)] = _Group(ranking, sums)
        return _Groups(found)


def columns_of(by: ByColumns | Bins) -> tuple[str, ...]:
    return (by.column,) if isinstance(by, Bins) else by.columns


def measure_impact(
    request: RankGroups, top: float | None, flag_is_good: bool
) -> Plan[Fairness | None]:
    """None if there are no rows."""
    if not (parts := (yield from ask(request)).parts):
        return None
    whole = merged(group for key, group in parts.items() if key[0] == 0)
    cut = Cut.at_budget(whole.scores, top, int(whole.sums[0])) if top else Cut(1.0)
    impact: list[Impact] = []
    for place, by in enumerate(request.groupings):
        states = [None, *by.ranges()] if isinstance(by, Bins) else None
        groups = {}
        keys = (key for key in parts if key[0] == place)
        for key in sorted(keys, key=lambda key: [(value is None, value) for value in key]):
            values, group = (states[key[1]],) if states else key[1:], parts[key]
            flagged = min(float(cut.taken(group.scores).sum() / group.sums[1]), 1.0)
            may_lead = None not in values and group.sums[1] >= _LEAST_REFERENCE * whole.sums[1]
            rate = flagged if flag_is_good else 1 - flagged
            groups[group_name(columns_of(by), values)] = bool(may_lead), rate, group.sums
        impact += _ratios(groups)
    threshold = cut.threshold if request.threshold is None else request.threshold
    favourable = "flagged" if flag_is_good else "not flagged"
    return Fairness(
        int(whole.sums[0]), threshold, favourable, tuple(impact), (), request.model.version
    )


def _ratios(groups: Mapping[str, tuple[bool, float, np.ndarray]]) -> Iterator[Impact]:
    """The interval joins the two rates' Wilson intervals on the log scale."""
    against = max(groups, key=lambda name: groups[name][:2])
    ends = {name: share_interval(rate, s[1] ** 2 / s[2]) for name, (_, rate, s) in groups.items()}
    best, (least, most) = groups[against][1], ends[against]
    for name, (_, rate, sums) in groups.items():
        (low, high), ratio, interval = ends[name], rate / best if best else None, None
        if ratio is not None and name != against:
            interval = 0.0, float(high / least)
            if ratio:
                down = hypot(log(rate / low), log(most / best))
                up = hypot(log(high / rate), log(best / least))
                interval = ratio * exp(-down), ratio * exp(up)
        yield Impact(name, int(sums[0]), rate, against, ratio, interval)

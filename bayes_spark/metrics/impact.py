"""Adverse impact: how evenly the favourable outcome falls on groups. It needs no labels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from datetime import date
from math import exp, hypot, log
from typing import Any

import numpy as np

from bayes_spark.engine.keyed import ByColumns
from bayes_spark.engine.plan import Plan, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Bins
from bayes_spark.features.schema import NUMBERS, Schema, exact_kind
from bayes_spark.metrics.assess import Judge
from bayes_spark.metrics.groups import Grouping, Groups, columns_of, group_name, groupings_by
from bayes_spark.metrics.intervals import Interval, share_interval
from bayes_spark.metrics.outcomes import Outcomes
from bayes_spark.metrics.selection import cut_of
from bayes_spark.model.model import Model

#: A group with less of the rows is too small to measure the others against.
_LEAST_REFERENCE = 0.02
#: Numbers are grouped by their first digit, which gives ages by decade and shares by tenth.
_TENTHS = tuple(digit / 10 for digit in range(10))
_DIGITS = (*_TENTHS, *(digit * 10.0**power for power in range(9) for digit in range(1, 10)))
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


def groupings(model: Model, by: tuple[str, ...], schema: Schema) -> tuple[Grouping, ...]:
    """The groups of `by`, and apart from them those of each protected column of the input."""
    found = list(groupings_by(by))
    for name in model.options.protected:
        if (own := schema.find(name)) is None or by == (own.name,):
            continue
        cuts = _DIGITS if own.kind in NUMBERS else _DECADES if own.kind == "date" else ()
        if cuts and name not in model.options.categorical:
            found.append(
                Bins(own.name, tuple(model.options.cuts.get(name, cuts)), exact_kind(own.type))
            )
        else:
            found.append(ByColumns((own.name,)))
    return tuple(found)


@dataclass(frozen=True)
class RankGroups(Judge[Groups[Outcomes]]):
    """No label is read, so the outcomes have the `positive` class alone, and every row is of it."""

    positive: int
    by: tuple[Grouping, ...]
    threshold: float | None

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return (*self.model.features, *columns_of(self.by))

    def of_slice(self, rows: Rows) -> Groups[Outcomes]:
        scores = self.model.posterior(self.model.log_joint(rows.batch))[[self.positive]]

        def outcomes(among: Any) -> Outcomes:
            own = rows.take(among)
            actual = np.zeros(len(own), np.intp)
            return Outcomes.of(scores[:, among], actual, own.weights, 0, self.threshold)

        return Groups.of(rows, self.by, outcomes)


def measure_impact(
    request: RankGroups, top: float | None, flag_is_good: bool
) -> Plan[Fairness | None]:
    """None if there are no rows."""
    whole = (found := (yield from ask(request))).whole
    if not (whole.rows and (cut := cut_of(whole, 0, request.threshold, top))):
        return None
    impact: list[Impact] = []
    for by in request.by:
        groups = {}
        for values, group in found.by_values(by).items():
            flagged = cut.flagged(group, 0).selection_rate
            is_large = group.confusion.sum() >= _LEAST_REFERENCE * whole.confusion.sum()
            may_lead, rate = (
                None not in values and is_large,
                flagged if flag_is_good else 1 - flagged,
            )
            groups[group_name(by, values)] = may_lead, rate, group.rows, group.means.effective_rows
        impact += _ratios(groups)
    favourable = "flagged" if flag_is_good else "not flagged"
    return Fairness(whole.rows, cut.threshold, favourable, tuple(impact), (), request.model.version)


def _ratios(groups: Mapping[str, tuple[Any, float, int, float]]) -> Iterator[Impact]:
    """From whether each group may lead, its rate, its rows and its effective rows.

    The interval joins the two rates' Wilson intervals on the log scale.
    """
    against = max(groups, key=lambda name: groups[name][:2])
    ends = {name: share_interval(rate, size) for name, (_, rate, _, size) in groups.items()}
    best, (least, most) = groups[against][1], ends[against]
    for name, (_, rate, rows, _) in groups.items():
        (low, high), ratio, interval = ends[name], rate / best if best else None, None
        if ratio is not None and name != against:
            interval = 0.0, float(high / least)
            if ratio:
                down = hypot(log(rate / low), log(most / best))
                up = hypot(log(high / rate), log(best / least))
                interval = ratio * exp(-down), ratio * exp(up)
        yield Impact(name, rows, rate, against, ratio, interval)

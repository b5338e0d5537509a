"""The plan of an evaluation, and its results."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bayes_spark.engine.plan import Plan, S
from bayes_spark.errors import BayesError
from bayes_spark.metrics import figures
from bayes_spark.metrics.assess import Assess, LogSum, SumLogDensity
from bayes_spark.metrics.baseline import Baseline
from bayes_spark.metrics.costs import (
    ActionCost,
    CostCurve,
    action_costs,
    cost_curve,
    unknown_amounts,
)
from bayes_spark.metrics.drift import Drift
from bayes_spark.metrics.figures import CalibrationBin, ClassMetrics, Curves, LiftBand, Metrics
from bayes_spark.metrics.groups import Grouping, Groups, group_name
from bayes_spark.metrics.impact import Fairness
from bayes_spark.metrics.intervals import Interval
from bayes_spark.metrics.labels import label_notices
from bayes_spark.metrics.outcomes import Outcomes
from bayes_spark.metrics.selection import Cut, Flagged, cut_of
from bayes_spark.model.model import Model
from bayes_spark.scoring.density import check_density

T = TypeVar("T")
NO_ROWS = "There are no rows to evaluate. Check the input, --where and --partition."


@dataclass(frozen=True)
class Evaluation(Metrics):
    """A classifier's metrics on some rows, beside a `baseline` that gives each row the prior.

    `confusion` is by actual, then predicted class. `calibration` and `lift` are about the
    `positive` class; without one, the first is about the predicted class and the second is empty.
    The fields from `cost_curve` to `input` are for the whole table, and not for its `groups`.
    `intervals` are at 95%, by the name of the metric. `flagged` needs a threshold or a budget.
    """

    rows: int
    weight: float
    positive: str | None
    baseline: Metrics
    classes: tuple[ClassMetrics, ...] = field(repr=False)
    confusion: tuple[tuple[float, ...], ...] = field(repr=False)
    calibration: tuple[CalibrationBin, ...] = field(repr=False)
    lift: tuple[LiftBand, ...] = field(repr=False)
    actions: tuple[ActionCost, ...] = field(repr=False)
    cost_curve: CostCurve | None = field(default=None, repr=False)
    curves: Mapping[str, Curves] = field(default_factory=dict, repr=False)
    groups: Mapping[str, "Evaluation"] = field(default_factory=dict, repr=False)
    drift: tuple[Drift, ...] = field(default=(), repr=False)
    notices: tuple[str, ...] = ()
    model_version: str = ""
    input: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    ks: float | None = None
    gini: float | None = None
    intervals: Mapping[str, Interval] = field(default_factory=dict, repr=False)
    flagged: Flagged | None = field(default=None, repr=False)
    fairness: Fairness | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def with_fairness(self, fairness: Fairness) -> "Evaluation":
        ratios, groups = {own.group: own.ratio for own in fairness.impact}, dict(self.groups)
        for name, group in self.groups.items():
            assert group.flagged
            flagged = replace(group.flagged, adverse_impact_ratio=ratios[name])
            groups[name] = replace(group, flagged=flagged)
        return replace(self, fairness=fairness, groups=groups)


@dataclass(frozen=True)
class Likelihood:
    """The mean and the sum of log P(row), in nats, over the rows that the model finds possible."""

    log_likelihood: float | None
    total_log_likelihood: float
    rows: int
    impossible_rows: int
    groups: Mapping[str, "Likelihood"] = field(default_factory=dict, repr=False)
    drift: tuple[Drift, ...] = field(default=(), repr=False)
    notices: tuple[str, ...] = ()
    model_version: str = ""
    input: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate_classifier(
    request: Assess, baseline: Baseline, label: str, top: float | None = None
) -> Plan[Evaluation]:
    model = request.model
    assessment, columns = yield [request, baseline.request(model)]
    if not assessment.labels:
        raise BayesError(NO_ROWS)
    notices = label_notices(label, assessment.labels, model.classes)
    if assessment.impossible:
        notices.append(f"{assessment.impossible:,} rows fit no class, and got the prior.")
    by_threshold = None
    if request.costs and (cost_sums := assessment.whole.cost_sums):
        if request.positive is not None:
            by_threshold = cost_curve(cost_sums, request.costs.actions)
        if cost_sums.unknown:
            notices.append(unknown_amounts(cost_sums.unknown))
    curves = zip(model.class_names, map(figures.curves_of, assessment.whole.rankings), strict=True)
    whole, positive = assessment.whole, request.positive
    cut = None if positive is None else cut_of(whole, positive, request.threshold, top)
    return replace(
        _evaluation(request, cut, whole),
        cost_curve=by_threshold,
        curves={name: curve for name, curve in curves if curve},
        groups=_named(assessment.outcomes, request.by, partial(_evaluation, request, cut)),
        drift=tuple(baseline.column_drift(columns)),
        notices=tuple(notices),
    )


def _evaluation(request: Assess, cut: Cut | None, outcomes: Outcomes) -> Evaluation:
    model, positive = request.model, request.positive
    costs, cost_sums = request.costs, outcomes.cost_sums
    metrics = figures.metrics_of(outcomes, positive)
    return Evaluation(
        **asdict(metrics),
        rows=outcomes.rows,
        weight=float(outcomes.confusion.sum()),
        positive=None if positive is None else model.class_names[positive],
        baseline=figures.baseline_of(outcomes, positive, np.exp(model.log_prior)),
        classes=figures.class_metrics(outcomes, model.class_names),
        confusion=tuple(map(tuple, outcomes.confusion.tolist())),
        calibration=figures.calibration_table(outcomes),
        lift=() if positive is None else figures.lift_table(outcomes.rankings[positive]),
        actions=action_costs(cost_sums, costs.actions) if costs and cost_sums else (),
        model_version=model.version,
        ks=figures.ks_of(outcomes, positive),
        gini=None if metrics.auc is None else 2 * metrics.auc - 1,
        flagged=cut.flagged(outcomes, positive or 0) if cut else None,
        intervals=figures.intervals_of(outcomes, positive),
    )


def evaluate_density(
    model: Model, baseline: Baseline, by: tuple[Grouping, ...]
) -> Plan[Likelihood]:
    def likelihood(part: LogSum) -> Likelihood:
        mean = part.total / part.weight if part.weight else None
        return Likelihood(mean, part.total, part.rows, part.impossible, model_version=model.version)

    check_density(model)
    sums, columns = yield [SumLogDensity(model, by), baseline.request(model)]
    if not sums.whole.rows:
        raise BayesError(NO_ROWS)
    drift, notices = tuple(baseline.column_drift(columns)), []
    if sums.whole.impossible:
        notices.append(f"{sums.whole.impossible:,} rows have probability 0, and were left out.")
    groups = _named(sums, by, likelihood)
    return replace(likelihood(sums.whole), groups=groups, drift=drift, notices=tuple(notices))


def _named(found: Groups[S], by: tuple[Grouping, ...], describe: Callable[[S], T]) -> dict[str, T]:
    return {group_name(b, key): describe(p) for b in by for key, p in found.by_values(b).items()}

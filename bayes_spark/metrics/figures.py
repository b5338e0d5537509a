"""From summed outcomes to the figures that people read. A figure with no meaning is None."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_spark.metrics.intervals import Interval, auc_interval, share_interval
from bayes_spark.metrics.outcomes import FLOOR, ROW_METRICS, Outcomes, brier
from bayes_spark.metrics.ranking import Ranking

#: The shares of the rows, best first, at which the lift table is cut.
LIFT_CUTS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_CURVE_STEPS = 150
#: The thresholds and shares that people type: those of two digits, down to 0.01%.
_TYPED = np.concatenate([np.arange(10, 100) / 10**power for power in (2, 3, 4, 5)])


@dataclass(frozen=True)
class Metrics:
    """Weighted means over the rows.

    The two areas are the positive class's or, without one, the mean of each class against the
    rest. `cost` is that of the decisions, where costs are given.
    """

    accuracy: float
    log_loss: float
    brier: float
    auc: float | None
    average_precision: float | None
    cost: float | None


@dataclass(frozen=True)
class ClassMetrics:
    """`support` is the weight of the class's rows, and `share` its part of the whole."""

    name: str
    support: float
    share: float
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    average_precision: float | None


@dataclass(frozen=True)
class CalibrationBin:
    """The rows with a probability above `low` and up to `high`."""

    low: float
    high: float
    weight: float
    predicted: float
    observed: float


@dataclass(frozen=True)
class LiftBand:
    """The `top` share of the rows, down to `threshold`.

    `predicted` and `observed` are the rates of the band since the previous cut. `precision`,
    `recall` and `lift` are those of all the rows down to this one.
    """

    top: float
    threshold: float
    predicted: float
    observed: float
    precision: float
    recall: float
    lift: float


@dataclass(frozen=True)
class Curves:
    """The ROC and precision-recall curves of one class, at descending thresholds."""

    thresholds: tuple[float, ...]
    false_positive_rate: tuple[float, ...]
    recall: tuple[float, ...]
    precision: tuple[float, ...]


def metrics_of(outcomes: Outcomes, positive: int | None) -> Metrics:
    weight, cost_sums = float(outcomes.confusion.sum()), outcomes.cost_sums
    ranked = outcomes.rankings if positive is None else [outcomes.rankings[positive]]
    log_loss, squared_error, _ = map(outcomes.means.mean, np.eye(len(ROW_METRICS)))
    return Metrics(
        float(outcomes.confusion.trace()) / weight,
        log_loss,
        squared_error,
        _mean(ranking.auc for ranking in ranked),
        _mean(ranking.average_precision for ranking in ranked),
        cost_sums.per_row(cost_sums.taken[1].sum()) if cost_sums else None,
    )


def ks_of(outcomes: Outcomes, positive: int | None) -> float | None:
    """Of the same classes as the areas."""
    ranked = outcomes.rankings if positive is None else [outcomes.rankings[positive]]
    return _mean(ranking.ks for ranking in ranked)


def intervals_of(outcomes: Outcomes, positive: int | None) -> dict[str, Interval]:
    """Those that these rows are enough for. The AUC has one where a class is positive."""
    means, found = outcomes.means, {}
    log_loss, squared_error, accuracy = np.eye(len(ROW_METRICS))
    observations = means.effective_rows / means.design_effect(accuracy)
    found["accuracy"] = share_interval(min(means.mean(accuracy), 1), observations)
    for name, mixture in (("log_loss", log_loss), ("brier", squared_error)):
        if interval := means.interval(mixture):
            found[name] = max(interval[0], 0.0), interval[1]
    if positive is not None and (ranking := outcomes.rankings[positive]).auc is not None:
        is_member = np.arange(len(outcomes.rankings)) == positive
        rows = ranking.counts.sum(axis=1) ** 2 / np.bincount(is_member, outcomes.squared_weights)
        if interval := auc_interval(ranking, rows / means.design_effect(log_loss)):
            found |= {"auc": interval, "gini": (2 * interval[0] - 1, 2 * interval[1] - 1)}
    return found


def baseline_of(outcomes: Outcomes, positive: int | None, prior: np.ndarray) -> Metrics:
    """The metrics of giving every row the prior."""
    shares = outcomes.confusion.sum(axis=1) / outcomes.confusion.sum()
    ranked = shares if positive is None else shares[[positive]]
    return Metrics(
        float(shares[prior.argmax()]),
        float(-shares @ np.log(np.maximum(prior, FLOOR))),
        brier(float(prior @ prior - 2 * shares @ prior + 1), len(prior)),
        _mean(0.5 for share in ranked if 0 < share < 1),
        _mean(share for share in ranked if share),
        outcomes.cost_sums.per_row(outcomes.cost_sums.baseline) if outcomes.cost_sums else None,
    )


def class_metrics(outcomes: Outcomes, names: Sequence[str]) -> tuple[ClassMetrics, ...]:
    confusion = outcomes.confusion
    right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    return tuple(
        ClassMetrics(
            name,
            float(actual[c]),
            float(actual[c] / actual.sum()),
            ratio(right[c], predicted[c]),
            ratio(right[c], actual[c]),
            ratio(2 * right[c], actual[c] + predicted[c]),
            outcomes.rankings[c].auc,
            outcomes.rankings[c].average_precision,
        )
        for c, name in enumerate(names)
    )


def calibration_table(outcomes: Outcomes) -> tuple[CalibrationBin, ...]:
    bins = outcomes.calibration.shape[1]
    return tuple(
        CalibrationBin(i / bins, (i + 1) / bins, weight, predicted / weight, observed / weight)
        for i, (weight, predicted, observed) in enumerate(outcomes.calibration.T.tolist())
        if weight
    )


def lift_table(ranking: Ranking) -> tuple[LiftBand, ...]:
    """Rows that tie at a cut are shared between its two sides in proportion."""
    thresholds, others, members = ranking.descending()
    if not members.any():
        return ()
    weights, tops = others + members, np.array(LIFT_CUTS)
    reached = np.cumsum(weights)
    cuts = tops * reached[-1]
    found, expected = (
        np.interp(cuts, np.append(0, reached), np.append(0, np.cumsum(amount)))
        for amount in (members, thresholds * weights)
    )
    widths, recall = np.diff(cuts, prepend=0), found / found[-1]
    columns = (
        tops,
        thresholds[np.searchsorted(reached, cuts * (1 - 1e-12))],
        np.diff(expected, prepend=0) / widths,
        np.diff(found, prepend=0) / widths,
        found / cuts,
        recall,
        recall / tops,
    )
    return tuple(LiftBand(*band) for band in np.column_stack(columns).tolist())


def curves_of(ranking: Ranking) -> Curves | None:
    """A few hundred points, evenly spread along both axes of the ROC curve and in threshold."""
    thresholds, others, members = ranking.descending()
    if not (others.any() and members.any()):
        return None
    wrong, right = np.cumsum(others), np.cumsum(members)
    rates = wrong / wrong[-1], right / right[-1]
    steps = np.linspace(0, 1, _CURVE_STEPS + 1)
    reaching = np.concatenate([np.searchsorted(rate, steps) for rate in rates])
    flagged = (wrong + right) / (wrong[-1] + right[-1])
    reaching = np.append(reaching, np.searchsorted(flagged, _TYPED[_TYPED < 0.1]))
    # The point before each step too, or a line would cut the corner of a large tie.
    typed = np.searchsorted(-thresholds, -_TYPED, "right") - 1
    kept = np.unique(np.maximum(np.concatenate([reaching, reaching - 1, typed]), 0))
    columns = (thresholds, *rates, right / (right + wrong))
    return Curves(*(tuple(column[kept].tolist()) for column in columns))


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def ratio(above: float, below: float) -> float | None:
    return float(above / below) if below else None

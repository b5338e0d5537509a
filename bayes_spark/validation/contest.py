"""Several models or columns of scores on the same rows, and whether one is better beyond noise.

Each row's losses are paired, so what makes a row hard for every model cancels.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from bayes_spark.engine.plan import Additive, Plan, Request, ask, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.values import text
from bayes_spark.metrics.assess import slices
from bayes_spark.metrics.evaluation import NO_ROWS
from bayes_spark.metrics.figures import Metrics, metrics_of
from bayes_spark.metrics.intervals import Means, clusters_of
from bayes_spark.metrics.labels import NO_CLASS, label_counts, label_notices, match_labels
from bayes_spark.metrics.outcomes import ROW_METRICS, Outcomes, row_metrics
from bayes_spark.metrics.selection import Cut
from bayes_spark.validation.entrants import Entrant, ScoreColumn

#: The chance of naming a winner among models that are equally good.
_FALSE_WINS = 0.05
#: A lead within rounding is none.
_LEAST_LEAD = 1e-9


@dataclass(frozen=True)
class Standing(Metrics):
    version: str
    classifier: str


@dataclass(frozen=True)
class Difference:
    """A `metric` of `version` less that of `against`, which is the one with the least log loss."""

    version: str
    against: str
    metric: str
    difference: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Swap:
    """The rows that `version` flags and the incumbent, `against`, does not, and the reverse.

    Each rate is the share of those rows that are of the positive class.
    """

    version: str
    against: str
    newly_flagged: float
    newly_flagged_rate: float | None
    newly_cleared: float
    newly_cleared_rate: float | None


@dataclass(frozen=True)
class Contest:
    """`standings` are ranked by log loss. The `winner` is a version or a column, or None.

    `confidence` is that of each interval. `promoted` says that the winner was made current.
    The areas are those of the `positive` class.
    """

    winner: str | None
    rows: int
    standings: tuple[Standing, ...]
    differences: tuple[Difference, ...] = field(repr=False)
    confidence: float
    notices: tuple[str, ...] = ()
    positive: str | None = None
    promoted: bool = False
    swaps: tuple[Swap, ...] = ()
    input: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class PairedSums(Additive):
    """`means` are of every model's row metrics, side by side. `unscored` rows lack a score.

    `swapped` is (entrants, newly flagged and newly cleared, weight of all and of the positive).
    """

    outcomes: tuple[Outcomes, ...]
    means: Means
    labels: Counter[Any]
    unscored: int
    swapped: np.ndarray


@dataclass(frozen=True)
class SumPairs(Request[PairedSums]):
    """Over the rows whose label every model knows. The first entrant is the incumbent."""

    entrants: tuple[Entrant, ...]
    cuts: tuple[Cut, ...] = ()
    entity: str | None = None

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        own = (name for entrant in self.entrants for name in entrant.columns)
        return [*own, *filter(None, [self.entity])]

    def measure(self, rows: Rows) -> PairedSums:
        classes = max(len(entrant.classes) for entrant in self.entrants)
        return merged(map(self._measure, slices(rows, classes)))

    def _measure(self, rows: Rows) -> PairedSums:
        matches = [match_labels(rows.classes, e.classes) for e in self.entrants]
        actuals = np.array([np.append(match, NO_CLASS)[rows.labels] for match in matches])
        is_known, is_scored = (actuals != NO_CLASS).all(axis=0), np.ones(len(rows), bool)
        for column in (e.name for e in self.entrants if isinstance(e, ScoreColumn)):
            is_scored &= ~np.isnan(rows.batch.numbers(column))
        known = np.flatnonzero(is_known & is_scored)
        judged, outcomes, quantities, scores = rows.take(known), [], [], []
        for entrant, actual in zip(self.entrants, actuals[:, known], strict=True):
            posterior = entrant.posterior(judged.batch)
            outcomes.append(Outcomes.of(posterior, actual, judged.weights, entrant.positive))
            quantities.append(row_metrics(posterior, actual))
            scores.append(posterior[entrant.positive or 0])
        is_positive = actuals[0, known] == self.entrants[0].positive
        weights = judged.weights_or_ones * np.array([np.ones(len(known)), is_positive])
        flags = [cut.shares(own) for cut, own in zip(self.cuts, scores, strict=False)]
        swapped = [np.maximum([own - flags[0], flags[0] - own], 0) @ weights.T for own in flags]
        clusters = clusters_of(judged.batch, self.entity)
        means = Means.of(np.vstack(quantities), judged.weights_or_ones, clusters)
        return PairedSums(
            tuple(outcomes),
            means,
            label_counts(rows),
            int((is_known & ~is_scored).sum()),
            np.array(swapped),
        )


def hold_contest(
    entrants: Sequence[Entrant],
    label: str,
    threshold: float | None = None,
    top: float | None = None,
    entity: str | None = None,
) -> Plan[Contest]:
    """Under `top`, a second pass counts the swaps, once each entrant's own cut is known."""
    cuts = () if threshold is None else (Cut(threshold),) * len(entrants)
    request = SumPairs(tuple(entrants), cuts, entity)
    sums = yield from ask(request)
    if not sums.labels:
        raise BayesError(NO_ROWS)
    notices = [n for e in entrants for n in label_notices(label, sums.labels, e.classes)]
    if sums.unscored:
        notices.append(
            f"{sums.unscored:,} rows lack a score in --score-columns, and were left out."
        )
    if not sums.outcomes[0].rows:
        raise BayesError(
            f'No row has a class in "{label}" that all the models know'
            + ", and a score in --score-columns" * bool(sums.unscored)
            + "."
        )
    first, swapped = entrants[0], sums.swapped
    if top:
        pairs = zip(entrants, sums.outcomes, strict=True)
        cuts = tuple(Cut.at_budget(o.rankings[e.positive or 0], top, o.rows) for e, o in pairs)
        swapped = (yield from ask(replace(request, cuts=cuts))).swapped
    swaps = [
        Swap(entrant.name, first.name, *_with_rate(*flagged), *_with_rate(*cleared))
        for entrant, (flagged, cleared) in zip(entrants[1:], swapped[1:].tolist(), strict=False)
    ]
    standings = [
        Standing(
            **asdict(metrics_of(outcomes, e.positive)),
            version=e.name,
            classifier=e.kind,
        )
        for e, outcomes in zip(entrants, sums.outcomes, strict=True)
    ]
    best, *others = sorted(range(len(entrants)), key=lambda i: standings[i].log_loss)
    # Any of the models might lead by chance, and each has its share of that risk on one side.
    confidence = 1 - 2 * _FALSE_WINS / max(len(entrants), 2)
    units = np.eye(len(entrants) * len(ROW_METRICS)).reshape(len(entrants), len(ROW_METRICS), -1)
    differences = [
        Difference(
            standings[i].version,
            standings[best].version,
            metric,
            sums.means.mean(mixture),
            *(sums.means.interval(mixture, confidence) or (None, None)),
        )
        for i in others
        for metric, mixture in zip(ROW_METRICS, units[i] - units[best], strict=True)
    ]
    leads = [d.low or 0 for d in differences if d.metric == "log_loss"]
    return Contest(
        standings[best].version if min(leads, default=0) > _LEAST_LEAD else None,
        sums.outcomes[0].rows,
        tuple(standings[i] for i in (best, *others)),
        tuple(differences),
        confidence,
        tuple(dict.fromkeys(notices)),
        None if first.positive is None else text(first.classes[first.positive]),
        swaps=tuple(swaps),
    )


def _with_rate(weight: float, positive: float) -> tuple[float, float | None]:
    return weight, positive / weight if weight else None

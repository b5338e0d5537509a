"""Several trained models on the same rows, and whether one is better beyond noise.

Each row's losses are paired, so what makes a row hard for every model cancels.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Plan, Request, ask, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.metrics.assess import slices
from bayes_spark.metrics.evaluation import NO_ROWS
from bayes_spark.metrics.figures import Metrics, metrics_of
from bayes_spark.metrics.intervals import Means
from bayes_spark.metrics.labels import NO_CLASS, label_counts, label_notices, match_labels
from bayes_spark.metrics.outcomes import ROW_METRICS, Outcomes, row_metrics
from bayes_spark.model.model import Model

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
class Contest:
    """`standings` are ranked by log loss. The `winner` is a version, or None within noise.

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
    input: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, eq=False)
class Entrant:
    """A model, how it reads the input, and the index of its positive class."""

    model: Model
    binding: Binding
    positive: int | None

    def posterior(self, batch: Batch) -> np.ndarray:
        """Under its own kinds and spellings, whatever those of the batch."""
        fields = {name: replace(f, path=(name,)) for name, f in self.binding.fields.items()}
        columns = {name: batch.raw(f.name) for name, f in fields.items()}
        columns = columns or {"": pa.nulls(len(batch))}
        own = Batch(pa.RecordBatch.from_pydict(columns), replace(self.binding, fields=fields))
        return self.model.posterior(self.model.log_joint(own))


@dataclass(frozen=True)
class PairedSums:
    """`means` are of every model's row metrics, side by side."""

    outcomes: tuple[Outcomes, ...]
    means: Means
    labels: Counter[Any]

    def merge(self, other: "PairedSums") -> "PairedSums":
        outcomes = tuple(a.merge(b) for a, b in zip(self.outcomes, other.outcomes, strict=True))
        return PairedSums(outcomes, self.means.merge(other.means), self.labels + other.labels)


@dataclass(frozen=True)
class SumPairs(Request[PairedSums]):
    """Over the rows whose label every model knows."""

    entrants: tuple[Entrant, ...]

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        return [f.name for entrant in self.entrants for f in entrant.binding.fields.values()]

    def measure(self, rows: Rows) -> PairedSums:
        classes = max(len(entrant.model.classes) for entrant in self.entrants)
        return merged(map(self._measure, slices(rows, classes)))

    def _measure(self, rows: Rows) -> PairedSums:
        matches = [match_labels(rows.classes, e.model.classes) for e in self.entrants]
        actuals = np.array([np.append(match, NO_CLASS)[rows.labels] for match in matches])
        known = np.flatnonzero((actuals != NO_CLASS).all(axis=0))
        judged, outcomes, quantities = rows.take(known), [], []
        for entrant, actual in zip(self.entrants, actuals[:, known], strict=True):
            posterior = entrant.posterior(judged.batch)
            outcomes.append(Outcomes.of(posterior, actual, judged.weights, entrant.positive))
            quantities.append(row_metrics(posterior, actual))
        means = Means.of(np.vstack(quantities), judged.weights_or_ones)
        return PairedSums(tuple(outcomes), means, label_counts(rows))


def hold_contest(entrants: Sequence[Entrant], label: str) -> Plan[Contest]:
    sums = yield from ask(SumPairs(tuple(entrants)))
    if not sums.labels:
        raise BayesError(NO_ROWS)
    notices = [n for e in entrants for n in label_notices(label, sums.labels, e.model.classes)]
    if not sums.outcomes[0].rows:
        raise BayesError(f'No row has a class in "{label}" that all the models know.')
    standings = [
        Standing(
            **asdict(metrics_of(outcomes, e.positive)),
            version=e.model.version,
            classifier=e.model.options.classifier,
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
    first = entrants[0]
    return Contest(
        standings[best].version if min(leads, default=0) > _LEAST_LEAD else None,
        sums.outcomes[0].rows,
        tuple(standings[i] for i in (best, *others)),
        tuple(differences),
        confidence,
        tuple(dict.fromkeys(notices)),
        None if first.positive is None else first.model.class_names[first.positive],
    )

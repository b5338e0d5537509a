"""The one pass of an evaluation: score each row, and add it to the whole and to its group."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Additive, Request, S, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch
from bayes_spark.features.schema import Schema
from bayes_spark.metrics.costs import CostSums
from bayes_spark.metrics.groups import Grouping, Groups, columns_of
from bayes_spark.metrics.intervals import clusters_of
from bayes_spark.metrics.labels import NO_CLASS, label_counts, match_labels
from bayes_spark.metrics.outcomes import Outcomes
from bayes_spark.model.model import Model, bind, impossible_rows
from bayes_spark.scoring.decisions import Costs
from bayes_spark.scoring.density import log_density
from bayes_spark.scoring.scorer import Scored

#: Rows are taken in slices whose (classes, rows) arrays have at most this many cells.
_SLICE_CELLS = 2**22


@dataclass(frozen=True)
class Judge(Request[S]):
    """Measures what a model makes of the rows, a slice at a time."""

    model: Model

    @property
    def columns(self) -> Iterable[str]:
        return self.model.features

    def measure(self, rows: Rows) -> S:
        return merged(map(self.of_slice, slices(rows, len(self.model.classes))))

    @abstractmethod
    def of_slice(self, rows: Rows) -> S: ...

    def of_known_class(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        """The rows whose label is one of the model's classes, and the index of that class."""
        actual = np.append(match_labels(rows.classes, self.model.classes), NO_CLASS)[rows.labels]
        known = np.flatnonzero(actual != NO_CLASS)
        return rows.take(known) if len(known) < len(rows) else rows, actual[known]


@dataclass(frozen=True)
class Assessment(Additive):
    """`labels` counts the rows with each label as it was read, None included."""

    outcomes: Groups[Outcomes]
    labels: Counter[Any]
    impossible: int

    @property
    def whole(self) -> Outcomes:
        return self.outcomes.whole


@dataclass(frozen=True)
class Assess(Judge[Assessment]):
    positive: int | None
    costs: Costs | None = None
    by: tuple[Grouping, ...] = ()
    threshold: float | None = None
    entity: str | None = None

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        others = (*columns_of(self.by), *filter(None, [self.entity]))
        return (*self.model.features, *others, *(self.costs.columns if self.costs else ()))

    def of_slice(self, rows: Rows) -> Assessment:
        labels, (rows, actual) = label_counts(rows), self.of_known_class(rows)
        scored, clusters = Scored(self.model, rows.batch), clusters_of(rows.batch, self.entity)
        prior, positive = np.exp(self.model.log_prior), self.positive

        def outcomes(among: Any) -> Outcomes:
            own, judged = rows.take(among), (scored.posterior[:, among], actual[among])
            dealt = None if clusters is None else clusters[among]
            found = Outcomes.of(*judged, own.weights, positive, self.threshold, dealt)
            costs = CostSums.of(self.costs, own, *judged, prior, positive) if self.costs else None
            return replace(found, cost_sums=costs)

        impossible = int(impossible_rows(scored.log_joint).sum())
        return Assessment(Groups.of(rows, self.by, outcomes), labels, impossible)


class AssessApart(Assess):
    """For a few of a batch's rows, as if they were an input of the model's own.

    Only these rows are then encoded, under its bins and its spellings.
    """

    def measure(self, rows: Rows) -> Assessment:
        names = [*self.columns, str(self.model.options.label)]
        records = pa.RecordBatch.from_pydict({name: rows.batch.raw(name) for name in names})
        kinds = {name: rows.batch.binding.kinds[name] for name in names}
        batch = Batch(records, bind(self.model, Schema(records.schema), kinds))
        return super().measure(Rows(batch, rows.classes, rows.labels, rows.weights))


@dataclass(frozen=True)
class LogSum(Additive):
    """`total` and `weight` leave out the `impossible` rows, whose probability is 0."""

    rows: int
    impossible: int
    weight: float
    total: float


@dataclass(frozen=True)
class SumLogDensity(Judge[Groups[LogSum]]):
    """For a model that has no label."""

    by: tuple[Grouping, ...] = ()

    @property
    def columns(self) -> Iterable[str]:
        return (*self.model.features, *columns_of(self.by))

    def of_slice(self, rows: Rows) -> Groups[LogSum]:
        logs, weights = log_density(Scored(self.model, rows.batch)), rows.weights_or_ones
        impossible = np.isneginf(logs)
        sums = np.array(
            [impossible, weights * ~impossible, weights * np.where(impossible, 0, logs)]
        )

        def summed(among: Any) -> LogSum:
            left_out, weight, total = sums[:, among].sum(axis=1).tolist()
            return LogSum(len(logs[among]), int(left_out), weight, total)

        return Groups.of(rows, self.by, summed)


def slices(rows: Rows, classes: int) -> Iterator[Rows]:
    step = _SLICE_CELLS // classes
    if len(rows) <= step:
        return iter([rows])
    return (rows.take(np.arange(len(rows))[s : s + step]) for s in range(0, len(rows), step))

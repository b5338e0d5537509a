"""The one pass of an evaluation: score each row, and add it to the whole and to its group."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.keyed import ByColumns, ByKey, members
from bayes_spark.engine.plan import Request, merged
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch
from bayes_spark.features.schema import Schema
from bayes_spark.limits import MAX_EVALUATED_GROUPS
from bayes_spark.metrics.costs import Priced
from bayes_spark.metrics.intervals import clusters_of
from bayes_spark.metrics.labels import NO_CLASS, label_counts, match_labels
from bayes_spark.metrics.outcomes import Outcomes
from bayes_spark.model.model import Model, bind, impossible_rows
from bayes_spark.scoring.decisions import Costs

_CONFUSION_CELLS = 2**24
#: Rows are taken in slices whose (classes, rows) arrays have at most this many cells.
_SLICE_CELLS = 2**22


@dataclass(frozen=True)
class Assessment:
    """`labels` counts the rows with each label as it was read, None included."""

    whole: Outcomes
    groups: ByKey[Outcomes]
    labels: Counter[Any]
    impossible: int

    def merge(self, other: "Assessment") -> "Assessment":
        parts = self.groups.merge(other.groups).parts
        check_group_count(len(parts), len(self.whole.confusion))
        return Assessment(
            self.whole.merge(other.whole),
            ByKey({key: part.one_of(len(parts)) for key, part in parts.items()}),
            self.labels + other.labels,
            self.impossible + other.impossible,
        )


@dataclass(frozen=True)
class Assess(Request[Assessment]):
    model: Model
    positive: int | None
    costs: Costs | None = None
    by: tuple[str, ...] = ()
    threshold: float | None = None
    entity: str | None = None

    sees_unlabelled = True

    @property
    def columns(self) -> Iterable[str]:
        others = (*self.by, *filter(None, [self.entity]))
        return (*self.model.features, *others, *(self.costs.columns if self.costs else ()))

    def measure(self, rows: Rows) -> Assessment:
        return merged(map(self._measure, slices(rows, len(self.model.classes))))

    def _measure(self, rows: Rows) -> Assessment:
        labels = label_counts(rows)
        actual = np.append(match_labels(rows.classes, self.model.classes), NO_CLASS)[rows.labels]
        if len(known := np.flatnonzero(actual != NO_CLASS)) < len(rows):
            rows, actual = rows.take(known), actual[known]
        log_joint = self.model.log_joint(rows.batch)
        posterior = self.model.posterior(log_joint)
        prior, priced = np.exp(self.model.log_prior), None
        clusters = clusters_of(rows.batch, self.entity)
        if self.costs:
            priced = Priced.of(self.costs, rows, posterior, prior, actual, self.positive)

        def outcomes(among: np.ndarray | slice) -> Outcomes:
            weights = None if rows.weights is None else rows.weights[among]
            own = None if clusters is None else clusters[among]
            found = Outcomes.of(
                posterior[:, among], actual[among], weights, self.positive, self.threshold, own
            )
            return replace(found, cost_sums=priced.summed(among)) if priced else found

        parts = group_members(rows, self.by, len(posterior))
        groups = ByKey({key: outcomes(among).one_of(len(parts)) for key, among in parts.items()})
        impossible = int(impossible_rows(log_joint).sum())
        return Assessment(outcomes(slice(None)), groups, labels, impossible)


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


def slices(rows: Rows, classes: int) -> Iterator[Rows]:
    step = _SLICE_CELLS // classes
    if len(rows) <= step:
        return iter([rows])
    return (rows.take(np.arange(len(rows))[s : s + step]) for s in range(0, len(rows), step))


def group_members(rows: Rows, by: tuple[str, ...], classes: int) -> dict[Any, np.ndarray]:
    """The indices of each group's rows."""
    if not by:
        return {}
    keys, parts = ByColumns(by).assign(rows)
    check_group_count(len(keys), classes)
    return members(keys, parts)


def check_group_count(groups: int, classes: int) -> None:
    limit = min(MAX_EVALUATED_GROUPS, _CONFUSION_CELLS // classes**2)
    if groups > limit:
        raise BayesError(
            f"--by makes at least {groups:,} groups, and the limit here is {limit:,}. "
            "Name a column with fewer values, or group them in a sql: input."
        )

"""The log-likelihood of a table under a model that has no label."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayes_spark.engine.keyed import ByKey
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.metrics.assess import check_group_count, group_members
from bayes_spark.model.model import Model
from bayes_spark.scoring.density import log_density
from bayes_spark.scoring.scorer import Scored


@dataclass(frozen=True)
class LogSum:
    """`total` and `weight` leave out the `impossible` rows, whose probability is 0."""

    rows: int
    impossible: int
    weight: float
    total: float

    @classmethod
    def of(cls, logs: np.ndarray, weights: np.ndarray) -> "LogSum":
        possible = ~np.isneginf(logs)
        total = float(weights[possible] @ logs[possible])
        return cls(len(weights), int((~possible).sum()), float(weights[possible].sum()), total)

    def merge(self, other: "LogSum") -> "LogSum":
        return LogSum(
            self.rows + other.rows,
            self.impossible + other.impossible,
            self.weight + other.weight,
            self.total + other.total,
        )


@dataclass(frozen=True)
class LogSums:
    whole: LogSum
    groups: ByKey[LogSum]

    def merge(self, other: "LogSums") -> "LogSums":
        groups = self.groups.merge(other.groups)
        check_group_count(len(groups.parts), 1)
        return LogSums(self.whole.merge(other.whole), groups)


@dataclass(frozen=True)
class SumLogDensity(Request[LogSums]):
    model: Model
    by: tuple[str, ...] = ()

    @property
    def columns(self) -> Iterable[str]:
        return (*self.model.features, *self.by)

    def measure(self, rows: Rows) -> LogSums:
        logs = log_density(Scored(self.model, rows.batch))
        weights = rows.weights_or_ones
        groups = {
            key: LogSum.of(logs[among], weights[among])
            for key, among in group_members(rows, self.by, 1).items()
        }
        return LogSums(LogSum.of(logs, weights), ByKey(groups))

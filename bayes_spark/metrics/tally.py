"""What a scoring run saw, partition by partition."""

from dataclasses import dataclass

from bayes_spark.metrics.drift import Census, TakeCensus
from bayes_spark.model.model import impossible_rows
from bayes_spark.model.scorer import Scored
from bayes_spark.stats.keyed import ByColumns, ByKey, Keyed
from bayes_spark.stats.rows import Rows


@dataclass(frozen=True)
class Tally:
    """`impossible` rows had no probability under any class, and got the prior."""

    census: ByKey[Census]
    impossible: int

    @classmethod
    def of(cls, scored: Scored, keys: tuple[str, ...]) -> "Tally":
        request = Keyed(TakeCensus.of(scored.model), ByColumns(keys))
        impossible = int(impossible_rows(scored.log_joint).sum())
        return cls(request.measure(Rows.of(scored.batch, None, None)), impossible)

    def merge(self, other: "Tally") -> "Tally":
        return Tally(self.census.merge(other.census), self.impossible + other.impossible)

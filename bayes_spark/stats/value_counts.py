"""How often each value of a column occurs in each class, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.codec import TRANSIENT
from bayes_spark.engine.rows import Rows
from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Categories
from bayes_spark.features.values import distinct
from bayes_spark.limits import MAX_COLUMN_CELLS
from bayes_spark.stats.kernel import count_each

_EXAMPLES = 32


def add_columns(counts: np.ndarray, targets: np.ndarray, size: int) -> np.ndarray:
    """Sum the columns of `counts`, (classes, n), that have the same target: (classes, size)."""
    sums = [np.bincount(targets, row, size) for row in counts]
    return np.array(sums, np.float64).reshape(len(counts), size)


def _check_cells(classes: int, values: int, subject: str) -> None:
    if classes * values > MAX_COLUMN_CELLS:
        raise BayesError(
            f"{subject} has at least {values:,} values in {classes:,} classes, and the limit is "
            f"{MAX_COLUMN_CELLS:,} counts. Leave it out with --ignore, or group the classes."
        )


@dataclass(frozen=True)
class ValueCounts:
    """`counts` is (classes, values) and `missing` is (classes,). `rows` have a value.

    Past `limit` values this is a Misra-Gries summary: rare values go, and any count may be
    short by up to `slack`. That depends on the partitioning, so `candidates` are counted again.
    `dropped` has a few of the values that went.
    """

    values: pa.Array
    counts: np.ndarray
    missing: np.ndarray
    rows: int
    limit: int | None = None
    slack: float = 0.0
    dropped: tuple[str, ...] = field(default=(), compare=False, metadata=TRANSIENT)

    @classmethod
    def of(cls, rows: Rows, column: str, limit: int | None) -> "ValueCounts":
        return cls.of_each(rows, [column], limit)[column]

    @classmethod
    def of_each(
        cls, rows: Rows, columns: Sequence[str], limit: int | None
    ) -> dict[str, "ValueCounts"]:
        values, codes = [], []
        for column in columns:
            found, indices = distinct(rows.batch.column(column), narrow=True)
            _check_cells(len(rows.classes), len(found), f'Column "{column}"')
            values.append(found)
            codes.append(indices)
        counted = {}
        for i, counts in count_each(rows, codes, [len(found) + 1 for found in values]):
            present = len(rows) - rows.batch.column(columns[i]).null_count
            own = cls(values[i], counts[:, :-1], counts[:, -1], present, limit)
            counted[i] = own.select(own.totals > 0).bounded()
        return {column: counted[i] for i, column in enumerate(columns)}

    @property
    def totals(self) -> np.ndarray:
        return self.counts.sum(axis=0)

    def merge(self, other: "ValueCounts") -> "ValueCounts":
        if self.values.equals(other.values):
            values, counts = self.values, self.counts + other.counts
        else:
            values, indices = distinct(pa.concat_arrays([self.values, other.values]))
            _check_cells(len(self.counts), len(values), "A column")
            counts = add_columns(np.hstack([self.counts, other.counts]), indices, len(values))
        return ValueCounts(
            values,
            counts,
            self.missing + other.missing,
            self.rows + other.rows,
            self.limit and other.limit,
            self.slack + other.slack,
            self.dropped or other.dropped,
        ).bounded()

    def select(self, kept: np.ndarray) -> "ValueCounts":
        if kept.all():
            return self
        return replace(self, values=self.values.filter(pa.array(kept)), counts=self.counts[:, kept])

    def bounded(self) -> "ValueCounts":
        if self.limit is None or len(self.values) <= self.limit:
            return self
        totals = self.totals
        cut = float(np.partition(totals, -self.limit - 1)[-self.limit - 1])
        lowered = replace(self, counts=self.counts * (1 - cut / totals), slack=self.slack + cut)
        return replace(lowered, dropped=self.examples).select(totals > cut)

    @property
    def examples(self) -> tuple[str, ...]:
        """A few of the column's values, as text. Which ones depends on the partitioning."""
        spread = np.arange(0, len(self.values), len(self.values) // _EXAMPLES + 1)
        return self.dropped or tuple(self.values.take(spread).cast(pa.string()).to_pylist())

    def candidates(self, floor: float) -> pa.Array:
        """Every value whose true count may be above `floor`, given that `floor` > `slack`."""
        return self.values.filter(pa.array(self.totals + self.slack >= floor))

    def by_code(self, feature: Categories) -> np.ndarray:
        """(classes, codes), where code 0 takes what the vocabulary lacks."""
        values = pa.concat_arrays([self.values, pa.nulls(1, self.values.type)])
        counts = np.column_stack([self.counts, self.missing])
        return add_columns(counts, feature.lookup(values), feature.size + 1)

    def restricted(self, values: pa.Array) -> "ValueCounts":
        """Only these values, sorted, and never cut again."""
        kept = self.select(pc.is_in(self.values, value_set=values).to_numpy(False))
        order = pc.sort_indices(kept.values).to_numpy()
        values, counts = kept.values.take(order), kept.counts[:, order]
        return ValueCounts(values, counts, self.missing, self.rows)

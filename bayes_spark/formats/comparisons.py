"""Filters that Arrow evaluates: a column's comparison with one value, in Spark's meaning."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.batch import rebatch


class Comparison(NamedTuple):
    """`function` is `equal`, `less` or `less_equal`, or with no value `is_null`.

    The others are their negations, which is what makes NaN the largest number, as it is to Spark.
    """

    column: str
    function: str
    value: pa.Scalar | None = None
    is_negated: bool = False

    @classmethod
    def equal(cls, column: str, value: object, dtype: pa.DataType) -> "Comparison":
        """As `--partition` means it, where None chooses the rows that are null."""
        if value is None:
            return cls(column, "is_null")
        return cls(column, "equal", pa.scalar(value, dtype))

    def holds(self, rows: pa.RecordBatch | pa.Table) -> pa.Array:
        values = [] if self.value is None else [self.value]
        found = pc.call_function(self.function, [rows[self.column], *values])
        return (pc.invert(found) if self.is_negated else found).fill_null(False)


def all_hold(comparisons: Sequence[Comparison], rows: pa.RecordBatch | pa.Table) -> pa.Array:
    return reduce(pc.and_, (comparison.holds(rows) for comparison in comparisons))


def with_compared(
    schema: pa.Schema, columns: Sequence[str], comparisons: Sequence[Comparison]
) -> pa.Schema:
    """What must be read to give these columns of the rows that pass."""
    names = dict.fromkeys([*columns, *(comparison.column for comparison in comparisons)])
    return pa.schema(map(schema.field, names))


def passing(
    comparisons: Sequence[Comparison], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    if not comparisons:
        return batches
    return rebatch(batch.filter(all_hold(comparisons, batch)) for batch in batches)

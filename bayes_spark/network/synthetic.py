"""An endless table of synthetic rows, any stretch of which can be made on its own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from bayes_spark.features.batch import batch_rows
from bayes_spark.inference.sampling import forward_sample
from bayes_spark.inference.tables import Tables


@dataclass(frozen=True)
class Synthetic:
    """`columns` give each column's variable, and the value of each of that variable's states."""

    tables: Tables
    columns: Mapping[str, tuple[int, pa.Array]]
    seed: int

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, values.type) for name, (_, values) in self.columns.items()])

    def batches(self, rows: range) -> Iterator[pa.RecordBatch]:
        step = batch_rows(len(self.tables.sizes))
        for start in range(0, len(rows), step):
            codes = forward_sample(self.tables, rows[start : start + step], self.seed)
            arrays = [values.take(codes[v] - 1) for v, values in self.columns.values()]
            yield pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    def table(self, rows: range) -> pa.Table:
        return pa.Table.from_batches(self.batches(rows), self.schema)

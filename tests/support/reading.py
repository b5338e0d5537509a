"""The rows of an input, as its tasks receive them."""

from typing import NamedTuple

import pyarrow as pa

from bayes_spark.api.inputs import open_input
from bayes_spark.features.schema import Hints
from bayes_spark.options.reading import Reading


class Read(NamedTuple):
    rows: list[dict]
    schema: pa.Schema
    origin: dict
    tasks: int

    @property
    def tuples(self):
        return sorted((tuple(row.values()) for row in self.rows), key=repr)


def read(data, expected=None, only=None, **options):
    with open_input(data, Reading(**options), Hints(expected)) as opened:
        names = only or opened.schema.arrow.names
        shares = list(opened.select(names).gather(names, lambda _, batches: list(batches)))
    rows = [row for share in shares for batch in share for row in batch.select(names).to_pylist()]
    return Read(rows, opened.schema.arrow, opened.origin, sum(map(bool, shares)))

"""Opens `data`: in process for an Arrow or pandas table, and through Spark for anything else."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.runner import Input, MemoryInput
from bayes_spark.errors import BayesError
from bayes_spark.features.frames import in_memory, to_arrow
from bayes_spark.features.schema import Hints, Schema
from bayes_spark.features.values import text
from bayes_spark.options.reading import Reading
from bayes_spark.spark.failures import plain_errors
from bayes_spark.spark.session import session

SparkInput: Any = Input
log = logging.getLogger("bayes_spark")


@contextmanager
def open_input(
    data: Any, options: Reading, hints: Hints | None = None, *, needs_spark: str = ""
) -> Iterator[Input]:
    """Within the block, Spark's report of a user's mistake becomes a `BayesError`.

    `needs_spark` says why, if the caller cannot do its own part without Spark.
    """
    if in_memory(data):
        yield _in_memory(to_arrow(data), options)
        return
    if isinstance(data, os.PathLike):
        data = os.fspath(data)
    if not isinstance(data, str) and not hasattr(data, "sparkSession"):
        raise BayesError(
            f"The data is a {type(data).__name__}. Give a path, a Spark DataFrame, "
            "a pyarrow.Table or a pandas.DataFrame."
        )
    from bayes_spark.spark.read.table import read_table
    from bayes_spark.spark.runner import SparkInput
    from bayes_spark.spark.types import arrow_schema

    with plain_errors():
        spark = session() if isinstance(data, str) else data.sparkSession
        table = read_table(spark, data, options, hints)
        for notice in table.notices:
            log.info("%s", notice)
        schema = Schema(arrow_schema(table.frame.schema), table.partition_columns)
        yield SparkInput(
            table,
            options.reader,
            schema=schema,
            origin=dict(table.origin),
            locations=table.locations,
            scope=table.scope,
        )


def _in_memory(table: pa.Table, options: Reading) -> MemoryInput:
    if options.where:
        raise BayesError("`where` is Spark SQL. Filter an in-memory table before you pass it.")
    schema = Schema(table.schema)
    origin: dict[str, Any] = {"input": "a table in memory", "source": "in process"}
    if not options.partition:
        return MemoryInput(table, schema=schema, origin=origin)
    chosen = np.ones(len(table), bool)
    for key, value in options.partition.items():
        name = schema.require(key, "--partition").path[0]
        chosen &= _equals(table[name], value, name).fill_null(False).to_numpy()
        origin.setdefault("partition", {})[name] = text(value)
    return MemoryInput(table.filter(chosen), np.flatnonzero(chosen), schema=schema, origin=origin)


def _equals(column: pa.ChunkedArray, value: Any, name: str) -> pa.ChunkedArray:
    if value is None:
        return pc.is_null(column)
    dtype = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    try:
        return pc.equal(column, pa.scalar(text(value)).cast(dtype))
    except pa.ArrowException:
        raise BayesError(f'--partition gives {name}={value}, and "{name}" is {dtype}.') from None

"""Opens `data`, whatever it is, as an input that one of the engines reads."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.api.engines import WhySpark, open_locally
from bayes_spark.engine.runner import Input, MemoryInput
from bayes_spark.errors import BayesError
from bayes_spark.features.frames import in_memory, is_pandas, to_arrow
from bayes_spark.features.keys import given_value
from bayes_spark.features.notation import given_notations
from bayes_spark.features.schema import ABSENT, Hints, Schema, fold, value_type
from bayes_spark.features.values import text
from bayes_spark.features.zones import UTC
from bayes_spark.formats.local import open_stream
from bayes_spark.formats.scan import NotDirect
from bayes_spark.formats.types import type_for
from bayes_spark.options.reading import Reading
from bayes_spark.spark.failures import plain_errors
from bayes_spark.spark.session import quiet_pyspark, session

log = logging.getLogger("bayes_spark")


@contextmanager
def open_input(
    data: Any, options: Reading, hints: Hints | None = None, *, needs_spark: WhySpark = lambda _: ""
) -> Iterator[Input]:
    """Within the block, Spark's report of a user's mistake becomes a `BayesError`.

    `needs_spark` says why, if the caller cannot do its own part without Spark.
    """
    hints = hints or Hints()
    with plain_errors(), ExitStack() as closing:
        opened = _open(data, options, hints, needs_spark, closing)
        _note_options(opened.schema, options, hints)
        opened.origin["engine"] = opened.engine
        opened.origin |= {"partition": opened.scope} if opened.scope else {}
        opened.origin |= {"where": options.where} if options.where else {}
        yield opened if hints.schema_only else _without_gaps(opened, options, hints)


def _open(
    data: Any, options: Reading, hints: Hints, needs_spark: WhySpark, closing: ExitStack
) -> Input:
    data = os.fspath(data) if isinstance(data, os.PathLike) else data
    if isinstance(data, str) or hasattr(type(data), "sparkSession"):
        if opened := open_locally(data, options, hints, needs_spark):
            return opened
        from bayes_spark.spark.inputs import open_on_spark

        closing.enter_context(quiet_pyspark())
        spark = session() if isinstance(data, str) else data.sparkSession
        return open_on_spark(spark, data, options, hints)
    if options.where:
        raise BayesError("`where` is Spark SQL. Filter an in-memory table before you pass it.")
    try:
        if streamed := _streamed(data, options, closing):
            return streamed
    except NotDirect as reason:
        raise BayesError(f"A stream cannot be read so: {reason}. Filter it yourself.") from None
    if not in_memory(data):
        raise BayesError(
            f"The data is a {type(data).__name__}. Give a path, a Spark or pandas DataFrame, or "
            "anything that offers the Arrow stream interface. For a lazy Polars frame, give its "
            "collect() or collect_batches()."
        )
    return _in_memory(to_arrow(data), options)


def _note_options(schema: Schema, options: Reading, hints: Hints) -> None:
    for name in (options.null_values or {}).keys() - {"*", *(hints.expected or ())}:
        schema.require(name, "--null-values")
    schema.notations = given_notations(schema.fields, options) | schema.notations


def _streamed(data: Any, options: Reading, closing: ExitStack) -> Input | None:
    """Data that need not fit in memory, if this is such."""
    datasets, polars = sys.modules.get("pyarrow.dataset"), sys.modules.get("polars")
    if datasets and isinstance(data, datasets.Dataset):
        opened = open_stream(data.schema, lambda names: data.to_batches(columns=names), options)
        return replace(opened, locations=tuple(map(os.path.abspath, getattr(data, "files", ()))))
    if datasets and isinstance(data, datasets.Scanner):
        return open_stream(data.projected_schema, lambda _: data.to_batches(), options)
    is_table = isinstance(data, pa.Table | pa.RecordBatch) or is_pandas(data)
    if is_table or (polars and isinstance(data, polars.DataFrame)):
        return None
    if not hasattr(type(data), "__arrow_c_stream__"):
        return None

    def start() -> pa.RecordBatchReader:
        """DuckDB's connection runs nothing else until the stream is closed."""
        return closing.enter_context(pa.RecordBatchReader.from_stream(data))

    # Asking a stream for its schema starts it, and some cannot be started twice.
    try:
        started = [start()]
    except pa.ArrowException as error:
        raise BayesError(f"The {type(data).__name__} cannot be read as a table: {error}.") from None
    return open_stream(started[0].schema, lambda _: started.pop() if started else start(), options)


def _in_memory(table: pa.Table, options: Reading) -> MemoryInput:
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
    dtype = value_type(column.type)
    given = given_value(name, dtype, value, getattr(dtype, "tz", None) or UTC)
    return pc.is_null(column) if given is None else pc.equal(column, pa.scalar(given, dtype))


def _without_gaps(opened: Input, options: Reading, hints: Hints) -> Input:
    """Refuses a column of the model that no file has, unless it is allowed, and warns of others."""
    gaps = {fold(name): gap for name, gap in opened.gaps.items()}
    allowed, schema = set(map(fold, options.allow_missing)), opened.schema
    absent, refused, added = [], [], []
    for name in schema.fields if hints.expected is None else hints.expected:
        gap = gaps.get(fold(name))
        is_allowed = not allowed.isdisjoint({fold(name), fold(name.partition(".")[0])})
        is_in_none = gap is not None and gap.lacking == gap.files and hints.expected is not None
        if is_allowed and hints.expected and not schema.find(name):
            added.append(pa.field(name, type_for(hints.expected[name])))
            absent.append(name)
        elif is_in_none and is_allowed:
            absent.append(name)
        elif gap and is_in_none and not gap.may_be_null:
            refused.append(name)
        elif gap:
            counted = f"{gap.lacking:,} of the {gap.files:,} files read, such as {gap.example}"
            log.warning('Column "%s" is not in %s. It is missing in their rows.', name, counted)
    if refused:
        names, example = ", ".join(f'"{n}"' for n in refused), gaps[fold(refused[0])].example
        raise BayesError(
            f"The model uses {names}, which none of the files read has, though the table does: see "
            f"{example}. Write them again, or go on with --allow-missing {','.join(refused)}."
        )
    if not absent:
        return opened
    log.warning("The input lacks %s: taken as unknown in every row.", ", ".join(absent))
    opened.origin["absent_columns"] = absent
    fields = _marked([*schema.arrow, *added], set(map(fold, absent)))
    schema = Schema(
        pa.schema(fields, schema.arrow.metadata),
        schema.partition_columns,
        schema.notations,
        schema.zone,
    )
    if isinstance(opened, MemoryInput):
        for column in added:
            nulls = pa.chunked_array([pa.nulls(len(opened.table), column.type)])
            opened.table = opened.table.append_column(column, nulls)
    return replace(opened, schema=schema)


def _marked(fields: Sequence[pa.Field], absent: set[str], prefix: str = "") -> list[pa.Field]:
    def mark(field: pa.Field) -> pa.Field:
        if fold(prefix + field.name) in absent:
            return field.with_metadata({ABSENT: b"1"})
        if pa.types.is_struct(field.type):
            inner = _marked(list(field.type), absent, f"{prefix}{field.name}.")
            return field.with_type(pa.struct(inner))
        return field

    return list(map(mark, fields))

"""The planner: which engine reads an input, and by which route."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bayes_spark.engine.runner import Input, MemoryInput
from bayes_spark.errors import BayesError
from bayes_spark.features.frames import in_memory, is_pandas, to_arrow
from bayes_spark.features.keys import given_value
from bayes_spark.features.schema import Hints, Schema, value_type
from bayes_spark.features.values import text
from bayes_spark.features.zones import UTC
from bayes_spark.formats.comparisons import Comparison, all_hold
from bayes_spark.formats.local import needs_spark, open_stream, plan_files
from bayes_spark.formats.scan import Declined
from bayes_spark.options.reading import Reading
from bayes_spark.spark.session import asks_for_spark, quiet_pyspark, session, verifying_checksums
from bayes_spark.storage.files import expand_home, scheme

#: Why the caller needs Spark for an input with these columns, if it does.
WhySpark = Callable[[pa.Schema], str]


class Planned(NamedTuple):
    """`reason` says why it is on its engine, if there was a choice. A `FrameInput` has its own."""

    input: Input
    reason: str


def plan(
    data: Any, options: Reading, hints: Hints, why_spark: WhySpark, closing: ExitStack
) -> Planned:
    """The first route that gives the right rows: a stream, a scan of files, or a DataFrame."""
    data = os.fspath(data) if isinstance(data, os.PathLike) else data
    if not isinstance(data, str) and not hasattr(type(data), "sparkSession"):
        return Planned(_in_process(data, options, closing), "")
    local = _on_local_engine(data, options, hints, why_spark)
    if not isinstance(local, Declined):
        why = "--engine is local" if options.engine == "local" else "the files are small and local"
        return Planned(local, why)
    if local.damage or options.engine == "local":
        raise local.damage or needs_spark(local.reason)
    from bayes_spark.spark.inputs import plan_on_spark

    closing.enter_context(quiet_pyspark())
    spark = session() if isinstance(data, str) else data.sparkSession
    closing.enter_context(verifying_checksums(spark))
    return Planned(plan_on_spark(spark, data, options, hints), local.reason)


def only_spark_reads(data: str, options: Reading) -> str:
    """The reason, where the address and the options alone show it."""
    reasons = {
        "--engine is spark": options.engine == "spark",
        "the input is a catalog table or a query": data.startswith(("table:", "sql:")),
        "the input is not on local disk": scheme(expand_home(data)) not in ("", "file"),
        "--rejects is not on local disk": scheme(options.rejects or "") not in ("", "file"),
        "--where is Spark SQL": options.where,
        f"--reader is {options.reader}": options.reader != "auto",
    }
    return next(filter(reasons.get, reasons), "")


def _on_local_engine(
    data: Any, options: Reading, hints: Hints, why_spark: WhySpark
) -> Input | Declined:
    if not isinstance(data, str):
        return Declined("the input is a Spark DataFrame")
    reason = only_spark_reads(data, options) or why_spark(pa.schema([]))
    if reason := reason or (asks_for_spark() if options.engine == "auto" else ""):
        return Declined(reason)
    opened = plan_files(data, options, hints)
    reason = "" if isinstance(opened, Declined) else why_spark(opened.schema.arrow)
    return Declined(reason) if reason else opened


def _in_process(data: Any, options: Reading, closing: ExitStack) -> Input:
    if options.where:
        raise BayesError("`where` is Spark SQL. Filter an in-memory table before you pass it.")
    datasets, polars = sys.modules.get("pyarrow.dataset"), sys.modules.get("polars")
    if datasets and isinstance(data, datasets.Dataset):
        opened = open_stream(data.schema, lambda names: data.to_batches(columns=names), options)
        return replace(opened, locations=tuple(map(os.path.abspath, getattr(data, "files", ()))))
    if datasets and isinstance(data, datasets.Scanner):
        return open_stream(data.projected_schema, lambda _: data.to_batches(), options)
    is_table = isinstance(data, pa.Table | pa.RecordBatch) or is_pandas(data)
    is_table = is_table or bool(polars and isinstance(data, polars.DataFrame))
    if not is_table and hasattr(type(data), "__arrow_c_stream__"):
        return _streamed(data, options, closing)
    if not in_memory(data):
        raise BayesError(
            f"The data is a {type(data).__name__}. Give a path, a Spark or pandas DataFrame, or "
            "anything that offers the Arrow stream interface. For a lazy Polars frame, give its "
            "collect() or collect_batches()."
        )
    return _in_memory(to_arrow(data), options)


def _streamed(data: Any, options: Reading, closing: ExitStack) -> Input:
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
    schema, comparisons = Schema(table.schema), []
    origin: dict[str, Any] = {"input": "a table in memory", "source": "in process"}
    if not options.partition:
        return MemoryInput(table, schema=schema, origin=origin)
    for key, given in options.partition.items():
        name = schema.require(key, "--partition").path[0]
        dtype = value_type(table[name].type)
        value = given_value(name, dtype, given, getattr(dtype, "tz", None) or UTC)
        comparisons.append(Comparison.equal(name, value, dtype))
        origin.setdefault("partition", {})[name] = text(given)
    chosen = all_hold(comparisons, table).to_numpy()
    return MemoryInput(table.filter(chosen), np.flatnonzero(chosen), schema=schema, origin=origin)

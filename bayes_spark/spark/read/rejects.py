"""Unreadable rows: refuse the first, or set them all aside in a table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.formats.csv.convert import Converter, refusal
from bayes_spark.formats.csv.records import Fault, Stretch
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.read.csv_files import CsvFiles
from bayes_spark.storage.files import data_files, is_within, redacted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_FAULTS = pa.schema(
    (name, pa.int64() if name == "row" else pa.string()) for name in Fault.__annotations__
)


def check_destination(spark: SparkSession, rejects: str, source: str) -> None:
    """Rejects must not end up in the input, or in a table of anything else."""
    folder = open_folder(rejects, spark)
    if is_within(folder.uri, open_folder(source, spark).uri):
        raise BayesError(f"--rejects {redacted(rejects)} is in the input. Give another folder.")
    if not folder.exists():
        return
    first = "" if folder.is_file() else next(data_files(folder), None)
    if first is not None and not (
        first.endswith(".parquet") and "rejected_at" in spark.read.parquet(folder.uri).columns
    ):
        raise BayesError(
            f"--rejects {redacted(rejects)} holds something other than rejected rows. "
            "Give a new or empty folder."
        )


def settle_faults(scan: CsvFiles, converter: Converter) -> int:
    """The number of rows set aside."""
    from pyspark.sql import functions as F
    from pyspark.sql.pandas.types import from_arrow_schema

    rejects = converter.options.rejects

    def work(pieces: Iterator[Stretch]) -> Iterator[pa.RecordBatch]:
        for _, faults in converter.read(pieces):
            kept = faults if rejects else faults[:1]
            yield pa.RecordBatch.from_pylist([asdict(fault) for fault in kept], _FAULTS)

    faults = scan.map(work, from_arrow_schema(_FAULTS))
    if not rejects:
        for first in faults.take(1):
            raise refusal(Fault(**first.asDict()), training=not converter.known)
        return 0
    faults = faults.persist()
    try:
        if count := faults.count():
            stamped = faults.withColumn("rejected_at", F.current_timestamp())
            stamped.write.mode("append").parquet(open_folder(rejects, faults.sparkSession).uri)
        return count
    finally:
        faults.unpersist()

"""Read CSV into a typed DataFrame: one job to survey it, then a lazy conversion."""

from __future__ import annotations

import pickle
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import reduce
from typing import TYPE_CHECKING

import pyarrow as pa

from bayes_spark.lake.csv.convert import Converter, refusal
from bayes_spark.lake.csv.records import Fault, Piece
from bayes_spark.lake.csv.scan import Scan, open_scan
from bayes_spark.lake.csv.schema import Wanted, decide_schema
from bayes_spark.lake.csv.survey import Survey, survey_pieces
from bayes_spark.options.csv import CsvOptions

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

_FAULTS = pa.schema(
    (name, pa.int64() if name == "row" else pa.string()) for name in Fault.__annotations__
)


def read_csv(
    spark: SparkSession,
    uri: str,
    options: CsvOptions,
    expected: Mapping[str, str] | None,
    *,
    filters: Sequence[Column | str] = (),
    categories: Collection[str] = (),
) -> tuple[DataFrame, list[str]]:
    """The table at `uri`, and sentences that say what was detected.

    `expected` gives the kinds of a model's columns; the others are then left as text.
    `filters` only choose which partition folders are read: the caller still applies them.
    `categories` names columns that may mix numbers with words.
    """
    from pyspark.sql.pandas.types import from_arrow_schema

    scan = open_scan(spark, uri, options, list(expected or ()), filters)
    filtered = [name for each in filters for name in _identifiers(str(each))]
    wanted = Wanted(expected, filtered, categories, scan.folders)
    survey = _survey(scan, options, wanted.known)
    if any(file.path in survey.multiline and not file.in_order for file in scan.large.values()):
        scan = scan.in_order(survey.multiline)
        survey = _survey(scan, options, wanted.known)
    schema = decide_schema(uri, survey, options, wanted)
    time_zone = spark.conf.get("spark.sql.session.timeZone") or "UTC"
    converter = Converter(schema, options, wanted.known, time_zone)
    notices = schema.notices + (_settle_faults(scan, converter) if schema.suspect else [])
    return scan.map(converter.batches, from_arrow_schema(schema.arrow)), notices


def _identifiers(predicate: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r"'[^']*'|`([^`]*)`|(\w+)", predicate)]


def _survey(scan: Scan, options: CsvOptions, known: Sequence[str]) -> Survey:
    def work(pieces: Iterator[Piece]) -> Iterator[pa.RecordBatch]:
        survey = survey_pieces(pieces, options, known)
        yield pa.RecordBatch.from_pydict({"survey": [pickle.dumps(survey)]})

    parts = scan.map(work, "survey binary").collect()
    return reduce(Survey.merge, (pickle.loads(part.survey) for part in parts), Survey())


def _settle_faults(scan: Scan, converter: Converter) -> list[str]:
    """Refuse the first unreadable row, or write them all to the rejects table."""
    from pyspark.sql import functions as F
    from pyspark.sql.pandas.types import from_arrow_schema

    rejects = converter.options.rejects

    def work(pieces: Iterator[Piece]) -> Iterator[pa.RecordBatch]:
        for _, faults in converter.read(pieces):
            kept = faults if rejects else faults[:1]
            yield pa.RecordBatch.from_pylist([asdict(fault) for fault in kept], _FAULTS)

    faults = scan.map(work, from_arrow_schema(_FAULTS))
    if not rejects:
        for first in faults.take(1):
            raise refusal(Fault(**first.asDict()), training=not converter.known)
        return []
    faults = faults.persist()
    try:
        if not (count := faults.count()):
            return []
        faults.withColumn("rejected_at", F.current_timestamp()).write.mode("append").parquet(
            rejects
        )
    finally:
        faults.unpersist()
    return [f"Set aside {count:,} unreadable row(s) in {rejects}."]

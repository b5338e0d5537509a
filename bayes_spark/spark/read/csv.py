"""Read CSV into a typed DataFrame: one job to survey it, then a lazy conversion."""

from __future__ import annotations

import pickle
import re
from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from bayes_spark.features.schema import Hints
from bayes_spark.formats.csv.convert import Converter
from bayes_spark.formats.csv.kinds import Wanted
from bayes_spark.formats.csv.profile import CsvProfile, profile_stretches
from bayes_spark.formats.csv.records import Stretch
from bayes_spark.formats.csv.schema import decide_schema
from bayes_spark.options.reading import CsvOptions, Reading
from bayes_spark.spark.read.csv_files import CsvFiles, open_scan
from bayes_spark.spark.read.rejects import check_destination, settle_faults
from bayes_spark.spark.sql import literal, quoted, scope_value
from bayes_spark.storage.files import redacted

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

#: Partition values are text, but for those that the model knows as something else.
_FOLDER_TYPES = {"boolean": "boolean", "integer": "bigint", "float": "double", "date": "date"}


class CsvTable(NamedTuple):
    frame: DataFrame
    notices: list[str]  # what was detected
    rejected: int  # rows set aside


def read_csv(spark: SparkSession, uri: str, options: Reading, hints: Hints) -> CsvTable:
    """The table at `uri`. Where `hints` expect some columns, the others are left as text.

    `where` and `partition` choose which folders are read, and the caller still applies them.
    The columns that `where` names are typed, so that it compares them as it would in training.
    """
    from pyspark.sql.pandas.types import from_arrow_schema

    if options.rejects:
        check_destination(spark, options.rejects, uri)
    filters = [options.where] if options.where else []
    filters += [f"{quoted(k)} <=> {literal(scope_value(v))}" for k, v in options.partition.items()]
    scan = open_scan(spark, uri, options, list(hints.expected or ()), filters)
    wanted = Wanted(**vars(hints), inferred=_identifiers(options.where or ""), folders=scan.folders)
    survey = _survey(scan, options, wanted)
    if any(file.path in survey.multiline and not file.in_order for file in scan.large.values()):
        scan = scan.in_order(survey.multiline)
        survey = _survey(scan, options, wanted)
    schema = decide_schema(uri, survey, options, wanted)
    time_zone = spark.conf.get("spark.sql.session.timeZone") or "UTC"
    converter = Converter(schema, options, wanted.known, time_zone)
    notices = list(schema.notices)
    needs_settling = schema.suspect and not hints.schema_only
    if rejected := settle_faults(scan, converter) if needs_settling else 0:
        where = redacted(options.rejects or "")
        notices.append(f"Set aside {rejected:,} unreadable row(s) in {where}.")
    frame = scan.map(converter.batches, from_arrow_schema(schema.arrow))
    for name in scan.folders:
        if sql_type := _FOLDER_TYPES.get((hints.expected or {}).get(name, "")):
            frame = frame.withColumn(name, frame[quoted(name)].cast(sql_type))
    return CsvTable(frame, notices, rejected)


def _identifiers(predicate: str) -> list[str]:
    return [ticked or bare for ticked, bare in re.findall(r"'[^']*'|`([^`]*)`|(\w+)", predicate)]


def _survey(scan: CsvFiles, options: CsvOptions, wanted: Wanted) -> CsvProfile:
    known, labels = wanted.known, wanted.labels  # the tasks need no vocabularies

    def work(pieces: Iterator[Stretch]) -> Iterator[pa.RecordBatch]:
        survey = profile_stretches(pieces, options, known, labels)
        yield pa.RecordBatch.from_pydict({"survey": [pickle.dumps(survey)]})

    parts = scan.map(work, "survey binary").collect()
    return reduce(CsvProfile.merge, (pickle.loads(part.survey) for part in parts), CsvProfile())

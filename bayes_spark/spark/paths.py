"""Opens a folder of files on Spark. It becomes a DataFrame only where Spark must read the rows."""

import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from bayes_spark.errors import BayesError
from bayes_spark.features.predicates import named_in
from bayes_spark.features.schema import Hints, Schema, fold
from bayes_spark.formats.csv_scan import check_rejects, plan_csv
from bayes_spark.formats.detect import Located, glob_escaped
from bayes_spark.formats.footers import Footers, plan_scan, read_folder
from bayes_spark.formats.listing import Partitions, list_files, partitions_of
from bayes_spark.formats.local import COLUMNAR
from bayes_spark.formats.parquet import calendar_doubts
from bayes_spark.formats.scan import NotDirect, Piece, Planned
from bayes_spark.options.reading import Reading
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.read.filters import masked, prune
from bayes_spark.spark.read.inference import inferred_schema
from bayes_spark.spark.read.query_plans import check_case, rebases_dates
from bayes_spark.spark.read.routes import SparkRoute, route_to
from bayes_spark.spark.runner import DECLINED, FrameInput, ScanInput, SparkInput
from bayes_spark.spark.sql import literal, matches, quoted, scope_of, session_zone
from bayes_spark.spark.types import arrow_schema, check_kept, spark_schema
from bayes_spark.storage.arrow_files import client_filesystem
from bayes_spark.storage.partitions import Scope, folder_values

_READING = {"mode": "FAILFAST", "parquet.page.verify-checksum.enabled": "true"}
#: Settings that change the types which Spark gives to Parquet's, and their defaults.
_TYPE_SETTINGS = {
    "spark.sql.parquet.binaryAsString": "false",
    "spark.sql.parquet.inferTimestampNTZ.enabled": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "false",
}
_INFERS_KEYS = "spark.sql.sources.partitionColumnTypeInference.enabled"


@dataclass(frozen=True)
class _Rows:
    """The rows of a path that the options choose."""

    spark: SparkSession
    found: Located
    parts: Partitions
    scope: Scope
    where: str | None

    def filtered(self, frame: DataFrame) -> DataFrame:
        frame = frame.where(matches(frame, self.scope)) if self.scope else frame
        return frame.where(self.where) if self.where else frame

    def read_by_spark(self, schema: StructType) -> DataFrame:
        reader = self.spark.read.options(**_READING).schema(schema)
        frame = reader.load(self.found.pattern, self.found.format)
        for key in self.parts.keys.names:
            # Spark takes each escaped byte in a folder's name for a letter of its own.
            values = {piece.partition[key] for piece in self.parts.chosen}
            if odd := [v for v in values if isinstance(v, str) and not v.isascii()]:
                cases = (
                    f"WHEN {literal(v.encode().decode('latin-1'))} THEN {literal(v)}" for v in odd
                )
                mended = f"CASE {quoted(key)} {' '.join(cases)} ELSE {quoted(key)} END"
                frame = frame.withColumn(key, F.expr(mended))
        return self.filtered(frame)


def open_path(spark: SparkSession, found: Located, options: Reading, hints: Hints) -> SparkInput:
    zone = session_zone(spark)
    infers = found.format != "csv" and spark.conf.get(_INFERS_KEYS) != "false"
    parts = partitions_of(_files(spark, found), options.partition, hints, zone, infers=infers)
    parts, is_settled = prune(spark, parts, options.where) if options.where else (parts, True)
    route = route_to(spark, [*parts.chosen, *parts.ends], options.reader, found.format == "csv")
    shared: dict[str, Any] = {"origin": found.origin, "locations": (found.folder.uri,)}
    try:
        planned, known = _plan(route, found, parts, options, hints)
    except NotDirect as reason:
        types, gaps = inferred_schema(
            spark, found.pattern, found.format, parts, hints.expected or {}
        )
        rows = _Rows(spark, found, parts, _scope(spark, types, parts, options), options.where)
        schema = Schema(arrow_schema(types), parts.keys.names, zone=zone)
        frame = rows.read_by_spark(types)
        shared |= {"schema": schema, "scope": rows.scope, "gaps": gaps}
        return FrameInput(spark, types.fields, frame, str(reason), **shared)

    schema = Schema(planned.scan.schema, parts.keys.names, planned.notations, zone)
    scope = _scope(spark, spark_schema(schema.arrow, known), parts, options)
    rows = _Rows(spark, found, parts, scope, options.where)
    shared["origin"] |= planned.origin
    shared |= {"schema": schema, "scope": scope, "gaps": planned.gaps}
    whole = ScanInput(spark, known, planned.scan, route, _unread, **shared)
    frame_of = partial(_frame, whole, rows, planned.converted)
    is_settled = is_settled and set(scope) <= set(parts.scope)
    mask = None if is_settled else lambda pieces: masked(pieces, frame_of([]))
    return replace(whole, frame_of=frame_of, mask=mask, declined=DECLINED.get(options.reader, ""))


def _unread(columns: Sequence[str]) -> DataFrame:
    raise AssertionError("this scan is read only by `map`")


def _plan(
    route: SparkRoute, found: Located, parts: Partitions, options: Reading, hints: Hints
) -> tuple[Planned, list[StructField]]:
    spark = route.spark
    if found.format == "csv":
        if rejects := open_folder(options.rejects, spark) if options.rejects else None:
            check_rejects(rejects, options.rejects or "", found.folder)
        planned = plan_csv(found.address, route, parts, options, hints, rejects)
        return replace(planned, converted=frozenset(planned.scan.schema.names)), []
    if found.format not in COLUMNAR:
        raise NotDirect(f"it is in {found.format} format")
    check_case(spark)
    format = COLUMNAR[found.format]()
    arrow, chosen, ends = read_folder(format, route, parts, hints.expected or {})
    known = _known_to_spark(spark, found.format, chosen | ends, arrow, parts.keys.names)
    for column in arrow_schema(StructType(known)):
        arrow = arrow.set(arrow.get_field_index(column.name), column)
    planned = plan_scan(format, chosen, arrow)
    if rebases_dates(spark):
        doubts = {n: d for n, d in calendar_doubts(arrow).items() if n not in parts.keys.names}
        planned = replace(
            planned, scan=replace(planned.scan, doubts={**planned.scan.doubts, **doubts})
        )
    return planned, known


def _known_to_spark(
    spark: SparkSession, format: str, footers: Footers, arrow: pa.Schema, keys: Collection[str]
) -> list[StructField]:
    """Spark's own view of the columns that are more to it than their Arrow type, as vectors are."""
    retypes = any(spark.conf.get(key, usual) != usual for key, usual in _TYPE_SETTINGS.items())
    known: dict[str, StructField] = {}
    for layout, files in footers.items():
        names = set(layout.schema.names) if retypes else {*layout.annotated, *layout.doubts}
        if names := names.intersection(arrow.names).difference(keys, known):
            schema = spark.read.load(glob_escaped(files[0].uri), format).schema
            known |= {field.name: field for field in schema if field.name in names}
    return list(known.values())


def _frame(
    whole: ScanInput, rows: _Rows, converted: Collection[str], columns: Sequence[str]
) -> DataFrame:
    """Spark reads the files itself, unless only pyarrow can read a column that is needed."""
    names, types = whole.scan.schema.names, whole.spark_schema
    named = {*columns, *rows.scope, *named_in(rows.where or "", names)}
    if named.isdisjoint(converted) or not named.isdisjoint(whole.scan.doubts):
        own = [f for f in types if f.name in named or f.name not in converted]
        return rows.read_by_spark(StructType(own))
    needed = [name for name in names if name in named]
    check_kept(types[name] for name in needed)
    # Under plain names, since `mapInArrow` parses dots.
    plain = StructType([StructField(f"c{i}", types[n].dataType) for i, n in enumerate(needed)])
    arrow = pa.schema(
        zip(plain.names, (whole.schema.arrow.field(n).type for n in needed), strict=True)
    )
    frame = whole.map(needed, partial(map, _decoder(arrow)), plain)
    return rows.filtered(frame.toDF(*needed))


def _decoder(arrow: pa.Schema) -> Callable[[pa.RecordBatch], pa.RecordBatch]:
    def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [a.cast(t) for a, t in zip(batch.columns, arrow.types, strict=True)]
        return pa.RecordBatch.from_arrays(columns, schema=arrow)

    return decoded


def _scope(spark: SparkSession, types: StructType, parts: Partitions, options: Reading) -> Scope:
    keys = {fold(name): name for name in parts.scope}
    if len(keys) == len(options.partition):
        return {keys[fold(key)]: parts.scope[keys[fold(key)]] for key in options.partition}
    plain = StructType(
        [field for field in types if type(field.dataType).__module__.startswith("pyspark")]
    )
    return scope_of(spark.createDataFrame([], plain), options.partition)


def _files(spark: SparkSession, found: Located) -> list[Piece]:
    try:
        if (storage := client_filesystem(spark, found.folder.uri)) is not None:
            return list_files(storage, found.address, found.is_pattern)
    except NotDirect:
        pass
    try:
        listed = spark.read.format("binaryFile").load(found.pattern)
        own = listed.columns
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        raise BayesError(
            f"There is no file or folder at {found.origin['input']}. Check the path."
        ) from None
    rows = listed.select("_metadata.file_path", "_metadata.file_size").collect()
    # Spark's scan leaves out the empty files.
    sizes = dict.fromkeys(map(_address, listed.inputFiles()), 0)
    sizes |= {_address(path): size for path, size in rows}
    above, keys = sum("=" in part for part in found.address.split("/")), {fold(n): n for n in own}

    def values(uri: str) -> Scope:
        """A `key=value` folder within the input's own address makes no column."""
        below = [part for part in posixpath.dirname(uri).split("/") if "=" in part][above:]
        return {
            keys[fold(k)]: v for k, v in folder_values("/".join(below)).items() if fold(k) in keys
        }

    return [Piece(uri, size, values(uri)) for uri, size in sorted(sizes.items())]


def _address(encoded: str) -> str:
    return re.sub(r"^file:/+", "file:/", unquote(encoded))

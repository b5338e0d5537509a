"""Plans a folder of files on Spark. It becomes a DataFrame only where Spark must read the rows."""

import posixpath
import re
from collections.abc import Iterator, Sequence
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
from bayes_spark.formats.detect import Located, glob_escaped
from bayes_spark.formats.folder import plan_folder
from bayes_spark.formats.listing import Partitions, list_files, partitions_of
from bayes_spark.formats.scan import Declined, Opened, Piece, Scan
from bayes_spark.formats.types import holds, table_type
from bayes_spark.options.reading import Reading
from bayes_spark.spark.failures import is_caused_by
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.read import settings
from bayes_spark.spark.read.filters import prune
from bayes_spark.spark.read.inference import inferred_schema
from bayes_spark.spark.read.query_plans import files_behind
from bayes_spark.spark.read.routes import SparkRoute, route_to
from bayes_spark.spark.runner import FrameInput, ScanInput, SparkInput
from bayes_spark.spark.session import CHECKSUMS
from bayes_spark.spark.sql import literal, matches, quoted, scope_of, session_zone
from bayes_spark.spark.types import arrow_schema, check_kept, spark_schema
from bayes_spark.storage.arrow_files import arrow_path, client_filesystem
from bayes_spark.storage.partitions import Scope, folder_values

_READING = {"mode": "FAILFAST", CHECKSUMS: "true"}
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

    def frame(
        self, scan: Scan, route: SparkRoute, types: StructType, columns: Sequence[str]
    ) -> DataFrame:
        """Spark reads the files itself, unless only pyarrow can read a column that is needed."""
        named = {*columns, *self.scope, *named_in(self.where or "", types.names)}
        if named.isdisjoint(scan.converted) or not named.isdisjoint(scan.doubts):
            own = [f for f in types if f.name in named or f.name not in scan.converted]
            return self.read_by_spark(StructType(own))
        check_kept(needed := StructType([field for field in types if field.name in named]))
        read = scan.reader(wanted := pa.schema(map(scan.schema.field, needed.names)))

        def decoded(opened: Opened) -> Iterator[pa.RecordBatch]:
            for batch in read(opened):
                arrays = [batch[field.name].cast(field.type) for field in wanted]
                yield pa.RecordBatch.from_arrays(arrays, wanted.names)

        return self.filtered(route.map(scan.pieces, decoded, needed))


def plan_path(spark: SparkSession, found: Located, options: Reading, hints: Hints) -> SparkInput:
    zone, is_csv = session_zone(spark), found.format == "csv"
    infers = not is_csv and spark.conf.get(_INFERS_KEYS) != "false"
    files = _files(spark, found)
    parts = partitions_of(files, options.partition, hints, zone, infers=infers)
    parts, is_settled = prune(spark, parts, options.where) if options.where else (parts, True)
    route = route_to(spark, [*parts.chosen, *parts.ends], options.reader, is_csv)
    scan = settings.other_matching(spark, found.format) or plan_folder(
        found, parts, route, options, hints, partial(open_folder, spark=spark)
    )
    known = [] if isinstance(scan, Declined) else _known_to_spark(spark, found, scan, parts)
    scan = settings.other_matching(spark, found.format, known) or scan
    shared: dict[str, Any] = {"origin": found.origin, "locations": (found.folder.uri,)}
    if isinstance(scan, Declined):
        types, gaps = inferred_schema(spark, found, parts, hints.expected or {})
        rows = _Rows(spark, found, parts, _scope(spark, types, parts, options), options.where)
        schema = Schema(arrow_schema(types), parts.keys.names, zone=zone)
        shared |= {"schema": schema, "scope": rows.scope, "gaps": gaps}
        return FrameInput(spark, types.fields, rows.read_by_spark(types), scan.reason, **shared)

    stored = pa.schema(f for f in scan.schema if not is_csv and f.name not in parts.keys.names)
    scan = _retyped(scan, known).doubting(settings.session_doubts(spark, stored))
    types = spark_schema(scan.schema, known)
    rows = _Rows(spark, found, parts, _scope(spark, types, parts, options), options.where)
    schema = Schema(scan.schema, parts.keys.names, scan.notations, zone)
    shared["origin"] |= scan.origin
    shared |= {"schema": schema, "scope": rows.scope, "gaps": scan.gaps}
    opened = ScanInput(spark, known, scan, route, partial(rows.frame, scan, route, types), **shared)
    is_settled = is_settled and set(rows.scope) <= set(parts.scope)
    return opened if is_settled else _with_filter(opened, files)


def _with_filter(opened: ScanInput, files: Sequence[Piece]) -> ScanInput:
    """Spark's plan has the terms on rows as its filter, and chooses files by those on keys."""
    listed = files_behind(opened.frame_of([]))
    chosen = set() if isinstance(listed, Declined) else {arrow_path(p.uri) for p in listed.pieces}
    if isinstance(listed, Declined) or not chosen <= {arrow_path(piece.uri) for piece in files}:
        return replace(opened, comparisons=None)
    pieces = [piece for piece in opened.scan.pieces if arrow_path(piece.uri) in chosen]
    scan = replace(opened.scan, pieces=pieces)
    return replace(opened, scan=scan, comparisons=listed.comparisons_for(scan))


def _known_to_spark(
    spark: SparkSession, found: Located, scan: Scan, parts: Partitions
) -> list[StructField]:
    """Spark's own view of the columns that are more to it than their Arrow type, as vectors are."""
    retypes = settings.retypes_parquet(spark)
    known: dict[str, StructField] = {}
    for layout, uri in scan.layouts.items():
        names = set(layout.schema.names) if retypes else {*layout.annotated, *layout.doubts}
        if names := names.intersection(scan.schema.names).difference(parts.keys.names, known):
            schema = spark.read.load(glob_escaped(uri), found.format).schema
            known |= {field.name: field for field in schema if field.name in names}
    return list(known.values())


def _retyped(scan: Scan, known: Sequence[StructField]) -> Scan:
    for column in arrow_schema(StructType(list(known))):
        place = scan.schema.get_field_index(column.name)
        if not holds(table_type(column.type), scan.schema.field(place).type):
            scan = scan.doubting({column.name: f'Spark reads "{column.name}" as another type'})
        scan = replace(scan, schema=scan.schema.set(place, column))
    return scan


def _scope(spark: SparkSession, types: StructType, parts: Partitions, options: Reading) -> Scope:
    keys = {fold(name): name for name in parts.scope}
    if len(keys) == len(options.partition):
        return {keys[fold(key)]: parts.scope[keys[fold(key)]] for key in options.partition}
    plain = StructType(
        [field for field in types if type(field.dataType).__module__.startswith("pyspark")]
    )
    return scope_of(spark.createDataFrame([], plain), options.partition)


def _files(spark: SparkSession, found: Located) -> list[Piece]:
    storage = client_filesystem(spark, found.folder.uri)
    if storage is not None and not settings.filters_paths(spark):
        files = list_files(storage, found.address, found.is_pattern)
        if not isinstance(files, Declined):
            return files
    try:
        listed = spark.read.format("binaryFile").load(found.pattern)
        own = listed.columns
    except AnalysisException as error:
        if not is_caused_by(error, "PATH_NOT_FOUND"):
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

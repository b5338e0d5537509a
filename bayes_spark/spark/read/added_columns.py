"""How a Parquet table differs from its first file, the only one that Spark looks at.

Merging every footer would cost a job on each run. Comparing a few costs none unless they differ.
"""

import posixpath
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructField, StructType

from bayes_spark.formats.detect import glob_escaped
from bayes_spark.storage.arrow_files import arrow_filesystem, arrow_path
from bayes_spark.storage.partitions import NULL_FOLDER

#: A stored type and a wider one, as which Spark 4 can read it.
_WIDENINGS = {
    ("float", "double"),
    *((narrow, wide) for narrow in ("tinyint", "smallint", "int") for wide in ("bigint", "double")),
}


class Footers:
    """The schemas of one table's files, where pyarrow can read them."""

    def __init__(self, spark: SparkSession, first: str) -> None:
        self._storage = arrow_filesystem(spark, first)
        self._read: dict[str, pa.Schema | None] = {}

    def schema(self, file: str) -> pa.Schema | None:
        if self._storage is not None and file not in self._read:
            try:
                self._read[file] = pq.read_schema(arrow_path(file), filesystem=self._storage)
            except (OSError, pa.ArrowException):  # Spark may yet read it, or says what is wrong.
                self._read[file] = None
        return self._read.get(file)

    def alike(self, file: str, other: str) -> bool:
        one, two = self.schema(file), self.schema(other)
        return file == other or (one is not None and two is not None and one.equals(two))

    def untyped(self, files: Sequence[str]) -> set[str]:
        """The columns that have the null type in every one of these files."""
        names: set[str] = set()
        for index, file in enumerate(files):
            own = {field.name for field in self.schema(file) or () if pa.types.is_null(field.type)}
            if not (names := names & own if index else own):
                break
        return names


def with_later_columns(
    frame: DataFrame, footers: Footers, files: Sequence[str], chosen: Sequence[str]
) -> StructType:
    """The frame's schema and the last file's further columns, in the first chosen file's types."""
    spark, schema = frame.sparkSession, frame.schema
    first, last, own = files[0], _last(files), (chosen or files)[0]
    latest = None
    if not footers.alike(first, last) and footers.schema(last) is not None:
        latest = spark.read.parquet(glob_escaped(last)).schema
        schema = merged(schema, latest)
    if footers.alike(first, own):
        return schema
    if latest is None or not footers.alike(last, own):
        latest = spark.read.parquet(glob_escaped(own)).schema
    return merged(schema, latest, retype=True, widens=not spark.version.startswith("3."))


def _last(files: Sequence[str]) -> str:
    """The last file of the last folder, where `day=10` follows `day=9` and null comes first."""

    def order(folder: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), folder.replace(NULL_FOLDER, ""))

    last_in = {posixpath.dirname(file): file for file in sorted(files)}
    return last_in[max(last_in, key=order)]


def merged(
    old: StructType, new: StructType, *, retype: bool = False, widens: bool = False
) -> StructType:
    """A column that both have keeps its old name, and its old type unless `retype`.

    Where Spark `widens`, a narrower new type gives way, so that a kept column's does not change.
    """
    added = {field.name.lower(): field for field in new}
    fields = []
    for field in old:
        dtype, later = field.dataType, added.pop(field.name.lower(), field).dataType
        if isinstance(dtype, StructType) and isinstance(later, StructType):
            dtype = merged(dtype, later, retype=retype, widens=widens)
        elif retype and not (widens and (later.simpleString(), dtype.simpleString()) in _WIDENINGS):
            dtype = later
        fields.append(StructField(field.name, dtype, field.nullable, field.metadata))
    return StructType([*fields, *added.values()])

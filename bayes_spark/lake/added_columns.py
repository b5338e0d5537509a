"""Columns that a Parquet table gained after its first file, the only one that Spark looks at.

Merging every footer would cost a job on each run. Comparing two costs none unless they differ.
"""

import posixpath
import re
from collections.abc import Sequence
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField, StructType

from bayes_spark.lake.arrow_storage import arrow_filesystem, arrow_path
from bayes_spark.lake.formats import glob_escaped
from bayes_spark.lake.partitions import NULL_FOLDER


def with_added_columns(frame: DataFrame, files: Sequence[str]) -> StructType:
    """The frame's schema, and the further columns of the last of its `inputFiles`."""
    if len(files) < 2:
        return frame.schema
    spark, first, last = frame.sparkSession, unquote(min(files)), unquote(_last(files))
    storage = arrow_filesystem(spark, first)
    if storage is None:
        return frame.schema
    try:
        old, new = (pq.read_metadata(arrow_path(f), filesystem=storage) for f in (first, last))
    except (OSError, pa.ArrowException):  # Spark may yet read them, or else says what is wrong.
        return frame.schema
    if old.schema.equals(new.schema):
        return frame.schema
    return _merged(frame.schema, spark.read.parquet(glob_escaped(last)).schema)


def _last(files: Sequence[str]) -> str:
    """The last file of the last folder, where `day=10` follows `day=9` and null comes first."""

    def order(folder: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), folder.replace(NULL_FOLDER, ""))

    last_in = {posixpath.dirname(file): file for file in sorted(files)}
    return last_in[max(last_in, key=order)]


def _merged(old: StructType, new: StructType) -> StructType:
    """A column that both have keeps its old name and type."""
    added = {field.name.lower(): field for field in new}
    fields = []
    for field in old:
        dtype, later = field.dataType, added.pop(field.name.lower(), field).dataType
        if isinstance(dtype, StructType) and isinstance(later, StructType):
            dtype = _merged(dtype, later)
        fields.append(StructField(field.name, dtype, field.nullable, field.metadata))
    return StructType([*fields, *added.values()])

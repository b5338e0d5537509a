"""Parquet files that tasks write with pyarrow, as Spark would have written them.

This spares the rows a crossing into the JVM. Each attempt's files have names of their own, and
only those that a finished task reports are published, so a retried task adds nothing twice.
"""

import posixpath
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem

from bayes_spark.features.values import distinct
from bayes_spark.storage.arrow_files import arrow_filesystem, arrow_path
from bayes_spark.storage.partitions import folder_name

_CODECS = {"snappy": "snappy", "zstd": "zstd", "gzip": "gzip", "uncompressed": "none"}
#: The types whose values Spark and `text` spell alike in a folder's name.
_FOLDER_TYPES = ("string", "boolean", "tinyint", "smallint", "int", "bigint", "date")


@dataclass(frozen=True)
class TaskWriter:
    files: FileSystem
    root: str
    partition_columns: tuple[str, ...]
    codec: str
    footer: dict[str, str]

    @classmethod
    def of(
        cls, spark: Any, uri: str, schema: Any, partition_columns: Sequence[str]
    ) -> "TaskWriter | None":
        """For rows of this Spark schema, or None where only Spark can write them."""
        files = arrow_filesystem(spark, uri, writes=True)
        codec = _CODECS.get(spark.conf.get("spark.sql.parquet.compression.codec").lower())
        keys = [schema[name].dataType.simpleString() for name in partition_columns]
        if files is None or codec is None or not set(keys) <= set(_FOLDER_TYPES):
            return None
        if not hasattr(pq.ParquetWriter, "add_key_value_metadata"):  # It came with pyarrow 17.
            return None
        stored = type(schema)([field for field in schema if field.name not in partition_columns])
        footer = {
            "org.apache.spark.sql.parquet.row.metadata": stored.json(),
            # Without a version, Spark 3 suspects old dates of being in the legacy calendar.
            "org.apache.spark.version": spark.version,
        }
        return cls(files, arrow_path(uri), tuple(partition_columns), codec, footer)

    def write(self, batches: Iterable[pa.RecordBatch]) -> list[str]:
        """A file for each run of rows in one partition. Returns their paths below the root."""
        written = []
        runs = (run for batch in batches for run in self._runs(batch))
        for folder, group in groupby(runs, itemgetter(0)):
            path = posixpath.join(folder, f"part-{uuid.uuid4().hex}.c000.parquet")
            self._write_file(f"{self.root}/{path}", map(itemgetter(1), group))
            written.append(path)
        return written

    def _runs(self, batch: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
        changes = np.zeros(len(batch) - 1, bool)
        for name in self.partition_columns:
            indices = distinct(batch.column(name))[1]
            changes |= indices[1:] != indices[:-1]
        stored = [i for i, n in enumerate(batch.schema.names) if n not in self.partition_columns]
        for start, stop in pairwise([0, *(np.flatnonzero(changes) + 1), len(batch)]):
            keys = [(name, batch.column(name)[start].as_py()) for name in self.partition_columns]
            yield "/".join(folder_name(*key) for key in keys), batch.select(stored)[start:stop]

    def _write_file(self, path: str, batches: Iterator[pa.RecordBatch]) -> None:
        first = next(batches)
        if self.files.type_name == "local":
            self.files.create_dir(posixpath.dirname(path))
        leaves = _leaf_types(first.schema)
        with pq.ParquetWriter(
            path,
            first.schema,
            self.files,
            compression=self.codec,
            use_dictionary=[leaf for leaf, dtype in leaves.items() if dtype != "DOUBLE"],
            write_statistics=first.schema.names,  # Nested columns prune nothing.
            store_schema=False,
        ) as writer:
            writer.add_key_value_metadata(self.footer)
            writer.write_batch(first)
            for batch in batches:
                writer.write_batch(
                    batch if batch.schema == first.schema else batch.cast(first.schema)
                )


def _leaf_types(schema: pa.Schema) -> dict[str, str]:
    """The path and physical type of each column that Parquet stores."""
    sink = pa.BufferOutputStream()
    pq.write_metadata(schema, sink)
    stored = pq.read_metadata(pa.BufferReader(sink.getvalue())).schema
    return {leaf.path: leaf.physical_type for leaf in map(stored.column, range(len(stored)))}

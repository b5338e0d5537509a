"""The direct source: each task reads its share of the Parquet files with pyarrow."""

import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import ceil

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from bayes_spark.features.batch import rebatch
from bayes_spark.formats.parquet import FooterCheck, Piece, read_piece, share_out
from bayes_spark.spark.read.scan import NotDirect, plain_scan
from bayes_spark.spark.tasks import Work, in_tasks
from bayes_spark.storage.arrow_files import arrow_filesystem, arrow_path

_BYTES_PER_TASK = 2**28
_FOOTER_THREADS = 16


@dataclass(frozen=True)
class DirectBatches:
    """Each share is pickled apart, so that a task unpacks only its own."""

    spark: SparkSession
    files: FileSystem
    schema: pa.Schema
    shares: tuple[bytes, ...]

    name = "direct"

    @classmethod
    def of(cls, frame: DataFrame, wanted: pa.Schema) -> "DirectBatches":
        """Raises NotDirect unless the tasks would read exactly what Spark reads."""
        scan, spark = plain_scan(frame), frame.sparkSession
        roots = {uri.split("/")[2] if "://" in uri else "": uri for uri, _ in scan.files}
        if len(roots) != 1:
            raise NotDirect("its files are in several stores" if roots else "it has no files")
        files = arrow_filesystem(spark, *roots.values())
        if files is None:
            raise NotDirect("pyarrow cannot open its storage")
        stored = pa.schema(field for field in wanted if field.name not in scan.partition_columns)
        check = FooterCheck(stored, scan.rebases_dates)

        def row_groups(file: tuple[str, dict]) -> list[tuple[Piece, int]]:
            path = arrow_path(file[0])
            try:
                footer = pq.read_metadata(path, filesystem=files)
                problem = check.disagreement(footer)
            except (OSError, pa.ArrowException):
                problem = f"pyarrow cannot read {path}"
            if problem:
                raise NotDirect(problem)
            groups = enumerate(map(footer.row_group, range(footer.num_row_groups)))
            return [
                (Piece(path, (i,), file[1]), g.total_byte_size) for i, g in groups if g.num_rows
            ]

        with ThreadPoolExecutor(1 if files.type_name == "local" else _FOOTER_THREADS) as pool:
            groups = [group for found in pool.map(row_groups, scan.files) for group in found]
        cores = spark.sparkContext.defaultParallelism
        waves = ceil(sum(size for _, size in groups) / _BYTES_PER_TASK / cores)
        shares = share_out(groups, max(waves, 1) * cores) or [[]]
        return cls(spark, files, wanted, tuple(map(pickle.dumps, shares)))

    @property
    def tasks(self) -> int:
        return len(self.shares)

    def map(self, columns: Sequence[str], work: Work, result: StructType) -> DataFrame:
        wanted = pa.schema(map(self.schema.field, columns))
        task = partial(_on_share, self.files, self.shares, wanted, work)
        return in_tasks(self.spark.range(0, self.tasks, 1, self.tasks), task, result)

    def pin(self) -> "DirectBatches":
        return self

    def release(self) -> None:
        pass


def _on_share(
    files: FileSystem,
    shares: Sequence[bytes],
    wanted: pa.Schema,
    work: Work,
    numbers: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    own = [shares[number] for batch in numbers for number in batch.column(0).to_pylist()]
    pieces = (piece for share in own for piece in pickle.loads(share))
    return work(rebatch(batch for piece in pieces for batch in read_piece(files, piece, wanted)))

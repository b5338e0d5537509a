"""Runs work in Spark's Python workers, which are reused, and may run the caller's tasks too."""

import gc
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, TypeAlias
from zipimport import zipimporter

import pyarrow as pa

from bayes_spark.lake.inlet import Inlet

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

#: All of one task's batches in, and its result out.
Work: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]


def in_tasks(frame: "DataFrame", work: Work, result: "StructType") -> "DataFrame":
    """`mapInArrow`, with no stall, and without most of what Spark spends between two tasks."""
    return frame.mapInArrow(partial(_run, work), result)


def _run(work: Work, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    # Arrow's own allocator returns each batch's pages to the system, and must then fault them in.
    pool = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        inlet = Inlet(batches)
        for result in work(inlet):
            with inlet.sending():
                yield result
    finally:
        pa.set_memory_pool(pool)
    _forget_zip_importers()
    _spare_modules_from_collection()


def _forget_zip_importers() -> None:
    """Before a task, Spark has each of them read its archive's index again, its own jar's too.
    Python makes one anew, from the index that it holds, when an import needs it."""
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]


@cache
def _spare_modules_from_collection() -> None:
    """After a task, Spark looks for garbage among all objects, and most are those of modules."""
    gc.collect()
    gc.freeze()

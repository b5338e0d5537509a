"""The storage that pyarrow can open with the same access as Spark."""

from typing import Any

from pyarrow import fs

from bayes_spark.lake.files import scheme


def arrow_filesystem(spark: Any, uri: str) -> fs.FileSystem | None:
    """A file system that can be sent to tasks, or None if pyarrow cannot open this storage."""
    return fs.LocalFileSystem() if scheme(uri) == "file" else None


def arrow_path(uri: str) -> str:
    """The path, as that file system takes it, of an address as Hadoop writes it."""
    path = uri.partition(":")[2]
    return "/" + path.lstrip("/") if scheme(uri) == "file" else path.lstrip("/")

"""The storage that pyarrow can open with the same access as Spark."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pyarrow import fs

from bayes_spark.storage.files import scheme
from bayes_spark.storage.object_store import create_once
from bayes_spark.storage.s3 import arrow_arguments, bucket_settings, client_arguments


def arrow_filesystem(spark: Any, uri: str, *, writes: bool = False) -> fs.FileSystem | None:
    """A file system that can be sent to tasks, or None if only Spark can open this storage."""
    if scheme(uri) == "file":
        return fs.LocalFileSystem()
    if not _is_bucket(uri) or getattr(spark, "_jsparkSession", None) is None:
        return None
    arguments = arrow_arguments(bucket_settings(spark, _bucket(uri)), writes)
    return None if arguments is None else fs.S3FileSystem(**arguments)


def client_filesystem(spark: Any, uri: str) -> fs.FileSystem | None:
    """A file system for the driver. A Spark Connect client brings credentials of its own."""
    if not _is_bucket(uri) or getattr(spark, "_jsparkSession", None) is not None:
        return arrow_filesystem(spark, uri)
    if (arguments := client_arguments(spark, _bucket(uri))) is None:
        return None
    try:
        region = arguments.pop("region", None) or fs.resolve_s3_region(_bucket(uri))
    except OSError:
        return None
    return fs.S3FileSystem(region=region, **arguments)


def _bucket(uri: str) -> str:
    return arrow_path(uri).partition("/")[0]


def _is_bucket(uri: str) -> bool:
    return scheme(uri) == "s3a" and hasattr(fs, "S3FileSystem") and "@" not in _bucket(uri)


def arrow_path(uri: str) -> str:
    """The path, as that file system takes it, of an address as Hadoop writes it."""
    if not scheme(uri):
        return uri
    path = uri.partition(":")[2]
    return "/" + path.lstrip("/") if scheme(uri) == "file" else path.lstrip("/")


@dataclass(frozen=True)
class BucketFolder:
    """A folder in an object store, for Spark Connect, whose client has no Hadoop."""

    files: fs.FileSystem
    uri: str

    def exists(self, path: str = "") -> bool:
        return self._type(path) != fs.FileType.NotFound

    def is_file(self, path: str = "") -> bool:
        return self._type(path) == fs.FileType.File

    def children(self, path: str = "") -> dict[str, bool]:
        return {entry.base_name: not entry.is_file for entry in self._list(path)}

    def write_times(self, path: str) -> dict[str, float]:
        return {e.base_name: e.mtime_ns / 1e9 for e in self._list(path) if e.is_file}

    def read(self, path: str, limit: int = -1) -> bytes | None:
        if not self.is_file(path):
            return None
        with self.files.open_input_file(self._at(path)) as file:
            return file.read(None if limit < 0 else limit)

    def write(self, path: str, content: bytes) -> None:
        with self.files.open_output_stream(self._at(path), compression=None) as file:
            file.write(content)

    def create(self, path: str, content: bytes) -> bool:
        def upload() -> bool:
            self.write(path, content)
            return True

        return create_once(self, path, upload)

    def move(self, source: str, target: str) -> None:
        if self.is_file(source):
            self.files.move(self._at(source), self._at(target))

    def delete(self, path: str) -> None:
        remove = self.files.delete_file if self.is_file(path) else self.files.delete_dir
        with suppress(FileNotFoundError):
            if self.exists(path):
                remove(self._at(path))

    def _list(self, path: str) -> list[fs.FileInfo]:
        return self.files.get_file_info(fs.FileSelector(self._at(path), allow_not_found=True))

    def _type(self, path: str) -> fs.FileType:
        return self.files.get_file_info(self._at(path)).type

    def _at(self, path: str) -> str:
        return posixpath.join(arrow_path(self.uri), path).rstrip("/")

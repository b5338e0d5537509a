"""Opens a folder on any storage that Spark can reach, through Hadoop where it must."""

import posixpath
import uuid
from typing import Any

from bayes_spark.errors import BayesError
from bayes_spark.storage.files import Folder, expand_home, local_folder, redacted, room_in, scheme
from bayes_spark.storage.object_store import create_once

# An upload is seen whole or not at all, and a rename is a copy that excludes no other writer.
_OBJECT_STORES = ("s3", "s3a", "s3n", "gs")
_CONDITIONAL = "fs.option.create.conditional.overwrite"


def open_folder(uri: str, spark: Any) -> Folder:
    """A path without a scheme is on Spark's default file system, or local with no session."""
    uri = expand_home(uri)
    if scheme(uri) != "file" and getattr(spark, "_jvm", None) is not None:
        folder = HadoopFolder(spark, uri)
        if scheme(folder.uri) != "file":
            return folder
    if scheme(uri) in ("", "file"):
        return local_folder(uri)
    from bayes_spark.storage.arrow_files import BucketFolder, client_filesystem

    if spark is None or (files := client_filesystem(spark, uri)) is None:
        raise BayesError(
            f"{redacted(uri)} cannot be opened from a Spark Connect client. Give data as a "
            "DataFrame or as table:NAME, and keep models on local disk or under s3a://."
        )
    return BucketFolder(files, uri.rstrip("/"))


class HadoopFolder:
    def __init__(self, spark: Any, uri: str) -> None:
        self._jvm = spark._jvm
        self._path_class = self._jvm.org.apache.hadoop.fs.Path
        root = self._path_class(uri)
        self._fs = root.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        self.uri: str = self._fs.makeQualified(root).toString()

    def exists(self, path: str = "") -> bool:
        return self._fs.exists(self._at(path))

    def is_file(self, path: str = "") -> bool:
        return self._fs.isFile(self._at(path))

    def children(self, path: str = "") -> dict[str, bool]:
        if not self._fs.isDirectory(self._at(path)):
            return {}
        return {s.getPath().getName(): s.isDirectory() for s in self._fs.listStatus(self._at(path))}

    def write_times(self, path: str) -> dict[str, float]:
        entries = self._fs.listStatus(self._at(path))
        return {s.getPath().getName(): s.getModificationTime() / 1000 for s in entries}

    def read(self, path: str, limit: int = -1) -> bytes | None:
        if not self.exists(path):
            return None
        size = self._fs.getFileStatus(self._at(path)).getLen()
        stream = self._fs.open(self._at(path))
        try:
            reader = self._jvm.org.apache.commons.io.IOUtils
            return bytes(reader.toByteArray(stream, size if limit < 0 else min(size, limit)))
        finally:
            stream.close()

    def write(self, path: str, content: bytes) -> None:
        if scheme(self.uri) in _OBJECT_STORES:
            _send(self._fs.create(self._at(path), True), content)
        elif not self.create(path, content):
            self.delete(path)
            self.create(path, content)

    def create(self, path: str, content: bytes) -> bool:
        if self.exists(path):
            return False
        if scheme(self.uri) in _OBJECT_STORES:
            return create_once(self, path, lambda: self._upload_new(path, content))
        draft = posixpath.join(posixpath.dirname(path), f".{uuid.uuid4().hex}.draft")
        try:
            with room_in(self.uri):
                _send(self._fs.create(self._at(draft), False), content)
                return self._fs.rename(self._at(draft), self._at(path))
        finally:
            self._fs.delete(self._at(draft), False)

    def move(self, source: str, target: str) -> None:
        if self.exists(source):
            self._fs.mkdirs(self._at(target).getParent())
            # A move that copies may have been cut short after the copy.
            if not self._fs.rename(self._at(source), self._at(target)) and not self.exists(target):
                raise OSError(f"Could not move {source} to {target} in {self.uri}")

    def delete(self, path: str) -> None:
        self._fs.delete(self._at(path), True)

    def _upload_new(self, path: str, content: bytes) -> bool:
        """From Hadoop 3.4.2, S3 itself can refuse a writer that stalled until its lease lapsed."""
        upload = self._fs.createFile(self._at(path)).overwrite(False).recursive()
        if self._fs.hasPathCapability(self._at(path), _CONDITIONAL):
            upload = upload.must(_CONDITIONAL, True)
        try:
            _send(upload.build(), content)
        except Exception:
            if not self.exists(path):
                raise
            # After a lost reply the client uploads again, and fails against its own upload.
            return self.read(path) == content
        return True

    def _at(self, path: str) -> Any:
        return self._path_class(f"{self.uri}/{path}" if path else self.uri)


def _send(stream: Any, content: bytes) -> None:
    # Not closed after a failure: on an object store, closing would publish the part written.
    stream.write(bytearray(content))
    stream.close()

"""Opens a folder on any storage that Spark can reach, through Hadoop where it must."""

import posixpath
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from bayes_spark.errors import BayesError
from bayes_spark.storage.files import Folder, expand_home, local_folder, redacted, room_in, scheme
from bayes_spark.storage.object_store import create_once

#: Here a rename is one step, and of two writers that rename to one name, just one succeeds.
_RENAME_ATOMICALLY = ("hdfs", "webhdfs", "swebhdfs")
#: Here an upload is seen whole or not at all. Anywhere else a file is written aside and renamed.
_UPLOAD_WHOLE = ("s3", "s3a", "s3n", "gs", "oss", "cosn", "obs")
_CONDITIONAL = "fs.option.create.conditional.overwrite"


def open_folder(uri: str, spark: Any) -> Folder:
    """A path without a scheme is on Spark's default file system, or local with no session."""
    if not (uri := expand_home(uri)):
        raise BayesError("An address is empty. Give a path or a URI.")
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
        self._jvm, self._gateway = spark._jvm, spark.sparkContext._gateway
        self._path_class = self._jvm.org.apache.hadoop.fs.Path
        root = self._path_class(uri)
        self._settings = spark._jsparkSession.sessionState().newHadoopConf()
        self._fs = root.getFileSystem(self._settings)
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
        if scheme(self.uri) in _UPLOAD_WHOLE:
            _send(self._fs.create(self._at(path), True), content)
            return
        hadoop = self._jvm.org.apache.hadoop.fs
        rename = getattr(hadoop, "Options$Rename")
        overwrite = self._gateway.new_array(rename, 1)
        overwrite[0] = rename.OVERWRITE
        with self._draft(path, content) as draft:
            real = self._fs.resolvePath(draft)  # A mount would delete first, even on HDFS.
            target = hadoop.Path(real.getParent(), self._at(path).getName())
            hadoop.FileUtil.rename(real.getFileSystem(self._settings), real, target, overwrite)

    def create(self, path: str, content: bytes) -> bool:
        def rename_in() -> bool:
            with self._draft(path, content) as draft:
                return self._rename(draft, path) or self.read(path) == content  # A lost reply.

        if self.exists(path):
            return False
        if scheme(self.uri) in _RENAME_ATOMICALLY:
            return rename_in()
        is_whole = scheme(self.uri) in _UPLOAD_WHOLE
        return create_once(
            self, path, partial(self._upload_new, path, content) if is_whole else rename_in
        )

    def move(self, source: str, target: str) -> None:
        if self.exists(source):
            self._fs.mkdirs(self._at(target).getParent())
            self._rename(self._at(source), target)

    def delete(self, path: str) -> None:
        self._fs.delete(self._at(path), True)

    def _rename(self, source: Any, target: str) -> bool:
        """False if the target is there, as after a move that copies and was cut short."""
        try:
            if self._fs.rename(source, self._at(target)):
                return True
            raise OSError(f"Could not move {source.getName()} to {target} in {redacted(self.uri)}")
        except Exception:
            if not self.exists(target):
                raise
        return False

    @contextmanager
    def _draft(self, path: str, content: bytes) -> Iterator[Any]:
        draft = self._at(posixpath.join(posixpath.dirname(path), f".{uuid.uuid4().hex}.draft"))
        try:
            with room_in(self.uri):
                _send(self._fs.create(draft, False), content)
                yield draft
        finally:
            self._fs.delete(draft, False)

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

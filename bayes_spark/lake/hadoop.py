"""A folder reached through the Hadoop file system of Spark's driver."""

import posixpath
import uuid
from typing import Any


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
        if not self.create(path, content):
            self.delete(path)
            self.create(path, content)

    def create(self, path: str, content: bytes) -> bool:
        if self.exists(path):
            return False
        draft = posixpath.join(posixpath.dirname(path), f".{uuid.uuid4().hex}.draft")
        stream = self._fs.create(self._at(draft), False)
        try:
            stream.write(bytearray(content))
        finally:
            stream.close()
        renamed = self._fs.rename(self._at(draft), self._at(path))
        if not renamed:
            self.delete(draft)
        return renamed

    def move(self, source: str, target: str) -> None:
        if self.exists(source):
            self._fs.mkdirs(self._at(target).getParent())
            # A move that copies may have been cut short after the copy.
            if not self._fs.rename(self._at(source), self._at(target)) and not self.exists(target):
                raise OSError(f"Could not move {source} to {target} in {self.uri}")

    def delete(self, path: str) -> None:
        self._fs.delete(self._at(path), True)

    def _at(self, path: str) -> Any:
        return self._path_class(f"{self.uri}/{path}" if path else self.uri)

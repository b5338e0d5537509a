"""What a folder offers on any storage, and the folder on local disk."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bayes_spark.errors import BayesError

_FULL = re.compile(r"No space left on device|[Qq]uota ?[Ee]xceeded|File too large")


class DiskFullError(BayesError, OSError):
    exit_status = 1


@contextmanager
def room_in(uri: str) -> Iterator[None]:
    """Report a full disk plainly, whether this process met it, or a task or the JVM did."""
    try:
        yield
    except BayesError:
        raise
    except Exception as error:
        if not (found := _FULL.search(str(error))):
            raise
        raise DiskFullError(
            f"There is no room to write {shown(uri)}: {found[0]}. "
            "Nothing was lost. Free some space, and run this again."
        ) from None


class Folder(Protocol):
    """Paths are relative to the folder and use `/`. The empty path is the folder itself."""

    @property
    def uri(self) -> str:
        """Absolute, with a scheme, as Spark takes it."""

    def exists(self, path: str = "") -> bool: ...

    def is_file(self, path: str = "") -> bool: ...

    def children(self, path: str = "") -> dict[str, bool]:
        """Each entry's name, and whether it is a folder. Empty for a file, or nothing."""

    def read(self, path: str, limit: int = -1) -> bytes | None:
        """The content, or its first `limit` bytes; None if there is no such file."""

    def write(self, path: str, content: bytes) -> None:
        """Write a file that a reader sees whole or not at all."""

    def create(self, path: str, content: bytes) -> bool:
        """As `write`, but only if no such file exists. Of two racing writers, one wins."""

    def move(self, source: str, target: str) -> None:
        """Move a file, unless it has gone already."""

    def delete(self, path: str) -> None:
        """Remove a file or a tree, unless it has gone already."""


def scheme(uri: str) -> str:
    match = re.match(r"([a-zA-Z][\w+.-]+):/", uri)
    return match[1].lower() if match else ""


def redacted(uri: str) -> str:
    """The address without a password, fit for a log or a model."""
    return re.sub(r"(://)[^/@\s:]*:[^@\s]*@", r"\1", uri)


def shown(uri: str) -> str:
    """The address as a message gives it."""
    return redacted(uri).removeprefix("file:")


def expand_home(uri: str) -> str:
    """A path that starts with `~` as a local address; any other unchanged."""
    path = os.path.expanduser(uri)
    return uri if path == uri else f"file:{path}"


def local_folder(uri: str) -> "LocalFolder":
    """For a path, or an address that starts with `file:`."""
    return LocalFolder(Path(os.path.abspath(re.sub(r"^file:(//)?", "", expand_home(uri)))))


def is_hidden(name: str) -> bool:
    """Whether Spark passes over this entry when it reads a table."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def is_within(inner: str, outer: str) -> bool:
    """Whether one absolute address is the other, or lies in it and is not hidden there."""
    path, root = (uri.rstrip("/") + "/" for uri in (inner, outer))
    return path.startswith(root) and not is_hidden(path.removeprefix(root).partition("/")[0])


def data_files(
    folder: Folder, path: str = "", enter: Callable[[str], bool] = lambda subfolder: True
) -> Iterator[str]:
    """The files that Spark would read below `path`, lazily and in order."""
    for name, is_folder in sorted(folder.children(path).items()):
        child = f"{path}/{name}" if path else name
        if not is_hidden(name) and (not is_folder or enter(child)):
            yield from data_files(folder, child, enter) if is_folder else [child]


@dataclass(frozen=True)
class LocalFolder:
    root: Path

    @property
    def uri(self) -> str:
        return f"file:{self.root.as_posix()}"

    def exists(self, path: str = "") -> bool:
        return (self.root / path).exists()

    def is_file(self, path: str = "") -> bool:
        return (self.root / path).is_file()

    def children(self, path: str = "") -> dict[str, bool]:
        try:
            with os.scandir(self.root / path) as entries:
                return {entry.name: entry.is_dir() for entry in entries}
        except (FileNotFoundError, NotADirectoryError):
            return {}

    def read(self, path: str, limit: int = -1) -> bytes | None:
        try:
            with open(self.root / path, "rb") as file:
                return file.read(limit)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, path: str, content: bytes) -> None:
        with self._draft(path, content) as draft:
            os.replace(draft, self.root / path)

    def create(self, path: str, content: bytes) -> bool:
        with self._draft(path, content) as draft:
            try:
                os.link(draft, self.root / path)
            except FileExistsError:
                return False
            except OSError:
                # Mounted object stores have no links; there, only the name is taken atomically.
                try:
                    (self.root / path).touch(exist_ok=False)
                except FileExistsError:
                    return False
                os.replace(draft, self.root / path)
        return True

    def move(self, source: str, target: str) -> None:
        (self.root / target).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            os.replace(self.root / source, self.root / target)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            if (self.root / path).is_dir():
                shutil.rmtree(self.root / path)
            else:
                (self.root / path).unlink()

    @contextmanager
    def _draft(self, path: str, content: bytes) -> Iterator[Path]:
        draft = (self.root / path).with_name(f".{uuid.uuid4().hex}.draft")
        with room_in(self.uri):
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                with open(draft, "wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                yield draft
            finally:
                draft.unlink(missing_ok=True)

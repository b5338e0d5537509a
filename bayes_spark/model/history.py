"""What a model keeps beside its tables: each partition's statistics, packed until needed."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bayes_spark import codec
from bayes_spark.errors import BayesError
from bayes_spark.features.values import text
from bayes_spark.model.migration import FORMAT, decode

#: Gives JSON, and the Arrow file of its large tables. Both are empty if they are lost.
Reader = Callable[[], tuple[bytes, bytes]]


@dataclass(frozen=True)
class Packed:
    """A value that is no part of a model's version, under the `name` of its files."""

    name: str
    read: Reader

    @classmethod
    def of(cls, value: Any, name: str | None = None) -> "Packed":
        tree, tables = codec.encode(value)
        document = {"format": FORMAT, "checksum": codec.checksum(tree, tables), "value": tree}
        return cls(name or codec.tree_digest(tree), _holding(json.dumps(document).encode(), tables))

    def unpacked(self) -> Any:
        """The value, or None if its files are missing or damaged."""
        document, tables = self.read()
        with suppress(ValueError, KeyError, TypeError):
            parsed = json.loads(document)
            if parsed["checksum"] == codec.checksum(parsed["value"], tables):
                return decode(parsed["value"], tables, parsed.get("format", 1))
        return None


@dataclass(frozen=True)
class Partition:
    """The statistics stay packed, and in a stored model unread, until an update needs them.

    `subtotals` are the merged statistics of the runs of partitions that end with this one.
    """

    key: tuple[Any, ...]
    rows: int
    digest: str
    read: Reader | None = field(default=None, compare=False, repr=False, metadata=codec.TRANSIENT)
    subtotals: tuple[Packed, ...] = field(
        default=(), compare=False, repr=False, metadata=codec.TRANSIENT
    )

    @classmethod
    def of(cls, key: tuple[Any, ...], rows: int, statistics: Mapping[str, Any]) -> "Partition":
        tree, tables = codec.encode({"format": FORMAT, **statistics})
        return cls(key, rows, codec.tree_digest(tree), _holding(json.dumps(tree).encode(), tables))

    def packed(self) -> tuple[bytes, bytes]:
        assert self.read is not None
        return self.read()

    def statistics(self) -> dict[str, Any]:
        document, tables = self.packed()
        with suppress(ValueError, KeyError, OSError):
            tree = json.loads(document)
            if codec.is_intact(tree, tables, self.digest):
                format = tree.pop("format", 1)
                return decode(tree, tables, format)
        raise BayesError(
            f"The model's stored statistics {self.digest} are missing or damaged. Restore them, "
            f"or update with the rows of the partition {', '.join(map(text, self.key))} again."
        )


def _holding(document: bytes, tables: bytes) -> Any:
    return partial(tuple, (document, tables))

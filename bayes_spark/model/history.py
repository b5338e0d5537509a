"""The statistics that an updatable model keeps for each partition."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bayes_spark import codec


@codec.stored("partition")
@dataclass(frozen=True)
class Partition:
    """The statistics stay packed, and in a stored model unread, until an update needs them."""

    key: tuple[Any, ...]
    rows: int
    digest: str
    read: Callable[[], tuple[bytes, bytes]] | None = field(
        default=None, compare=False, repr=False, metadata=codec.TRANSIENT
    )

    @classmethod
    def of(cls, key: tuple[Any, ...], rows: int, statistics: Mapping[str, Any]) -> "Partition":
        tree, tables = codec.encode(dict(statistics))
        packed = partial(tuple, (json.dumps(tree).encode(), tables))
        return cls(key, rows, codec.digest(dict(statistics)), packed)  # type: ignore[arg-type]

    def packed(self) -> tuple[bytes, bytes]:
        """JSON, and the Arrow file of its large tables."""
        assert self.read is not None
        return self.read()

    def statistics(self) -> dict[str, Any]:
        tree, tables = self.packed()
        return codec.decode(json.loads(tree), tables)

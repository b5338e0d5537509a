"""The statistics that an updatable model keeps for each partition."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bayes_spark import codec
from bayes_spark.errors import BayesError
from bayes_spark.features.values import text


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
        packed: Any = partial(tuple, (json.dumps(tree).encode(), tables))
        return cls(key, rows, codec.tree_digest(tree), packed)

    def packed(self) -> tuple[bytes, bytes]:
        """JSON, and the Arrow file of its large tables."""
        assert self.read is not None
        return self.read()

    def statistics(self) -> dict[str, Any]:
        document, tables = self.packed()
        with suppress(ValueError, KeyError, OSError):
            tree = json.loads(document)
            if codec.is_intact(tree, tables, self.digest):
                return codec.decode(tree, tables)
        raise BayesError(
            f"The model's stored statistics {self.digest} are missing or damaged. Restore them, "
            f"or update with the rows of the partition {', '.join(map(text, self.key))} again."
        )

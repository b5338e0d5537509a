"""Each row's sum over many tables, in few look-ups."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any

import numpy as np

from bayes_spark.stats.kernel import Codes, Family, combine

#: A family, and its numbers: (channels, codes of each member...), code 0 included.
Summand = tuple[Family, np.ndarray]

#: The numbers in a joined table, and in the rows summed at once. All three should stay in cache.
_JOINED_CELLS, _ROW_CELLS = 2**14, 2**15
#: So many tables have room to be joined in full, and more share that room.
_ROOM = 512
#: A table may join those that hold one of its features, and this many of the latest.
_LATEST = 16


@dataclass
class _Group:
    """Tables that are to be joined, their features, and how many codes those have together."""

    tables: list[Summand] = field(default_factory=list)
    features: set[int] = field(default_factory=set)
    span: int = 1


class TableSum:
    """Small tables are added up beforehand, into joined tables of several features.

    Which are joined depends on the tables alone, so a row has the same bits in any batch. So many
    `rivals`, this one included, share the memory.
    """

    def __init__(self, tables: Sequence[Summand], rivals: int = 1) -> None:
        self._tables, self._rivals = tables, rivals
        self._sizes = {i: n for own, t in tables for i, n in zip(own, t.shape[1:], strict=True)}
        self._channels = len(tables[0][1]) if tables else 1
        # NumPy takes rows of four numbers sooner than rows of three.
        self._width = self._channels + (self._channels == 3)
        cells = _JOINED_CELLS * _ROOM // max(len(tables) * rivals, _ROOM)
        self._joined = [self._sum_of(group) for group in self._groups(cells // self._width)]

    def __reduce__(self) -> tuple[Any, ...]:
        """The joined tables are quicker to make again than to send to a task."""
        return TableSum, (self._tables, self._rivals)

    def __call__(self, codes: Codes, rows: int) -> np.ndarray:
        """(channels, rows)."""
        placed = [
            (table, np.broadcast_to(combine(codes, self._sizes, members), rows))
            for members, table in self._joined
        ]
        sums, step = np.empty((self._channels, rows)), max(_ROW_CELLS // self._width, 256)
        for start in range(0, rows, step):
            total, found = np.zeros((2, min(step, rows - start), self._width))
            for table, cells in placed:
                total += table.take(cells[start : start + step], axis=0, out=found, mode="clip")
            sums[:, start : start + step] = total.T[: self._channels]
        return sums

    def _groups(self, most: int) -> list[_Group]:
        """Each table joins the group that it enlarges least, within `most` codes."""
        groups: list[_Group] = []
        homes: dict[int, _Group] = {}
        for family, table in sorted(self._tables, key=lambda own: -len(own[0])):
            growth = partial(self._growth, family)
            near = (*(homes[i] for i in family if i in homes), *groups[-_LATEST:])
            fitting = (own for own in near if growth(own) <= max(most // own.span, 1))
            if (group := min(fitting, key=growth, default=None)) is None:
                groups.append(group := _Group())
            group.span *= growth(group)
            group.tables.append((family, table))
            group.features.update(family)
            homes |= dict.fromkeys(family, group)
        return groups

    def _growth(self, family: Family, group: _Group) -> int:
        # A feature of one code counts as two, since an array can have only so many axes.
        return prod(max(self._sizes[i], 2) for i in family if i not in group.features)

    def _sum_of(self, group: _Group) -> tuple[list[int], np.ndarray]:
        """The members, and their joined table: (cells, width)."""
        members = sorted(group.features)
        total = np.zeros((*(self._sizes[i] for i in members), self._width))
        for family, table in group.tables:
            shape = [self._sizes[i] if i in family else 1 for i in members]
            by_code = table.transpose(*(np.argsort(family) + 1), 0).reshape(*shape, -1)
            total[..., : self._channels] += by_code
        return members, total.reshape(-1, self._width)

"""A model of tables, laid out so that one row takes a few NumPy calls however many they are."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.features.calendar import CalendarPart
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.encoding import Bins, Feature
from bayes_spark.features.events import CategoryReader, NotPlain, NumberReader
from bayes_spark.features.schema import Column
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.discriminant import DiscriminantBlock
from bayes_spark.model.tables import Table, tables_of


class EventTables:
    """A row's values become codes on axes, those become every feature's code, and those cells."""

    def __init__(
        self,
        tables: Sequence[Table],
        slanted: Sequence[DiscriminantBlock],
        columns: Sequence[Column],
        known: Mapping[str, pa.Array],
    ) -> None:
        self.owners: list[Any] = [table.owner for table in tables]
        self.owners += [scale for block in slanted for scale in block.scales]
        self._slanted = [
            (b, np.array([(s.low, s.high, s.centre, s.spread) for s in b.scales]).T)
            for b in slanted
        ]
        depths = {f: depth for t in tables for own in t.features for f, depth in _nested(own)}
        features = sorted(depths, key=depths.__getitem__)
        place = {feature: i for i, feature in enumerate(features)}
        plain = [feature for feature in features if not depths[feature]]
        self.readers: dict[str, NumberReader | CategoryReader] = {}
        for column in columns:
            if column.name in known:
                self.readers[column.name] = CategoryReader(column, known[column.name])
            else:
                own = [feature for feature in plain if feature.column == column.name]
                self.readers[column.name] = NumberReader(column, own)
        axes = [axis for reader in self.readers.values() for axis in reader.axes]
        at = {_axis_of(axis): i for i, axis in enumerate(axes)}
        self._axes = np.array([at[_axis_of(feature)] for feature in plain])
        maps = [axes[i].translate(f) for i, f in zip(self._axes, plain, strict=True)]
        self._codes, self._starts = np.concatenate(maps), _starts(list(map(len, maps)))

        # The pairs of one depth are all found in one search, each in its own stretch of the keys.
        self._pairs = []
        for _, level in groupby(features[len(plain) :], depths.get):
            pairs = [feature for feature in level if isinstance(feature, Crossed)]
            shifts = _starts([(f.first.size + 1) * (f.second.size + 1) for f in pairs])
            keys = [f.keys + shift for f, shift in zip(pairs, shifts, strict=True)]
            codes = [np.arange(1, f.size + 1) for f in pairs]
            sides = np.array([(place[f.first], f.second.size + 1, place[f.second]) for f in pairs])
            ends = np.concatenate([*keys, [2**63 - 1]]), np.concatenate([*codes, [0]])
            self._pairs.append((*sides.T.copy(), shifts, *ends))

        shape = max(len(table.features) for table in tables), len(tables)
        self._families, self._strides = np.zeros(shape, np.intp), np.zeros(shape, np.intp)
        for t, table in enumerate(tables):
            for i, feature in enumerate(table.features):
                self._families[i, t] = place[feature]
                self._strides[i, t] = np.prod(table.terms.shape[i + 2 :])
        cells = [table.terms.reshape(len(table.terms), -1).T for table in tables]
        self._cells, self._firsts = np.concatenate(cells).copy("C"), _starts(list(map(len, cells)))

    @classmethod
    def of(
        cls,
        blocks: Sequence[Block],
        columns: Sequence[Column],
        known: Mapping[str, pa.Array],
        shared: bool = False,
    ) -> "EventTables | None":
        """None unless the blocks are all sums of finite tables, or discriminants."""
        slanted = [block for block in blocks if isinstance(block, DiscriminantBlock)]
        found = [tables_of(b, shared) for b in blocks if not isinstance(b, DiscriminantBlock)]
        tables = [table for own in found for table in own or ()]
        if slanted and not tables:
            whole = Bins(slanted[0].columns[0], ())
            tables = [Table((whole,), np.zeros((len(slanted[0].heights), 2)), whole)]
        if None in found or not tables or not all(np.isfinite(t.terms).all() for t in tables):
            return None
        return cls(tables, slanted, columns, known)

    def terms(self, row: Mapping[str, Any]) -> np.ndarray:
        """(owners, classes). Raises `NotPlain` for a row that needs a batch."""
        on_axes: list[int] = []
        try:
            for name, reader in self.readers.items():
                reader.read(row[name], on_axes)
        except KeyError:
            raise NotPlain from None
        codes = self._codes[np.array(on_axes)[self._axes] + self._starts]
        for first, width, second, shifts, keys, own in self._pairs:
            sought = codes[first] * width + codes[second] + shifts
            places = keys.searchsorted(sought)
            codes = np.concatenate([codes, own[places] * (keys[places] == sought)])
        cells = (codes[self._families] * self._strides).sum(axis=0) + self._firsts
        terms = self._cells.take(cells, axis=0)
        for block, (low, high, centre, spread) in self._slanted:
            readers: Any = self.readers
            numbers = np.array(
                [readers[s.column].number(row[s.column]) for s in block.scales], float
            )
            present = numbers == numbers
            values = np.where(
                present, (np.minimum(np.maximum(numbers, low), high) - centre) / spread, 0
            )
            residuals = block.coefficients[..., 1:] @ values + block.coefficients[..., 0]
            own = (block.heights - block.steepness * np.log1p(residuals**2)) * present
            terms = np.concatenate([terms, own.T])
        return terms


def _nested(feature: Feature) -> Iterator[tuple[Feature, int]]:
    """The feature and all that it is crossed from, each with its depth."""
    sides = (feature.first, feature.second) if isinstance(feature, Crossed) else ()
    within = [pair for side in sides for pair in _nested(side)]
    yield from within
    yield feature, max((depth + 1 for _, depth in within), default=0)


def _axis_of(feature: Feature) -> object:
    return feature if isinstance(feature, CalendarPart) else feature.column


def _starts(sizes: list[int]) -> np.ndarray:
    return np.cumsum([0, *sizes[:-1]])

"""Joint counts of the class and families of features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Categories, Feature, Groups
from bayes_spark.stats.kernel import Family, count_families
from bayes_spark.stats.narrowing import naming


@dataclass(frozen=True)
class Counts:
    """Every family's table, flattened side by side in `cells`: (classes, cells)."""

    classes: Classes
    features: tuple[Feature, ...]
    families: tuple[Family, ...]
    cells: np.ndarray

    def __getitem__(self, family: Family) -> np.ndarray:
        """(classes, codes of the first feature, codes of the second, ...), code 0 included.

        The features may be named in any order.
        """
        counted, place, shape = self._places[tuple(sorted(family))]
        table = self.cells[:, place].reshape(shape)
        if counted == family:
            return table
        return table.transpose(0, *(1 + counted.index(i) for i in family))

    def __contains__(self, family: Family) -> bool:
        return tuple(sorted(family)) in self._places

    def observed(self, family: Family) -> np.ndarray:
        """The table of the rows that have every feature: (classes, size, size, ...)."""
        return self[family][(slice(None), *[slice(1, None)] * len(family))]

    def merge(self, other: "Counts") -> "Counts":
        classes = union(self.classes, other.classes)
        cells = self.for_classes(classes).cells + other.for_classes(classes).cells
        return replace(self, classes=classes, cells=cells)

    def for_classes(self, classes: Classes) -> "Counts":
        return replace(self, classes=classes, cells=align(self.cells, self.classes, classes))

    def recode(self, features: Sequence[Feature]) -> "Counts":
        """The same counts under later or coarser features of the same columns."""
        moves = {}
        for i, (old, new) in enumerate(zip(self.features, features, strict=True)):
            if old != new and not np.array_equal(codes := old.translate(new), range(new.size + 1)):
                moves[i] = np.equal.outer(codes, np.arange(new.size + 1)).astype(float)
        if not moves:
            return replace(self, features=tuple(features))
        tables = [self.cells[:, :0]]
        for family in self.families:
            table = self[family]
            for axis, i in enumerate(family, start=1):
                if i in moves:
                    table = (table.swapaxes(axis, -1) @ moves[i]).swapaxes(axis, -1)
            tables.append(table.reshape(len(table), prod(table.shape[1:])))
        return replace(self, features=tuple(features), cells=np.hstack(tables))

    def narrowed(self) -> "Counts":
        """Naming only the values that were counted. It must be recoded before it is used."""
        features = list(self.features)
        valued = {i for i, f in enumerate(features) if isinstance(f, Categories | Groups)}
        occurs = {i: np.zeros(features[i].size + 1, bool) for i in valued}
        seen: set[int] = set()
        for family in self.families:
            # Where there are many families, as with pairs, each has all the rows.
            if len(self.families) <= len(features) or not seen.issuperset(family):
                seen.update(family)
                for i in valued.intersection(family):
                    table = np.moveaxis(self[family], 1 + family.index(i), 0)
                    occurs[i] |= table.reshape(len(table), -1).any(axis=1)
        for i in valued:
            features[i] = naming(features[i], occurs[i])
        return replace(self, features=tuple(features))

    @cached_property
    def _places(self) -> dict[Family, tuple[Family, slice, tuple[int, ...]]]:
        sizes = [feature.size + 1 for feature in self.features]
        places, start = {}, 0
        for family in self.families:
            shape = [sizes[i] for i in family]
            place = slice(start, start + prod(shape))
            places[tuple(sorted(family))] = family, place, (len(self.classes), *shape)
            start = place.stop
        return places


@dataclass(frozen=True)
class CountFamilies(Request[Counts]):
    features: tuple[Feature, ...]
    families: tuple[Family, ...]

    @property
    def columns(self) -> Iterable[str]:
        return [self.features[i].column for i in self._used]

    @cached_property
    def _used(self) -> list[int]:
        return sorted({i for family in self.families for i in family})

    def measure(self, rows: Rows) -> Counts:
        codes = {i: rows.batch.codes(self.features[i]) for i in self._used}
        sizes = [feature.size + 1 for feature in self.features]
        cells = count_families(rows, codes, sizes, self.families)
        return Counts(rows.classes, self.features, self.families, cells)

    def adopt(self, statistic: Counts) -> Counts:
        assert statistic.families == self.families, "an update must count the same families"
        return statistic.recode(self.features)


#: Scores are rounded before ties are broken, so that the order of a sum decides nothing.
_DIGITS = 12


def mutual_information(counts: np.ndarray) -> float:
    """I(A; B) from (A, B), or I(A; B | C) from (C, A, B), under the table's own margins."""
    rows, columns = counts.sum(axis=-1), counts.sum(axis=-2)
    nats = _n_log_n(counts) + _n_log_n(rows.sum(axis=-1)) - _n_log_n(rows) - _n_log_n(columns)
    total = float(rows.sum())
    return max(round(nats / total, _DIGITS), 0.0) if total else 0.0


def _n_log_n(counts: np.ndarray) -> float:
    return float((counts * np.log(np.maximum(counts, 1e-300))).sum())

"""A sum of table lookups: the main block of `auto`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.crossed import columns_of, parts_of
from bayes_spark.features.encoding import Feature
from bayes_spark.model.table_sum import TableSum
from bayes_spark.stats.kernel import combine


@dataclass(frozen=True)
class Lookup:
    """Weighted log evidence from the last feature of `family`, given the others.

    `evidence` is (classes, codes of each feature...), code 0 included. `counts`, of the same
    shape, are the training weights.
    """

    family: tuple[int, ...]
    evidence: np.ndarray
    counts: np.ndarray | None = None


@dataclass(frozen=True)
class LookupBlock:
    """Families index `features`, where a numeric column may stand at several resolutions.

    If the block `is_centred`, an interaction says nothing of any one feature alone, and so belongs
    to none of them more than to another. `doubts` add up to the posterior variance of a row's log
    odds or, with more than two classes, of each class's score.
    """

    features: tuple[Feature, ...]
    lookups: tuple[Lookup, ...]
    is_centred: bool = False
    doubts: tuple[Lookup, ...] = ()

    is_density = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for f in self.features for name in columns_of(f)))

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        named = [[c for i in t.family for c in columns_of(self.features[i])] for t in self.lookups]
        arcs = ((parent, child) for *parents, child in named for parent in parents)
        return tuple(dict.fromkeys(arc for arc in arcs if arc[0] != arc[1]))

    @cached_property
    def shares(self) -> list[tuple[Feature, Lookup]]:
        """The tables, by the feature that each is evidence from.

        A centred interaction is split evenly among its known values, as Shapley's values split it.
        """
        found = []
        for lookup in self.lookups:
            if not self.is_centred or len(lookup.family) == 1:
                owners = parts_of(self.features[lookup.family[-1]])[0 if self.is_centred else -1 :]
                share = Lookup(lookup.family, lookup.evidence / len(owners))
                found += [(owner, share if owners[1:] else lookup) for owner in owners]
                continue
            known = np.indices(lookup.evidence.shape[1:]) > 0
            for i, share in zip(lookup.family, known / known.sum(axis=0).clip(1), strict=True):
                found.append((self.features[i], Lookup(lookup.family, lookup.evidence * share)))
        return found

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        codes = self._codes(batch, self.lookups)
        sizes = [feature.size + 1 for feature in self.features]
        for family, shares in groupby(self.shares, lambda share: share[1].family):
            cells = combine(codes, sizes, family).astype(np.intp)
            for owner, lookup in shares:
                by_cell = lookup.evidence.reshape(len(lookup.evidence), -1)
                yield owner.column, by_cell.take(cells, axis=1, mode="clip")

    def total(self, batch: Batch) -> np.ndarray:
        return self._evidence(self._codes(batch, self.lookups), len(batch))

    def variances(self, batch: Batch) -> np.ndarray:
        """(1, rows) with two classes, and else (classes, rows)."""
        return self._doubt(self._codes(batch, self.doubts), len(batch))

    def _codes(self, batch: Batch, lookups: tuple[Lookup, ...]) -> dict[int, np.ndarray]:
        return {i: batch.codes(self.features[i]) for i in {i for t in lookups for i in t.family}}

    @cached_property
    def _evidence(self) -> TableSum:
        return TableSum([(lookup.family, lookup.evidence) for lookup in self.lookups])

    @cached_property
    def _doubt(self) -> TableSum:
        return TableSum([(lookup.family, lookup.evidence) for lookup in self.doubts])

"""A sum of table lookups: the main block of `auto`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.crossed import columns_of
from bayes_spark.features.encoding import Feature
from bayes_spark.stats.compiled import look_up
from bayes_spark.stats.kernel import combine


@dataclass(frozen=True)
class Lookup:
    """Weighted log evidence from the last feature of `family`, given the others.

    `evidence` is (classes, codes of each feature...), code 0 included. `counts`, of the same
    shape, are the training weights; for an interaction they are estimated from a sample.
    """

    family: tuple[int, ...]
    evidence: np.ndarray
    counts: np.ndarray | None = None


@dataclass(frozen=True)
class LookupBlock:
    """Families index `features`, where a numeric column may stand at several resolutions.

    If the block `is_centred`, an interaction says nothing of any one feature alone, and so belongs
    to none of them more than to another.
    """

    features: tuple[Feature, ...]
    lookups: tuple[Lookup, ...]
    is_centred: bool = False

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
                found.append((self.features[lookup.family[-1]], lookup))
                continue
            known = np.indices(lookup.evidence.shape[1:]) > 0
            for i, share in zip(lookup.family, known / known.sum(axis=0).clip(1), strict=True):
                found.append((self.features[i], Lookup(lookup.family, lookup.evidence * share)))
        return found

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        codes = {i: batch.codes(feature) for i, feature in enumerate(self.features)}
        sizes = [feature.size + 1 for feature in self.features]
        for family, shares in groupby(self.shares, lambda share: share[1].family):
            cells = combine(codes, sizes, family)
            for owner, lookup in shares:
                yield (
                    owner.column,
                    look_up(lookup.evidence.reshape(len(lookup.evidence), -1), cells),
                )

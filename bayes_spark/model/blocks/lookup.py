"""A sum of table lookups: the main block of `auto`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.crossed import columns_of
from bayes_spark.features.encoding import Feature
from bayes_spark.stats.compiled import look_up
from bayes_spark.stats.kernel import combine

#: The name of the term that is the same for every row. Only models from before centring have it.
CALIBRATION = "(calibration)"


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

    `offset`, (classes,), is added to every row.
    """

    features: tuple[Feature, ...]
    lookups: tuple[Lookup, ...]
    offset: np.ndarray

    is_density = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for f in self.features for name in columns_of(f)))

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        named = [[c for i in t.family for c in columns_of(self.features[i])] for t in self.lookups]
        arcs = ((parent, child) for *parents, child in named for parent in parents)
        return tuple(dict.fromkeys(arc for arc in arcs if arc[0] != arc[1]))

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        codes = {i: batch.codes(feature) for i, feature in enumerate(self.features)}
        sizes = [feature.size + 1 for feature in self.features]
        for lookup in self.lookups:
            cells = combine(codes, sizes, lookup.family)
            flat = lookup.evidence.reshape(len(self.offset), -1)
            yield self.features[lookup.family[-1]].column, look_up(flat, cells)
        if self.offset.any():
            yield CALIBRATION, self.offset[:, None].repeat(len(batch), axis=1)

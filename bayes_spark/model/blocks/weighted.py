"""Any block, with a weight on each of its terms."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.model.block import Block

#: Stands for the log of a zero probability, which no weight could temper.
IMPOSSIBLE = -30.0


@dataclass(frozen=True)
class WeightedBlock:
    """`weights` are by the name of the term; a name that they lack has weight 1."""

    block: Block
    weights: Mapping[str, float]

    is_density = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.block.columns

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        return self.block.arcs

    def terms(self, batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
        for name, term in self.block.terms(batch):
            yield name, self.weights.get(name, 1.0) * finite(term)


def finite(term: np.ndarray) -> np.ndarray:
    return np.where(term == -np.inf, IMPOSSIBLE, term)

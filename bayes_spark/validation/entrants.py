"""Who takes part in a comparison: models, and columns that hold a rival's probabilities."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.model.model import Model


@dataclass(frozen=True, eq=False)
class ModelEntrant:
    """A model, how it reads the input, and the index of its positive class."""

    model: Model
    binding: Binding
    positive: int | None

    @property
    def name(self) -> str:
        return self.model.version

    @property
    def kind(self) -> str:
        return self.model.options.classifier

    @property
    def classes(self) -> Classes:
        return self.model.classes

    @property
    def columns(self) -> list[str]:
        return [found.name for found in self.binding.fields.values()]

    def posterior(self, batch: Batch) -> np.ndarray:
        """Under its own kinds and spellings, whatever those of the batch."""
        fields = {name: replace(f, path=(name,)) for name, f in self.binding.fields.items()}
        columns = {name: batch.raw(f.name) for name, f in fields.items()}
        columns = columns or {"": pa.nulls(len(batch))}
        own = Batch(pa.RecordBatch.from_pydict(columns), replace(self.binding, fields=fields))
        return self.model.posterior(self.model.log_joint(own))


@dataclass(frozen=True)
class ScoreColumn:
    """The column `name`, which holds the probability of the `positive` of two `classes`."""

    name: str
    classes: Classes
    positive: int

    kind = "score column"

    @property
    def columns(self) -> list[str]:
        return [self.name]

    def posterior(self, batch: Batch) -> np.ndarray:
        chances = batch.numbers(self.name) + 0.0
        if len(beyond := chances[(chances < 0) | (chances > 1)]):
            raise BayesError(
                f'--score-columns names "{self.name}", which holds {beyond[0]:g}; expected '
                "probabilities from 0 to 1. Convert points or percentages in a sql: input."
            )
        return np.array([1 - chances, chances] if self.positive else [chances, 1 - chances])


Entrant = ModelEntrant | ScoreColumn

"""A model's scores in MLlib's form. This runs in tasks, so vectors are still Arrow lists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.schema import NUMBERS, exact_kind, kind_of
from bayes_spark.features.values import TYPES
from bayes_spark.limits import MAX_CLASSES
from bayes_spark.model.model import Model
from bayes_spark.scoring.scorer import Scored

VECTORS = ("rawPredictionCol", "probabilityCol")
#: Stands for the log odds of a class that is impossible.
_LEAST_LOG_ODDS = -1e9


@dataclass(frozen=True)
class Numbering:
    """Each class as a `prediction`, and its place in a vector: both (classes,).

    Spark's evaluators compare the prediction with the label, and index vectors by the label.
    """

    numbers: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, model: Model) -> "Numbering":
        ranks = np.arange(len(model.classes))
        if kind_of(model.labels.type) not in NUMBERS:
            return cls(ranks.astype(float), ranks)
        numbers = np.array(model.classes, float)
        are_places = np.isin(numbers, np.arange(MAX_CLASSES + 1)).all()
        return cls(numbers, numbers.astype(np.intp) if are_places else ranks)

    @property
    def size(self) -> int:
        return int(self.places[-1]) + 1

    def spread(self, by_class: np.ndarray, absent: float) -> np.ndarray:
        """From (classes, ...) to (size, ...)."""
        by_place = np.full((self.size, *by_class.shape[1:]), absent)
        by_place[self.places] = by_class
        return by_place


def log_joint(scored: Scored) -> np.ndarray:
    return scored.log_joint


def log_joint_without_two_pi(scored: Scored) -> np.ndarray:
    """MLlib leaves the constant factor out of each Gaussian feature's density."""
    return scored.log_joint + len(scored.model.features) * np.log(2 * np.pi) / 2


def log_posterior(scored: Scored) -> np.ndarray:
    odds = log_odds(scored)
    return odds - np.logaddexp.reduce(odds, axis=0)


def centred_log_odds(scored: Scored) -> np.ndarray:
    """Unlike the log joint, this ranks rows as the probability of two classes does."""
    odds = log_odds(scored)
    return odds - odds.mean(axis=0)


def log_odds(scored: Scored) -> np.ndarray:
    return np.maximum(scored.model.log_odds(scored.log_joint), _LEAST_LOG_ODDS)


@dataclass(frozen=True)
class MLlibColumns:
    """`names` maps a parameter to the column that it names. `thresholds` are by place."""

    names: Mapping[str, str]
    labels: pa.Array
    numbering: Numbering
    raw: Callable[[Scored], np.ndarray]
    thresholds: np.ndarray | None
    #: The label, if the input has it and it is to be numbered.
    columns: tuple[str, ...]

    @property
    def fields(self) -> Sequence[pa.Field]:
        types = dict.fromkeys(VECTORS, pa.list_(pa.float64()))
        types["predictedLabelCol"] = self.labels.type
        return [pa.field(name, types.get(key, pa.float64())) for key, name in self.names.items()]

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        chosen = self._choose(scored.posterior)
        makers = {
            "rawPredictionCol": lambda: _lists(self.numbering.spread(self.raw(scored), -np.inf)),
            "probabilityCol": lambda: _lists(self.numbering.spread(scored.posterior, 0.0)),
            "predictionCol": lambda: pa.array(self.numbering.numbers.take(chosen)),
            "predictedLabelCol": lambda: self.labels.take(chosen),
            "indexedLabelCol": lambda: self._indexed(scored.batch.column(*self.columns)),
        }
        return [makers[key]() for key in self.names]

    def _choose(self, posterior: np.ndarray) -> np.ndarray:
        if self.thresholds is None:
            return posterior.argmax(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = posterior / self.thresholds[self.numbering.places, None]
        return np.where(posterior > 0, ratios, 0).argmax(axis=0)

    def _indexed(self, labels: pa.Array) -> pa.Array:
        """A class that training never saw comes after the others, as in StringIndexer."""
        dtype = TYPES[exact_kind(self.labels.type)]
        found = pc.index_in(labels.cast(dtype), value_set=self.labels.cast(dtype))
        numbers = found.fill_null(len(self.labels)).cast(pa.float64())
        return pc.if_else(labels.is_null(), None, numbers)


def _lists(by_place: np.ndarray) -> pa.Array:
    size, rows = by_place.shape
    return pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * size, by_place.T.ravel())

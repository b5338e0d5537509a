"""Fits any number of settings of a stage in the same passes over the data."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from bayes_spark.api.train import train_together, with_sources_read
from bayes_spark.ml.fitted import FittedStage
from bayes_spark.ml.params import StageParams
from bayes_spark.model.model import Model
from bayes_spark.options.declare import build
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training

#: Spark's validators leave the column that they split by in the training rows.
_SPLIT_COLUMN = re.compile(r"(CrossValidator|TrainValidationSplit)_[0-9a-f]+_rand")


class Stage(Estimator, StageParams, DefaultParamsReadable, DefaultParamsWritable):
    _fitted: ClassVar[type[FittedStage]]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    @abstractmethod
    def _options(self) -> dict[str, Any]:
        """The options of `bayes_spark.train`, but for the label and the weight."""

    def _fit(self, dataset: DataFrame) -> FittedStage:
        return next(self.fitMultiple(dataset, [{}]))[1]

    def fitMultiple(
        self, dataset: DataFrame, paramMaps: Sequence[Any]
    ) -> Iterator[tuple[int, FittedStage]]:
        """Settings that read the same rows share passes, and count once what they both need."""
        stages = [self.copy(params) for params in paramMaps]
        dataset = dataset.drop(*filter(_SPLIT_COLUMN.fullmatch, dataset.columns))
        groups: dict[Any, list[int]] = {}
        for i, stage in enumerate(stages):
            groups.setdefault(stage._reads(), []).append(i)
        fitted = []
        for members in groups.values():
            models = _train([stages[i] for i in members], dataset)
            fitted += [(i, stages[i]._wrap(m)) for i, m in zip(members, models, strict=True)]
        # A list's iterator is safe to share among a validator's threads.
        return iter(fitted)

    def _reads(self) -> tuple[Any, ...]:
        """Equal for stages that prepare a dataset alike, and give its rows the same classes."""
        return self.getLabelCol(), self._value("weightCol") or None

    def _wrap(self, model: Model) -> FittedStage:
        return self._copyValues(self._fitted(model))._resetUid(self.uid)


def _train(stages: Sequence[Stage], dataset: DataFrame) -> list[Model]:
    label, weight, *_ = stages[0]._reads()
    given = [stage._options() | {"label": label, "weight": weight} for stage in stages]
    settings = [build(Training, with_sources_read(options)) for options in given]
    return train_together(stages[0]._prepare(dataset), settings, Reading())

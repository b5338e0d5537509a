"""The parameters that all stages share, with the accessors that pyspark.ml users expect."""

from collections.abc import Callable
from typing import Any, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasThresholds,
    HasWeightCol,
)
from pyspark.sql import DataFrame

from bayes_spark.errors import BayesError, suggest

P = TypeVar("P", bound=Params)


def declare(name: str, doc: str, convert: Callable[[Any], Any] | None = None) -> Param[Any]:
    return Param(Params._dummy(), name, doc, convert)


def with_accessors(cls: type[P]) -> type[P]:
    """Give the class `getX` and `setX` for each parameter `x`."""

    def add(name: str, doc: str) -> None:
        def getter(self: StageParams) -> Any:
            return self._value(name)

        def setter(self: P, value: Any) -> P:
            return self._set(**{name: value})

        for prefix, method in (("get", getter), ("set", setter)):
            method.__name__, method.__doc__ = prefix + name[0].upper() + name[1:], doc
            setattr(cls, method.__name__, method)

    for name in dir(cls):
        if isinstance(param := getattr(cls, name), Param):
            add(name, param.doc)
    return cls


class StageParams(
    HasLabelCol,
    HasWeightCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasThresholds,
):
    """An output column whose name is empty is left out."""

    predictedLabelCol = declare(
        "predictedLabelCol", "the predicted class, in the label's type.", TypeConverters.toString
    )
    indexedLabelCol = declare(
        "indexedLabelCol",
        "a label that is not a number, numbered as the prediction is, for evaluators.",
        TypeConverters.toString,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(predictedLabelCol="predictedLabel", indexedLabelCol="indexedLabel")

    def setParams(self: P, **params: Any) -> P:
        for name in params:
            if not isinstance(getattr(type(self), name, None), Param):
                known = suggest(name, (param.name for param in self.params))
                raise BayesError(f'{type(self).__name__} has no parameter "{name}". {known}')
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def _prepare(self, dataset: DataFrame) -> DataFrame:
        """The dataset with any column that only this stage reads."""
        return dataset

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

"""MLlib's `NaiveBayes`, under its own parameter names."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import DenseMatrix, DenseVector, Vector, VectorUDT
from pyspark.ml.param import TypeConverters
from pyspark.ml.param.shared import HasFeaturesCol
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.schema import Schema
from bayes_spark.features.tokens import same_size
from bayes_spark.ml.columns import log_joint, log_joint_without_two_pi, log_posterior
from bayes_spark.ml.estimator import Stage
from bayes_spark.ml.fitted import FittedStage
from bayes_spark.ml.params import StageParams, declare, with_accessors
from bayes_spark.model.blocks.gaussian import GaussianBlock
from bayes_spark.model.blocks.text import TextBlock
from bayes_spark.model.model import Model
from bayes_spark.scoring.scorer import Scored
from bayes_spark.spark.sql import quoted
from bayes_spark.spark.types import arrow_schema

B = TypeVar("B")

_MODEL_TYPES = ("multinomial", "complement", "bernoulli", "gaussian")
#: A Gaussian model reads its vector as this struct of numbers.
_STRUCT = "_features"


@with_accessors
class _NaiveBayesParams(StageParams, HasFeaturesCol):
    smoothing = declare(
        "smoothing", "added to each count, of features and of classes.", TypeConverters.toFloat
    )
    modelType = declare("modelType", f"one of {', '.join(_MODEL_TYPES)}.", TypeConverters.toString)

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(smoothing=1.0, modelType="multinomial")
        # No column that MLlib would not add: pipelines often make these two themselves.
        self._setDefault(predictedLabelCol="", indexedLabelCol="")

    @property
    def _is_gaussian(self) -> bool:
        return self._value("modelType") == "gaussian"


class NaiveBayesModel(FittedStage, _NaiveBayesParams):
    """What `NaiveBayes` fits. The rows of `pi`, `theta` and `sigma` follow `classes`."""

    @property
    def numFeatures(self) -> int:
        if self._is_gaussian:
            return len(self.model.options.gaussian)
        return len(self._block(TextBlock).vocabulary)

    @property
    def pi(self) -> DenseVector:
        """The log of each class's prior."""
        return DenseVector(self.model.log_prior)

    @property
    def theta(self) -> DenseMatrix:
        """Log probabilities of the features, their complement weights, or their means."""
        if self._is_gaussian:
            return self._by_feature(self._block(GaussianBlock).means)
        weights = self._block(TextBlock).log_weights
        is_odds = self._value("modelType") == "bernoulli"
        return _matrix(-np.logaddexp(0, -weights) if is_odds else weights)

    @property
    def sigma(self) -> DenseMatrix:
        """The variances of a Gaussian model; empty for any other."""
        if self._is_gaussian:
            return self._by_feature(self._block(GaussianBlock).scales ** 2)
        return DenseMatrix(0, 0, [])

    def predict(self, value: Vector) -> float:
        return self._one("predictionCol", value)

    def predictProbability(self, value: Vector) -> DenseVector:
        return DenseVector(self._one("probabilityCol", value))

    def predictRaw(self, value: Vector) -> DenseVector:
        return DenseVector(self._one("rawPredictionCol", value))

    def _prepare(self, dataset: DataFrame) -> DataFrame:
        if self._is_gaussian:
            return _with_struct(dataset, self.getFeaturesCol(), self.numFeatures)
        return dataset

    def _for_scoring(self) -> Model:
        """The model, reading the column that `featuresCol` names now."""
        model = super()._for_scoring()
        if self._is_gaussian:
            return model
        (old,), name = model.options.text, self.getFeaturesCol()
        columns = tuple(replace(c, name=name) for c in model.columns if c.name == old)
        blocks = [b for b in model.blocks if isinstance(b, TextBlock)]
        blocks = [replace(b, tokenizer=replace(b.tokenizer, column=name)) for b in blocks]
        return replace(model, columns=columns, blocks=tuple(blocks))

    def _raw(self) -> Callable[[Scored], np.ndarray]:
        if self._is_gaussian:
            return log_joint_without_two_pi
        return log_posterior if self._value("modelType") == "complement" else log_joint

    def _one(self, key: str, value: Vector) -> Any:
        name, numbers = self.getFeaturesCol(), value.toArray()
        if self._is_gaussian:
            same_size(name, len(numbers), self.numFeatures)
            fields = {str(i): number for i, number in enumerate(numbers)}
            records = pa.RecordBatch.from_pylist([{_STRUCT: fields}])
        else:
            layout = arrow_schema(StructType().add(name, VectorUDT()))
            records = pa.RecordBatch.from_pylist([{name: {"type": 1, "values": numbers}}], layout)
        model = self._for_scoring()
        batch = Batch(records, Binding.of(Schema(records.schema), model.features))
        return self._output({key: key}).arrays(Scored(model, batch))[0][0].as_py()

    def _block(self, kind: type[B]) -> B:
        for block in self.model.blocks:
            if isinstance(block, kind):
                return block
        raise BayesError("No feature varied in training, so the model has only its prior, `pi`.")

    def _by_feature(self, table: np.ndarray) -> DenseMatrix:
        """NaN for a feature that was constant, and so left out."""
        names = self.model.options.gaussian
        every = np.full((len(table), len(names)), np.nan)
        every[:, [*map(names.index, self._block(GaussianBlock).columns)]] = table
        return _matrix(every)


class NaiveBayes(Stage, _NaiveBayesParams):
    """Replaces `pyspark.ml.classification.NaiveBayes`. `featuresCol` may also be raw text."""

    _fitted = NaiveBayesModel

    def _options(self) -> dict[str, Any]:
        model_type, strength = self._value("modelType"), self._value("smoothing")
        if model_type not in _MODEL_TYPES:
            raise BayesError(f'modelType is "{model_type}". {suggest(model_type, _MODEL_TYPES)}')
        if not strength >= 0:
            raise BayesError(f"smoothing is {strength:g}; expected a number, 0 or more.")
        naive = {
            "classifier": "naive",
            "weight_kind": "count" if self._value("weightCol") else None,
        }
        if self._is_gaussian:
            return naive | {"features": [_STRUCT], "gaussian": [_STRUCT], "smoothing": "none"}
        return naive | {
            "features": [self.getFeaturesCol()],
            "text": [self.getFeaturesCol()],
            "event_model": model_type,
            "smoothing": "laplace" if strength else "none",
            "smoothing_strength": strength or None,
            "priors": "uniform" if model_type == "complement" else None,
        }

    def _prepare(self, dataset: DataFrame) -> DataFrame:
        return _with_struct(dataset, self.getFeaturesCol()) if self._is_gaussian else dataset

    def _reads(self) -> tuple[Any, ...]:
        return *super()._reads(), self._is_gaussian and self.getFeaturesCol()


def _with_struct(dataset: DataFrame, name: str, size: int | None = None) -> DataFrame:
    """Each position of the vector as a field. Without `size`, the first row gives it."""
    field = Schema(arrow_schema(dataset.schema)).require(name, "featuresCol")
    if field.kind != "vector":
        raise BayesError(
            f'featuresCol names "{name}", of type {field.type}, and a Gaussian model needs a '
            "vector. Assemble one, or give the raw columns to BayesClassifier."
        )
    vector = F.col(".".join(map(quoted, field.path)))
    numbers = F.when(vector.isNotNull(), vector_to_array(vector))
    if size is None:
        first = dataset.where(vector.isNotNull()).select(F.size(numbers)).first()
        size = first[0] if first else 1
    refusal = F.raise_error(f'Column "{name}" has a vector whose size is not {size}.')
    checked = F.when(vector.isNull() | (F.size(numbers) == size), numbers).otherwise(refusal)
    fields = (F.col(_STRUCT)[i].alias(str(i)) for i in range(size))
    return dataset.withColumn(_STRUCT, checked).withColumn(_STRUCT, F.struct(*fields))


def _matrix(table: np.ndarray) -> DenseMatrix:
    return DenseMatrix(len(table), table.shape[1], table.ravel(), isTransposed=True)

"""A trained model as a pyspark.ml stage: it transforms, saves and loads."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pyspark import ml
from pyspark.ml.functions import array_to_vector
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLWritable
from pyspark.sql import DataFrame, SparkSession

from bayes_spark.api.models import open_store, save
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, fold, kind_of
from bayes_spark.ml.columns import VECTORS, MLlibColumns, Numbering, centred_log_odds
from bayes_spark.ml.params import StageParams
from bayes_spark.model.model import Model
from bayes_spark.scoring.scorer import Scored, Scorer
from bayes_spark.spark.failures import plain_errors
from bayes_spark.spark.folders import HadoopFolder
from bayes_spark.spark.inputs import plan_frame
from bayes_spark.spark.sql import quoted
from bayes_spark.spark.write.scoring import score_lazily

_OUTPUTS = (*VECTORS, "predictionCol", "predictedLabelCol")


class FittedStage(ml.Model, StageParams, MLReadable, MLWritable):
    """`model` is the `bayes_spark.Model`, which every other function of the package takes."""

    model: Model

    def __init__(self, model: Model | None = None) -> None:
        super().__init__()
        if model is not None:  # Spark's reader makes an empty stage, and fills it.
            self.model = model

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.model.classes

    @property
    def numClasses(self) -> int:
        """The size of the output vectors."""
        return Numbering.of(self.model).size

    def write(self) -> DefaultParamsWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> DefaultParamsReader[Any]:
        return _Reader(cls)  # type: ignore[arg-type]

    def _for_scoring(self) -> Model:
        return self.model.for_scoring()

    def _raw(self) -> Callable[[Scored], np.ndarray]:
        return centred_log_odds

    def _transform(self, dataset: DataFrame) -> DataFrame:
        prepared = self._prepare(dataset)
        rows = plan_frame(prepared)
        schema = rows.schema
        names = {key: self._value(key) for key in _OUTPUTS}
        label = schema.find(self.getLabelCol())
        if label and label.kind not in NUMBERS and label.kind == kind_of(self.model.labels.type):
            names["indexedLabelCol"] = self._value("indexedLabelCol")
        names = {key: name for key, name in names.items() if name}
        _check_names(names, dataset)
        output = self._output(names, (label.name,) if label and "indexedLabelCol" in names else ())
        scorer = Scorer.of(self._for_scoring(), schema, [output], dataset.columns)
        scores = score_lazily(rows.select(scorer.roots), scorer)
        vectors = [names[key] for key in VECTORS if key in names]
        return scores.withColumns({name: array_to_vector(scores[quoted(name)]) for name in vectors})

    def _output(self, names: dict[str, str], label: tuple[str, ...] = ()) -> MLlibColumns:
        numbering, thresholds = Numbering.of(self.model), self._value("thresholds")
        if thresholds is not None:
            thresholds = np.array(thresholds, float)
            is_valid = (thresholds >= 0).all() and (thresholds == 0).sum() < 2
            if len(thresholds) != numbering.size or not is_valid:
                raise BayesError(
                    f"thresholds is {thresholds.tolist()}; expected {numbering.size} numbers "
                    "above 0, of which one may be 0. Give one for each place of `probability`."
                )
        return MLlibColumns(names, self.model.labels, numbering, self._raw(), thresholds, label)


def _check_names(names: dict[str, str], dataset: DataFrame) -> None:
    taken = set(map(fold, dataset.columns))
    for key, name in names.items():
        if fold(name) in taken:
            raise BayesError(
                f'There is already a column "{name}". Set {key} to another name, or to "" to '
                "leave that output out."
            )
        taken.add(fold(name))


class _Writer(DefaultParamsWriter):
    """Spark's own metadata, and beside it a model folder that the command line can read."""

    instance: FittedStage

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        save(self.instance.model, _model_folder(self.sparkSession, path))


class _Reader(DefaultParamsReader):
    def load(self, path: str) -> FittedStage:
        stage = super().load(path)
        if not isinstance(stage, self.cls):
            found, wanted = type(stage).__name__, self.cls.__name__
            raise BayesError(f"{path} holds a {found}, not a {wanted}. Load it as that.")
        # Read whole: to save a stage over itself, Spark first deletes the folder that holds it.
        with plain_errors():
            store, _ = open_store(_model_folder(self.sparkSession, path))
            stage.model = store.load(eager=True)  # type: ignore[attr-defined]
        return stage  # type: ignore[return-value]


def _model_folder(spark: SparkSession, path: str) -> str:
    """Beside the metadata. The JVM places that, and does not follow Python to another folder."""
    if getattr(spark, "_jvm", None) is not None:
        path = HadoopFolder(spark, path).uri
    return f"{path.rstrip('/')}/model"

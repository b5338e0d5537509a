"""The score columns that the options ask for, in their order."""

from bayes_spark.model.model import Model
from bayes_spark.model.network import impossible_output
from bayes_spark.model.scorer import Output, Prediction, Version
from bayes_spark.options.scoring import Scoring


def outputs_for(model: Model, options: Scoring) -> list[Output]:
    return [
        Prediction(model.labels, tuple(model.class_names)),
        *impossible_output(model),
        Version(),
    ]

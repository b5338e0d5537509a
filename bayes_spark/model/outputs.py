"""The score columns that the options ask for, in their order."""

from bayes_spark.model.decisions import Costs, Decision
from bayes_spark.model.density import Density, check_density
from bayes_spark.model.model import Model
from bayes_spark.model.network import impossible_output
from bayes_spark.model.reasons import Reasons
from bayes_spark.model.scorer import Output, Prediction, Version
from bayes_spark.options.scoring import Scoring


def outputs_for(model: Model, options: Scoring) -> list[Output]:
    outputs: list[Output] = [Prediction(model.labels, tuple(model.class_names))]
    if costs := Costs.of(options, model.classes):
        outputs.append(Decision(costs))
    if options.reasons:
        outputs.append(Reasons.of(model, options.reasons, options.positive))
    if options.density:
        check_density(model)
        outputs.append(Density())
    return [*outputs, *impossible_output(model), Version()]

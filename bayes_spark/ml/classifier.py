"""Every classifier on raw columns. The parameters are the training options, in camelCase."""

import re
from dataclasses import fields
from typing import Any

from bayes_spark.ml.estimator import Stage
from bayes_spark.ml.fitted import FittedStage
from bayes_spark.ml.params import StageParams, declare, with_accessors
from bayes_spark.options.training import Training

#: Each option's parameter. The label and the weight are MLlib's `labelCol` and `weightCol`.
_PARAMS = {
    option: re.sub(r"_(.)", lambda found: found[1].upper(), option.name)
    for option in fields(Training)
    if option.name not in ("label", "weight")
}


class _ClassifierParams(StageParams):
    """A parameter that is not set has the default of its option."""


for _option, _name in _PARAMS.items():
    setattr(_ClassifierParams, _name, declare(_name, _option.metadata["help"]))
with_accessors(_ClassifierParams)


class BayesClassificationModel(FittedStage, _ClassifierParams):
    """What `BayesClassifier` fits."""


class BayesClassifier(Stage, _ClassifierParams):
    """Learns from raw columns: by default from every usable one but the label and the weight.

    >>> BayesClassifier(labelCol="churn", classifier="tan", ignore=["id"]).fit(frame)
    """

    _fitted = BayesClassificationModel

    def _options(self) -> dict[str, Any]:
        return {option.name: self._value(name) for option, name in _PARAMS.items()}

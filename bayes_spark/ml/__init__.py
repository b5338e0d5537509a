"""pyspark.ml stages: `BayesClassifier` on raw columns, and a stand-in for MLlib's `NaiveBayes`."""

from bayes_spark.ml.classifier import BayesClassificationModel, BayesClassifier
from bayes_spark.ml.naive_bayes import NaiveBayes, NaiveBayesModel

__all__ = ["BayesClassificationModel", "BayesClassifier", "NaiveBayes", "NaiveBayesModel"]

# A saved stage names its class by module, so this path is part of the format and must not change.
for _stage in (BayesClassificationModel, BayesClassifier, NaiveBayes, NaiveBayesModel):
    _stage.__module__ = __name__

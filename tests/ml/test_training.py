"""A stage trains as `bs.train` does. An Arrow table stands in for the DataFrame, to need no JVM."""

from made_up import customers

import bayes_spark as bs
from bayes_spark.ml import BayesClassifier, estimator


def test_stages_take_the_address_of_a_prior_model(tmp_path):
    rows, names = customers(200), ["naive", "tan"]
    bs.train(customers(200, seed=1), label="churn", classifier="naive", model=tmp_path)
    stages = [
        BayesClassifier(labelCol="churn", classifier=n, priorModel=str(tmp_path)) for n in names
    ]
    for name, model in zip(names, estimator._train(stages, rows), strict=True):
        expected = bs.train(rows, label="churn", classifier=name, prior_model=tmp_path)
        assert model.version == expected.version

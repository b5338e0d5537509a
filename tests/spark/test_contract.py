"""Every classifier learns and scores on Spark as it does in process."""

import numpy as np
import pytest
from made_up import VARIANTS, customers, write_lake

import bayes_spark as bs
from bayes_spark.api.train import train_together
from bayes_spark.options.declare import build
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training

TABLE = customers(600, days=2)
COMMON = {"label": "churn", "ignore": ["id", "dt"]}


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    return spark.read.parquet(write_lake(TABLE, tmp_path_factory.mktemp("lake")))


@pytest.fixture(scope="module")
def on_spark(frame):
    """All the models, learned in shared passes."""
    settings = [build(Training, COMMON | options) for options in VARIANTS.values()]
    return dict(zip(VARIANTS, train_together(frame, settings, Reading()), strict=True))


@pytest.mark.parametrize("variant", VARIANTS)
def test_spark_gives_the_same_model_and_scores(frame, on_spark, variant):
    expected = bs.train(TABLE, **COMMON | VARIANTS[variant]).predict_proba(TABLE)
    assert on_spark[variant].trained_on["engine"] == "spark"
    rows = sorted(bs.score(on_spark[variant], frame, keep_columns=["id"]).collect())
    found = [[row.probabilities[name] for name in ("no", "yes")] for row in rows]
    np.testing.assert_allclose(found, expected, atol=1e-9)

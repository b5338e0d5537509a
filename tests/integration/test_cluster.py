"""Processes killed with SIGKILL, on a standalone cluster of one master and two workers."""

import json
import signal
import sys

import pytest

import bayes_spark as bs
from tests.integration.cases import DAY_1, DAY_2, TRAINING, rows_of
from tests.integration.servers import ROOT, SMALL_SPARK, run

pytestmark = pytest.mark.integration


def drive(cluster, settings, *arguments, expect=0):
    settings = json.dumps(settings | {"spark.master": cluster, "spark.executor.memory": "768m"})
    driver = [sys.executable, "-m", "tests.integration.cluster_driver", settings]
    run([*driver, *arguments], expect=expect, cwd=ROOT)


def test_an_executor_killed_during_training_changes_nothing(cluster, lake, plain, tmp_path):
    drive(cluster, SMALL_SPARK, "train", plain, tmp_path)

    undisturbed = bs.train(plain, **TRAINING)
    for reader, source in (("auto", "direct"), ("spark", "DataFrame")):
        assert (tmp_path / f"killed-{reader}").read_text().isdigit()
        model = bs.load(tmp_path / reader)
        assert (model.version, model.trained_on["source"]) == (undisturbed.version, source)


@pytest.mark.parametrize("format", ["parquet", "delta", "iceberg"])
def test_a_driver_killed_while_it_writes_leaves_whole_scores_after_the_next_run(
    cluster, connectors, lake, plain, models, tmp_path, format
):
    (old, new), output = models, str(tmp_path / "scores")
    bs.score(old, plain, output=output, output_format=format)
    bs.save(new, tmp_path / "model")

    arguments = ("score", plain, tmp_path / "model", output, DAY_2)
    drive(cluster, connectors, *arguments, expect=-signal.SIGKILL)
    bs.score(old, plain, output=output, partition={"dt": DAY_1})

    # The Parquet run had committed, so it is finished; the connectors had not.
    survivor = new if format == "parquet" else old
    others = bs.score(old, plain, where=f"dt != '{DAY_2}'")
    expected = others.union(bs.score(survivor, plain, partition={"dt": DAY_2}))
    assert rows_of(lake.read.load(output, format)) == rows_of(expected)

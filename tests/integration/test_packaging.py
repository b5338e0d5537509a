"""Each way of getting the package trains and scores, away from the checkout."""

import json
import sys
import zipfile

import pyarrow.parquet as pq
import pytest

import bayes_spark as bs
from tests.integration.servers import ROOT, install, run, settings_of

pytestmark = pytest.mark.integration


def package_files():
    files = (f for f in (ROOT / "bayes_spark").rglob("*") if f.parent.name != "__pycache__")
    return {f.relative_to(ROOT).as_posix() for f in files if f.is_file()}


def train_and_score(command_for, plain, folder, environment, engine="spark", classifier=None):
    shared = ["--input", plain, "--model", folder / "model", "--json"]
    train = [*command_for("train"), *shared, "--label", "churn", "--ignore", "id"]
    run(train + ["--classifier", classifier] * bool(classifier), cwd=folder, env=environment)
    score = [*command_for("score"), *shared, "--output", folder / "scores"]
    # spark-submit sends a job's stderr to stdout too.
    printed = "\n" + run(score, cwd=folder, env=environment)
    summary, _ = json.JSONDecoder().raw_decode(printed, printed.index("\n{\n") + 1)

    scores = pq.read_table(folder / "scores")
    assert (summary["rows"], summary["input"]["source"]) == (600, "direct")
    assert summary["input"]["engine"] == engine
    assert scores["prediction"].to_pylist() == list(bs.load(folder / "model").predict(scores))


# Each new copy of the package compiles the solver of `auto`. From git it is the plain main job.
@pytest.mark.parametrize(
    ("source", "engine", "classifier"), [("wheel", "spark", "naive"), ("git", "local", None)]
)
def test_an_installed_package_trains_and_scores(source, engine, classifier, plain, tmp_path):
    if source == "wheel":
        run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT])
        (requirement,) = tmp_path.glob("*.whl")
        assert package_files() <= set(zipfile.ZipFile(requirement).namelist())
    else:
        requirement = f"git+{ROOT.as_uri()}"
    venv = install(tmp_path / "venv", requirement)
    environment = settings_of(venv, tmp_path / "conf")
    if engine == "local":
        del environment["SPARK_CONF_DIR"]  # Its settings ask for Spark.

    program = venv / "bin/bayes-spark"
    train_and_score(lambda name: [program, name], plain, tmp_path, environment, engine, classifier)


def test_the_jobs_run_on_a_cluster_that_has_only_the_zip(bare, bundle, plain, tmp_path):
    assert package_files() <= set(zipfile.ZipFile(bundle).namelist())
    for absent in ("bayes_spark", "numba"):
        run([bare["PYSPARK_PYTHON"], "-c", f"import {absent}"], expect=1, cwd=tmp_path, env=bare)
    submit = ["spark-submit", "--master", "local-cluster[2,1,1024]", "--py-files", bundle]

    train_and_score(lambda name: [*submit, ROOT / f"jobs/{name}.py"], plain, tmp_path, bare)

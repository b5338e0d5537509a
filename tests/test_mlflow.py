import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bayes_spark as bs

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read on import, here and in Spark's workers
mlflow = pytest.importorskip("mlflow")

from bayes_spark.mlflow import load_model, log_model, save_model  # noqa: E402
from tests.exports.cases import awkward, from_text, new_rows, trained  # noqa: E402

FEATURES = "autopay,day,price,shop,x,id"


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        patch.setenv("MLFLOW_TRACKING_URI", tmp_path_factory.mktemp("mlruns").as_uri())
        mlflow.set_experiment("tests")
        yield


@pytest.fixture(scope="module")
def model():
    return trained("tan", features=FEATURES, numeric="id", missing="value")


@pytest.fixture(scope="module")
def logged(model):
    with mlflow.start_run():
        return log_model(model, data=awkward(), registered_model_name="churn")


@pytest.fixture
def rows():
    """With nulls among the integers too."""
    table = new_rows()
    ids = pa.array(table["id"].to_numpy(), mask=np.arange(len(table)) % 5 == 0)
    return table.set_column(0, "id", ids).select(FEATURES.split(","))


def assert_same(probabilities, predictions, model, rows):
    found = [[own[name] for name in model.class_names] for own in probabilities]
    np.testing.assert_allclose(found, model.predict_proba(rows), rtol=0, atol=1e-9)
    assert list(predictions) == model.predict(rows).tolist()


def test_the_run_has_the_options_and_the_metrics(logged, model):
    run = mlflow.get_run(logged.run_id).data
    assert run.params["classifier"] == "tan" and run.params["numeric"] == '["id"]'
    assert "smoothing" not in run.params
    assert run.metrics["log_loss"] == bs.evaluate(model, awkward()).log_loss
    assert run.metrics["training_rows"] == 1500


def test_the_run_names_the_positive_class_and_measures_it():
    table = pa.table({"x": [*"aabab"] * 20, "y": ["ok", "ok", "bad", "ok", "ok"] * 20})
    model = bs.train(table, label="y", classifier="naive")
    with mlflow.start_run():
        run = mlflow.get_run(log_model(model, data=table).run_id).data
    assert (run.params["positive"], run.metrics["average_precision"]) == ("bad", 0.5)


def test_the_model_comes_back_whole_from_the_registry_with_no_pickle(logged, model):
    assert load_model("models:/churn/1").version == model.version
    files = Path(mlflow.artifacts.download_artifacts(logged.model_uri)).rglob("*")
    assert not {file.suffix for file in files} & {".pkl", ".pickle", ".pyc"}


def test_the_pyfunc_has_a_signature_and_our_probabilities(logged, model, rows):
    pyfunc = mlflow.pyfunc.load_model(logged.model_uri)
    assert pyfunc.metadata.get_input_schema().required_input_names() == list(model.features)
    scores = pyfunc.predict(rows.to_pandas())
    assert list(scores) == pyfunc.metadata.get_output_schema().input_names()
    assert_same(scores["probabilities"], scores["prediction"], model, rows)


def test_the_pyfunc_takes_text_durations_and_ids_as_training_did(tmp_path):
    frame = from_text()[1].to_pandas()
    is_p = frame["label"] == "p"
    frame["wait"] = (frame["id"] % 40 + 20 * is_p).astype("m8[s]")
    frame["ticket_id"] = frame.pop("id").astype("Int64").where(is_p | (frame.index % 5 == 0))
    model = bs.train(frame, label="label", classifier="naive")
    assert set(model.features) == {"amount", "day", "seen", "wait", "ticket_id"}
    save_model(model, tmp_path / "saved")
    scores = mlflow.pyfunc.load_model(tmp_path / "saved").predict(frame)
    assert_same(scores["probabilities"], scores["prediction"], model, frame)


def test_spark_udf_gives_our_probabilities(spark, logged, model, rows, tmp_path):
    pq.write_table(rows, tmp_path / "rows.parquet")
    udf = mlflow.pyfunc.spark_udf(spark, logged.model_uri)
    frame = spark.read.parquet(str(tmp_path / "rows.parquet"))
    scores = frame.select(udf().alias("scores")).select("scores.*").collect()
    assert_same([s.probabilities for s in scores], [s.prediction for s in scores], model, rows)


def test_spark_udf_reads_instants_in_the_models_zone_or_refuses(spark, tmp_path):
    times = pa.array(np.datetime64("2026-03-01T00:00:00") + np.arange(480).astype("m8[h]"))
    table = pa.table({"at": times.cast(pa.timestamp("us", "Asia/Tokyo"))})
    table = table.append_column("y", [np.where(np.arange(480) < 240, "p", "q")])
    model = bs.train(table, label="y", classifier="naive", numeric="at", bins="quantile")
    save_model(model, tmp_path / "saved")
    pq.write_table(table, tmp_path / "rows.parquet")
    frame = spark.read.parquet(str(tmp_path / "rows.parquet"))
    udf = mlflow.pyfunc.spark_udf(spark, str(tmp_path / "saved"))
    with pytest.raises(Exception, match=r"Set spark\.sql\.session\.timeZone to Asia/Tokyo"):
        frame.select(udf()).collect()
    spark.conf.set("spark.sql.session.timeZone", "Japan")
    try:
        scores = frame.select(udf().alias("scores")).select("scores.*").collect()
    finally:
        spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    assert_same([s.probabilities for s in scores], [s.prediction for s in scores], model, table)


def test_a_run_may_hold_two_models(model):
    with mlflow.start_run():
        first, second = log_model(model, "first"), log_model(trained("naive"), "second")
    classifiers = [
        mlflow.get_logged_model(m.model_id).params["classifier"] for m in (first, second)
    ]
    assert classifiers == ["tan", "naive"]


def test_a_saved_model_scores_with_its_own_code_and_without_spark(model, rows, tmp_path):
    save_model(model, tmp_path / "saved", extra_pip_requirements=["tzdata"])
    needed = (tmp_path / "saved/requirements.txt").read_text()
    assert "tzdata" in needed and "pyarrow==" in needed and "spark" not in needed
    pq.write_table(rows, tmp_path / "rows.parquet")
    program = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("pyspark", "rich", "plotly", "jinja2", "numba"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
import mlflow, pandas
scores = mlflow.pyfunc.load_model("saved").predict(pandas.read_parquet("rows.parquet"))
print(sys.modules["bayes_spark"].__file__, scores["model_version"][0])
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout.decode().split()[-1] == model.version
    assert "saved/code/bayes_spark" in done.stdout.decode()


def test_another_flavour_is_refused(tmp_path):
    mlflow.models.Model(flavors={"other": {}}).save(tmp_path / "MLmodel")
    with pytest.raises(bs.BayesError, match="not a bayes-spark model: its flavours are other"):
        load_model(tmp_path)

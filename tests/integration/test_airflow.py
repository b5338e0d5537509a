import json
import shutil

import pyarrow.parquet as pq
import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from tests.integration.cases import TRAINING
from tests.integration.servers import ROOT, run

pytestmark = pytest.mark.integration


@pytest.fixture
def airflow(programs, bare, bundle, tmp_path):
    """Airflow, with the DAG installed as its docstring says."""
    dags = shutil.copytree(ROOT / "jobs", tmp_path / "airflow/dags/bayes")
    shutil.copy(bundle, dags)
    environment = bare | {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[1]"}),
    }

    def invoke(*arguments):
        return run([programs / "airflow", *arguments], cwd=tmp_path, env=environment)

    invoke("db", "migrate")
    return invoke


def test_a_day_that_is_run_again_gets_the_scores_that_it_had(airflow, tmp_path):
    table, model, output = customers(2500, days=5), tmp_path / "model", tmp_path / "scores"
    first = bs.train(table, **TRAINING, update_by=["dt"], partition={"dt": "2026-01-01"})
    bs.save(first, model)
    lake = write_lake(table, tmp_path / "customers")
    params = {"input": lake, "model": str(model), "output": str(output), "label_delay_days": 2}

    def run_day(day):
        airflow("dags", "test", "bayes_spark_daily", day, "--conf", json.dumps(params))
        folder = output / f"dt={day}"
        return pq.read_table(folder).sort_by("id"), set(folder.glob("*.parquet"))

    fourth, fourth_files = run_day("2026-01-04")
    fifth, _ = run_day("2026-01-05")
    again, again_files = run_day("2026-01-04")

    current = bs.load(model)
    assert [str(part.key[0]) for part in current.history] == [f"2026-01-0{d}" for d in (1, 2, 3)]
    assert current.rows == 1500
    versions = [scores["model_version"][0].as_py() for scores in (fourth, fifth)]
    assert first.version != versions[0] != versions[1] == current.version
    assert len(fourth) == 500
    assert again == fourth
    assert again_files.isdisjoint(fourth_files)
    assert pq.read_table(output / "dt=2026-01-05").sort_by("id") == fifth

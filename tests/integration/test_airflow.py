import json
import os
import shutil
import sys
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from tests.integration.cases import TRAINING
from tests.integration.servers import ROOT, run

pytestmark = pytest.mark.integration

TABLE = customers(2500, days=5)


@pytest.fixture(scope="module")
def home(programs, bundle, tmp_path_factory):
    """Airflow's settings, with the DAG installed as its docstring says, and with no retries."""
    home = tmp_path_factory.mktemp("airflow")
    dags = shutil.copytree(ROOT / "jobs", home / "dags/bayes")
    shutil.copy(bundle, dags)
    source = (dags / "daily_dag.py").read_text()
    (dags / "daily_dag.py").write_text(source.replace('"retries": 2', '"retries": 0'))
    settings = {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[1]"}),
    }
    run([programs / "airflow", "db", "migrate"], cwd=home, env=os.environ | settings)
    return settings


@pytest.fixture
def run_dag(programs, home, tmp_path):
    def invoke(environment, *day, expect=0, **params):
        places = {"input": "customers", "model": "model", "output": "scores"}
        params |= {name: str(tmp_path / place) for name, place in places.items()}
        conf = json.dumps({"label_delay_days": 2} | params)
        command = [programs / "airflow", "dags", "test", "bayes_spark_daily", *day, "--conf", conf]
        return run(command, expect, cwd=tmp_path, env=environment | home)

    return invoke


@pytest.fixture
def without_spark(tmp_path):
    """An environment whose spark-submit runs the job in plain Python, which spares the JVMs.

    It exits with 0 whatever the job did, as the real one can on Kubernetes.
    """
    job = f'until case "$1" in *.py) ;; *) false ;; esac; do shift; done; {sys.executable} "$@"'
    (folder := tmp_path / "bin").mkdir()
    (folder / "spark-submit").write_text(f"#!/bin/sh\n{job}\nexit 0\n")
    (folder / "spark-submit").chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}


def test_a_better_challenger_takes_over_and_a_rerun_day_keeps_its_scores(
    run_dag, bare, without_spark, tmp_path
):
    model, output = tmp_path / "model", tmp_path / "scores"
    weak = {"label": "churn", "features": ["region"], "classifier": "naive", "update_by": ["dt"]}
    bs.save(first := bs.train(TABLE, **weak, partition={"dt": "2026-01-01"}), model)
    write_lake(TABLE, tmp_path / "customers")

    def scores_of(day):
        return pq.read_table(output / f"dt={day}").sort_by("id"), set(output.glob(f"*{day}/*.*"))

    training = ["--label=churn", "--classifier=tan", "--ignore=id"]
    run_dag(bare, "2026-01-04", challenge="now", training=training, keep=1)
    (fourth, fourth_files), winner = scores_of("2026-01-04"), bs.load(model)
    assert (winner.options.classifier, winner.rows) == ("tan", 1000)
    assert fourth["model_version"].to_pylist() == [winner.version] * 500
    assert first.version not in [entry["version"] for entry in bs.versions(model)]

    bs.update(model, TABLE, partition={"dt": "2026-01-03"})
    run_dag(without_spark, "2026-01-04")
    again, again_files = scores_of("2026-01-04")
    assert bs.load(model).rows == 1500
    assert again == fourth
    assert again_files.isdisjoint(fourth_files)


def test_a_guard_that_trips_fails_the_run_though_spark_submit_exits_with_0(
    run_dag, without_spark, tmp_path
):
    write_lake(TABLE, tmp_path / "customers")
    first = bs.train(TABLE, **TRAINING, update_by=["dt"], partition={"dt": "2026-01-01"})
    bs.save(first, tmp_path / "model")

    said = run_dag(without_spark, "2026-01-04", expect=1, min_rows=501)

    assert "--min-rows" in said.partition("Error: ")[2] and "left no summary" in said
    assert bs.load(tmp_path / "model").version == first.version
    assert not list(tmp_path.glob("scores/dt=*"))


def test_after_a_refused_update_the_day_is_scored_and_the_run_fails(
    run_dag, without_spark, tmp_path
):
    retained = TABLE.set_column(
        TABLE.schema.get_field_index("churn"), "churn", [["no"] * len(TABLE)]
    )
    write_lake(retained, tmp_path / "customers")
    first = bs.train(TABLE, **TRAINING, update_by=["dt"], partition={"dt": "2026-01-01"})
    bs.save(first, tmp_path / "model")

    said = run_dag(without_spark, "2026-01-04", expect=1, max_drift=100)

    assert "--accept odd-labels" in said
    assert bs.load(tmp_path / "model").version == first.version
    assert list(tmp_path.glob("scores/dt=2026-01-04"))


def test_a_worse_challenger_is_passed_over_and_drifted_scores_are_not_published(
    run_dag, without_spark, tmp_path
):
    write_lake(TABLE, tmp_path / "customers")
    first = bs.train(TABLE, **TRAINING, update_by=["dt"], partition={"dt": "2026-01-01"})
    bs.save(first, tmp_path / "model")
    weak = ["--label=churn", "--features=region", "--classifier=naive"]

    said = run_dag(
        without_spark, "2026-01-04", expect=1, challenge="now", training=weak, max_score_drift=1e-9
    )

    current = bs.load(tmp_path / "model")
    assert (current.options.classifier, current.rows) == (first.options.classifier, 1000)
    assert len(bs.versions(tmp_path / "model")) == 3
    assert "The scores have drifted" in said
    assert not list(tmp_path.glob("scores/dt=*"))


def test_the_scheduler_is_told_to_run_one_update_at_a_time_even_in_a_backfill(programs, home):
    program = "from daily_dag import dag; print(dag.get_task('update').max_active_tis_per_dag)"
    folder = f"{home['AIRFLOW_HOME']}/dags/bayes"
    said = run([programs / "python", "-c", program], cwd=folder, env=os.environ | home)
    assert said.split()[-1] == "1"


def test_a_run_by_hand_scores_the_last_whole_day(run_dag, without_spark, tmp_path):
    today = datetime.now(timezone.utc).date()
    days = [today - timedelta(i % 5) for i in range(len(TABLE))]
    table = TABLE.drop(["dt"]).append_column("dt", pa.array(days))
    write_lake(table, tmp_path / "customers")
    first = bs.train(table, **TRAINING, update_by=["dt"], partition={"dt": days[4]})
    bs.save(first, tmp_path / "model")

    run_dag(without_spark, challenge="never")

    assert [path.name for path in (tmp_path / "scores").glob("dt=*")] == [f"dt={days[1]}"]

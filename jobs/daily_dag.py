"""An Airflow 3 DAG: learn from the day whose labels have matured, then score the run's day.

Copy this file, update.py, score.py and bayes_spark.zip into one folder under Airflow's DAG folder.
Set the defaults of the parameters below, or pass them to a run. Train the model once beforehand,
with ``--update-by`` naming the day column.

Both tasks can be retried and backfilled. ``update`` replaces a day that the model already holds,
and ``score --same-version`` replaces the day's scores using the version that first scored it.
"""

from datetime import datetime, timedelta, timezone
from pathlib import Path

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, CronDataIntervalTimetable, Param

HERE = Path(__file__).resolve().parent
MATURED_DAY = "{{ macros.ds_add(ds, -params.label_delay_days) }}"


def submit(command: str, *arguments: str) -> SparkSubmitOperator:
    return SparkSubmitOperator(
        task_id=command,
        name=f"bayes-spark {command} {{{{ ds }}}}",
        conn_id="spark_default",
        application=str(HERE / f"{command}.py"),
        py_files="{{ params.bundle }}",
        application_args=["--input={{ params.input }}", "--model={{ params.model }}", *arguments],
    )


with DAG(
    dag_id="bayes_spark_daily",
    doc_md=__doc__,
    # Under a bare cron string `ds` is the day of the trigger, whose rows have not all arrived.
    schedule=CronDataIntervalTimetable("0 2 * * *", timezone="UTC"),
    start_date=datetime(2025, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=10)},
    params={
        "input": Param("s3a://lake/payments", type="string", description="Table to read"),
        "model": Param("s3a://lake/models/fraud", type="string", description="Model store"),
        "output": Param("s3a://lake/fraud_scores", type="string", description="Table of scores"),
        "bundle": Param(str(HERE / "bayes_spark.zip"), type="string", description="For --py-files"),
        "day_column": Param("dt", type="string", description="Holds days as 2026-12-06"),
        "label_delay_days": Param(7, type="integer", minimum=1, description="Until labels settle"),
        "window": Param(90, type="integer", minimum=1, description="Days that the model keeps"),
        "min_rows": Param(1, type="integer", minimum=1, description="Fail on a smaller day"),
        "max_unseen": Param(0.2, type="number", description="Largest share of unseen values"),
        "max_drift": Param(1.0, type="number", description="Largest population stability index"),
    },
) as dag:
    guards = (
        "--min-rows={{ params.min_rows }}",
        "--max-unseen={{ params.max_unseen }}",
        "--max-drift={{ params.max_drift }}",
    )
    update = submit(
        "update",
        "--partition={{ params.day_column }}=" + MATURED_DAY,
        "--window={{ params.window }}",
        *guards,
    )
    score = submit(
        "score",
        "--partition={{ params.day_column }}={{ ds }}",
        "--output={{ params.output }}",
        "--same-version",
        *guards,
    )
    update >> score

"""An Airflow 3 DAG: learn from the day whose labels have matured, score the run's day, and prune.

On the first of each month it also trains a challenger, which becomes current only if it beats the
current model on a day that neither has learned.

Copy jobs/ and bayes_spark.zip into one folder under Airflow's DAG folder. Set the defaults of the
parameters below, or pass them to a run. Train the model once beforehand, with ``--update-by``
naming the day column.

Every task can be retried and backfilled. ``update`` replaces a day that the model already holds,
and ``score --same-version`` replaces the day's scores using the version that first scored it.
"""

import hashlib
import json
from collections.abc import Mapping
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, ObjectStoragePath, Param, task

try:
    from airflow.sdk import CronDataIntervalTimetable
except ImportError:  # Before Airflow 3.2.
    from airflow.timetables.interval import CronDataIntervalTimetable

HERE = Path(__file__).resolve().parent


class Job(SparkSubmitOperator):
    """Succeeds only if the driver left its summary, since spark-submit may exit with 0 after the
    driver has failed. The summary becomes the task's XCom."""

    def execute(self, context: Any) -> Any:
        params, run = context["params"], hashlib.sha256(context["run_id"].encode()).hexdigest()
        file = f"{params['model'].rstrip('/')}/_runs/{self.dag_id}-{self.task_id}-{run[:16]}.json"
        summary = ObjectStoragePath(file, conn_id=params["storage_conn_id"])
        self.application_args = [file, *self.application_args, *self.more_arguments(params)]
        super().execute(context)
        if not summary.exists():
            raise RuntimeError(f"The job left no summary at {file}. See the driver's log.")
        found = json.loads(summary.read_text())
        summary.unlink()
        return found

    def more_arguments(self, params: Mapping[str, Any]) -> list[str]:
        if self.task_id == "score" and params["max_score_drift"] is not None:
            return [f"--max-score-drift={params['max_score_drift']}"]
        return list(params["training"]) if self.task_id == "train" else []


def submit(command: str, *arguments: str, **options: Any) -> Job:
    return Job(
        task_id=command,
        name=f"bayes-spark {command} {day('scored')}",
        conn_id="spark_default",
        application=str(HERE / "with_summary.py"),
        py_files="{{ params.bundle }}",
        application_args=[command, *arguments],
        **options,
    )


def day(name: str) -> str:
    return f"{{{{ ti.xcom_pull(task_ids='days')['{name}'] }}}}"


def yesterday() -> date:
    return datetime.now(timezone.utc).date() - timedelta(days=1)


@task
def days(params: Any = None, dag_run: Any = None) -> dict[str, str]:
    """A run that is triggered by hand has no date, or today's, whose rows have not all arrived."""
    dated = dag_run.logical_date.date() if dag_run.logical_date else date.max
    scored = date.fromisoformat(params["day"]) if params["day"] else min(dated, yesterday())
    matured = scored - timedelta(days=params["label_delay_days"])
    oldest = matured - timedelta(days=params["window"])
    return {"scored": str(scored), "matured": str(matured), "oldest": str(oldest)}


@task.short_circuit(ignore_downstream_trigger_rules=False)
def challenge_is_due(days: dict[str, str], params: Any = None) -> bool:
    """Not in a backfill, whose challenger would be trained on days long past."""
    scored = date.fromisoformat(days["scored"])
    is_due = scored.day == 1 and yesterday() - scored < timedelta(days=7)
    return is_due if params["challenge"] == "monthly" else params["challenge"] == "now"


with DAG(
    dag_id="bayes_spark_daily",
    doc_md=__doc__,
    # Under a bare cron string a run's date is that of its trigger, and not the day that has ended.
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
        "storage_conn_id": Param(None, type=["null", "string"], description="To reach `model`"),
        "day": Param(None, type=["null", "string"], format="date", description="Day to score"),
        "day_column": Param("dt", type="string", description="Holds days as 2026-12-06"),
        "label_delay_days": Param(7, type="integer", minimum=1, description="Until labels settle"),
        "window": Param(90, type="integer", minimum=1, description="Days that the model keeps"),
        "keep": Param(120, type="integer", minimum=1, description="Versions that are kept"),
        "challenge": Param("monthly", enum=["monthly", "now", "never"], description="When"),
        "training": Param(["--label=fraud"], type="array", description="The challenger's flags"),
        "min_rows": Param(1, type="integer", minimum=1, description="Fail on a smaller day"),
        "max_unseen": Param(0.2, type="number", description="Largest share of unseen values"),
        "max_missing": Param(0.2, type="number", description="Largest rise in missing values"),
        "max_drift": Param(1.0, type="number", description="Largest population stability index"),
        "max_score_drift": Param(None, type=["null", "number"], description="The same, of scores"),
        "max_loss_ratio": Param(1.5, type="number", description="Largest rise in log loss"),
    },
) as dag:
    source, model = "--input={{ params.input }}", "--model={{ params.model }}"
    column = "{{ params.day_column }}"
    matured = f"--partition={column}={day('matured')}"
    guards = (
        "--min-rows={{ params.min_rows }}",
        "--max-unseen={{ params.max_unseen }}",
        "--max-missing={{ params.max_missing }}",
        "--max-drift={{ params.max_drift }}",
    )
    train = submit(
        "train",
        source,
        model,
        f"--where=`{column}` >= '{day('oldest')}' AND `{column}` < '{day('matured')}'",
        f"--update-by={column}",
        "--no-promote",
    )
    compare = submit(
        "compare",
        source,
        # Not @latest, which may be another run's update by now.
        "--models={{ params.model }},"
        "{{ params.model }}@{{ ti.xcom_pull(task_ids='train')['version'] }}",
        matured,
        "--promote",
    )
    update = submit(
        "update",
        source,
        model,
        matured,
        "--window={{ params.window }}",
        "--max-loss-ratio={{ params.max_loss_ratio }}",
        *guards,
        # A backfill has a max_active_runs of its own, and updates that overlap must start again.
        max_active_tis_per_dag=1,
        trigger_rule="all_done",  # A failed challenge fails the run, but the day is still scored.
    )
    score = submit(
        "score",
        source,
        model,
        f"--partition={column}={day('scored')}",
        "--output={{ params.output }}",
        "--same-version",
        *guards,
        trigger_rule="all_done",  # If the update is refused, yesterday's model scores the day.
    )
    prune = submit("prune", model, "--keep={{ params.keep }}", trigger_rule="none_failed")

    challenge_is_due(days()) >> train >> compare >> update >> score >> prune
    [compare, update] >> prune  # As the last task, it fails the run if either has failed.

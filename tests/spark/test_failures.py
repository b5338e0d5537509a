"""A user's mistake exits with 2, anything else with 1, and neither prints Java's frames."""

from unittest.mock import MagicMock

import pytest
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark.errors import AnalysisException

import bayes_spark as bs
from bayes_spark.cli import main
from bayes_spark.inference.planning import BudgetError
from bayes_spark.spark.catalog import delta
from bayes_spark.spark.catalog.metadata import Described
from bayes_spark.spark.failures import is_caused_by, plain_errors
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.inputs import plan_frame


@pytest.mark.parametrize(
    ("term", "message"),
    [("id div id", "DIVIDE_BY_ZERO"), ("date_format(timestamp_seconds(id), 'YYYY')", "YYYY")],
)
def test_a_query_that_fails_on_its_rows_is_bad_input(spark, term, message):
    before = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", "true")
    try:
        with pytest.raises(bs.BayesError, match=message), plain_errors():
            spark.range(1).selectExpr(term).collect()
    finally:
        spark.conf.set("spark.sql.ansi.enabled", before)


def test_an_address_that_spark_cannot_parse_is_bad_input(spark, tmp_path):
    for address, message in [("", "empty"), (f"{tmp_path}/dt=[.parquet", "pattern")]:
        with pytest.raises(bs.BayesError, match=message):
            bs.train(address, label="y")
    with pytest.raises(bs.BayesError, match="colon in out-10:30"), plain_errors():
        open_folder("out-10:30", spark)


def test_a_lack_of_permission_is_not_bad_input():
    class Denied(AnalysisException):
        __module__ = AnalysisException.__module__

        def getSqlState(self):
            return "42501"

    with pytest.raises(Denied), plain_errors():
        raise Denied("No access to the table.")


def test_a_mistake_that_a_task_finds_is_returned_so_that_spark_does_not_retry_it(spark):
    def work(number, batches):
        raise bs.GuardError(f"Task {number} refuses.")

    results = plan_frame(spark.range(50_000, numPartitions=2)).gather(["id"], work)  # The job ran.
    with pytest.raises(bs.GuardError, match=r"^Task 0 refuses\.$"):
        list(results)


def test_a_table_that_refuses_time_travel_for_its_row_filter_is_read_unpinned():
    class Refused(AnalysisException):
        def getCondition(self):
            return "ROW_LEVEL_SECURITY_FEATURE_NOT_SUPPORTED.TIME_TRAVEL"

    spark, table = MagicMock(), Described("t", "delta", "", ())
    spark.read.option().table.side_effect = Refused("Not supported.")
    assert delta.read(spark, table) == (spark.table("t"), None)
    spark.read.option().table.side_effect = AnalysisException("Another fault.")
    with pytest.raises(AnalysisException):
        delta.read(spark, table)


def test_nested_java_frames_are_not_printed(cli, monkeypatch):
    def fail(*_):
        raise RuntimeError("lost\n\tat a.B\n\tSuppressed: c\n\t\tat d.E\n\t\t... 3 more")

    monkeypatch.setattr(main._Commands, "get_command", fail)
    status, _, said = cli("train")
    assert status == 1
    assert "lost\n\tSuppressed: c\nAdd --verbose" in said


@pytest.mark.parametrize(
    ("raised", "status"), [(bs.BayesError, 2), (bs.GuardError, 3), (BudgetError, 2)]
)
def test_an_error_in_a_task_keeps_its_message_and_exit_status(raised, status):
    path = f"{raised.__module__}.{raised.__name__}"
    report = f'Traceback:\n  File "x.py", line 1\n{path}: Do this.\n\n\tat org.apache.spark.Task'
    with pytest.raises(bs.BayesError, match=r"^Do this\.$") as caught, plain_errors():
        raise Py4JError(report)
    assert caught.value.exit_status == status


def test_an_error_that_deltas_python_package_converts_keeps_its_condition():
    class ConcurrentAppendException(Exception):
        __module__ = "delta.exceptions"

    java = MagicMock(getCause=lambda: None, getSqlState=lambda: "2D521")
    java.getCondition = lambda: "DELTA_CONCURRENT_APPEND"
    java.getMessageParameters.side_effect = Py4JError("The method does not exist.")  # in Delta 3
    error = ConcurrentAppendException()
    error.__context__ = Py4JJavaError("It failed.", java)
    assert is_caused_by(error, "DELTA_CONCURRENT")

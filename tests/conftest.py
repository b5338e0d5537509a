import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from public_data import SHARED

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames and not item.get_closest_marker("integration"):
            item.add_marker("spark")
        # One worker runs all that needs a JVM, and a file's other tests share their fixtures.
        needs_jvm = item.get_closest_marker("spark") or item.get_closest_marker("integration")
        item.add_marker(pytest.mark.xdist_group("jvm" if needs_jvm else item.path.stem))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    from bayes_spark.spark.session import query_loggers

    # Once a test's own query is refused, these loggers stop propagating and pytest hands them its
    # handlers. They would give those a JSON formatter, for all later tests.
    for logger in query_loggers():
        logger.addHandler = lambda handler: None
    root = str(Path(__file__).parents[1])
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.session.timeZone", "America/New_York")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("FATAL")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and reference results.

    In CI only the lack of ../shared itself skips a test, so that a lost file fails it.
    """
    if not (SHARED.parent if os.environ.get("CI") else SHARED).is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command line in this process, and returns its status, stdout and stderr."""
    from bayes_spark.cli.main import run

    monkeypatch.setattr("bayes_spark.spark.session._pending", {})  # --conf ends with its test.

    def invoke(*arguments):
        status = run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return invoke

"""Finds the caller's Spark session, or starts one with quiet defaults."""

import logging
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from bayes_spark.errors import BayesError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LOCAL = {
    "spark.driver.memory": "2g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
_CATALOG = "spark.sql.catalogImplementation"
_SPARK_VARIABLES = ("SPARK_REMOTE", "PYSPARK_SUBMIT_ARGS", "HADOOP_CONF_DIR", "YARN_CONF_DIR")
#: Spark's own Parquet reader passes over page checksums unless it is told.
CHECKSUMS = "parquet.page.verify-checksum.enabled"
_pending: dict[str, str] = {}


def configure(settings: Mapping[str, str]) -> None:
    """Settings for the session that this process may start later."""
    _pending.update(settings)


def existing_session() -> "SparkSession | None":
    """The running session, or the one that spark-submit has prepared. Never starts a JVM."""
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return session()
    return _running() if "pyspark" in sys.modules else None


def asks_for_spark() -> str:
    """What shows that this process is meant to use Spark, if anything does."""
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return "this is a spark-submit job"
    if existing_session():
        return "a Spark session is active"
    if _pending or _site_settings():
        return "Spark has been given settings"
    return next((f"{name} is set" for name in _SPARK_VARIABLES if os.environ.get(name)), "")


def session() -> "SparkSession":
    if running := _running():
        return running
    from pyspark.sql import SparkSession

    if "SPARK_REMOTE" in os.environ or "spark.remote" in _pending:
        return SparkSession.builder.config(map=dict(_pending)).getOrCreate()
    settings = {f"spark.hadoop.{CHECKSUMS}": "true"} | _pending
    spark = _start(settings) if "PYSPARK_GATEWAY_PORT" in os.environ else _launch(settings)
    if not _is_verbose():
        spark.sparkContext.setLogLevel("FATAL")
    return spark


@contextmanager
def verifying_checksums(spark: "SparkSession") -> Iterator[None]:
    """Within the block only, and unless the caller has chosen otherwise."""
    from pyspark.errors import AnalysisException

    with ExitStack() as restoring:
        with suppress(AnalysisException):  # A managed session may refuse settings.
            if not any(spark.conf.get(key + CHECKSUMS, None) for key in ("", "spark.hadoop.")):
                spark.conf.set(CHECKSUMS, "true")
                restoring.callback(spark.conf.unset, CHECKSUMS)
        yield


@contextmanager
def quiet_pyspark() -> Iterator[None]:
    """Hides PySpark's warnings and its log of refused queries, within the block only.

    A refusal is either expected, or raised as a plain error.
    """

    def drop(record: logging.LogRecord) -> bool:
        return False

    with warnings.catch_warnings(), ExitStack() as restoring:
        warnings.filterwarnings("ignore", module="pyspark")
        for logger in query_loggers():
            logger.addFilter(drop)
            restoring.callback(logger.removeFilter, drop)
            # PySpark turns this off. Whoever then gives the logger a handler, as pytest does,
            # finds that handler's formatter replaced by one for JSON.
            restoring.callback(setattr, logger, "propagate", logger.propagate)
        yield


def query_loggers() -> list[logging.Logger]:
    """Through these, PySpark 4 prints each refused query's Java trace before it raises."""
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:
        return []
    names = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")
    return [PySparkLogger.getLogger(name) for name in names]


def _running() -> "SparkSession | None":
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except Exception:  # The class of "no session" differs between Spark's versions.
        return None


def _start(settings: Mapping[str, str]) -> "SparkSession":
    """With Hive's catalog if there is one. Only the JVM knows what is on its classpath."""
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    SparkContext._ensure_initialized(conf=SparkConf().setAll(list(settings.items())))
    jvm: Any = SparkContext._jvm
    site = jvm.Thread.currentThread().getContextClassLoader().getResource("hive-site.xml")
    builder = SparkSession.builder.config(map=dict(settings))
    is_chosen = _CATALOG in settings or SparkConf().contains(_CATALOG)
    if not is_chosen and (site is not None or Path("metastore_db").is_dir()):
        builder = builder.enableHiveSupport()
    return builder.getOrCreate()


def _launch(settings: dict[str, str]) -> "SparkSession":
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise BayesError(
            "Spark needs Java 17 or later, and there is none. Install it, or set JAVA_HOME."
        )
    chosen = _site_settings() | _pending
    submit_arguments = os.environ.get("PYSPARK_SUBMIT_ARGS", "")
    if (
        chosen.get("spark.master", "local").startswith("local")
        and "--master" not in submit_arguments
    ):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= {key: value for key, value in _LOCAL.items() if key not in chosen}
    logging.getLogger("bayes_spark").info("Starting Spark.")
    settings["spark.app.name"] = chosen.get("spark.app.name", "bayes-spark")
    if _is_verbose():
        return _start(settings)
    with tempfile.TemporaryFile() as noise:
        try:
            with _children_write_to(noise):
                return _start(settings)
        except Exception as error:
            noise.seek(0)
            said = noise.read().decode(errors="replace")[-2000:]
            raise RuntimeError(f"Spark did not start: {error}\n{said}") from None


@contextmanager
def _children_write_to(file: IO[bytes]) -> Iterator[None]:
    """The JVM inherits these descriptors, and writes to them before any setting can stop it."""
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
        yield
    finally:
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


def _is_verbose() -> bool:
    return logging.getLogger("bayes_spark").isEnabledFor(logging.DEBUG)


def _conf_folder() -> Path:
    home = os.environ.get("SPARK_HOME", ".")
    return Path(os.environ.get("SPARK_CONF_DIR", f"{home}/conf"))


def _site_settings() -> dict[str, str]:
    file = _conf_folder() / "spark-defaults.conf"
    known = "SPARK_HOME" in os.environ or "SPARK_CONF_DIR" in os.environ
    content = file.read_text() if known and file.is_file() else ""
    return dict(re.findall(r"(?m)^\s*(spark\.[^\s=]+)[\s=]+(.*?)\s*$", content))

"""The Spark session, the clock and the memory sampler that the benchmarks share."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from pyspark.sql import SparkSession

ROOT = Path(__file__).parents[1]
#: Generated tables stay here between runs.
TABLES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "bayes-spark" / "tables"
LONG_SECONDS = 20


def start_spark(driver_memory: str = "8g", settings: dict[str, str] | None = None) -> SparkSession:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    spark = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.memory", driver_memory)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config(map=dict(settings or {}))
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("ERROR")
    return spark


@dataclass(frozen=True)
class Measured:
    """Memory is the peak resident size, in MB, of the largest Python task and of the driver."""

    result: Any
    seconds: float
    task_mb: float
    driver_mb: float


def measure(work: Callable[[], Any], repeats: int = 1, long: float = LONG_SECONDS) -> Measured:
    """The run of median time, with the highest memory of all runs. A `long` one runs once."""
    peaks = {"task": 0, "driver": 0}
    finished = threading.Event()

    def sample() -> None:
        driver = psutil.Process()
        while not finished.wait(0.1):
            peaks["driver"] = max(peaks["driver"], driver.memory_info().rss)
            for child in driver.children(recursive=True):
                with suppress(psutil.Error):
                    if child.name().startswith("python"):
                        peaks["task"] = max(peaks["task"], child.memory_info().rss)

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    runs = []
    try:
        for _ in range(repeats):
            started = time.perf_counter()
            result = work()
            runs.append(time.perf_counter() - started)
            if runs[0] > long:
                break
    finally:
        finished.set()
        sampler.join()
    seconds = sorted(runs)[len(runs) // 2]
    return Measured(result, seconds, peaks["task"] / 1e6, peaks["driver"] / 1e6)


def first_run(function: str, **arguments: str | list[str]) -> float:
    """The seconds of `bayes_spark.function` in a new process, once that has started Spark."""
    program = "from benchmarks.measure import _time_call; _time_call()"
    command = [sys.executable, "-c", program, function, json.dumps(arguments)]
    return float(subprocess.check_output(command, cwd=ROOT).split()[-1])


def _time_call() -> None:
    spark = start_spark()
    cores = spark.sparkContext.defaultParallelism
    spark.range(cores, numPartitions=cores).mapInArrow(lambda rows: rows, "id long").collect()
    started = time.perf_counter()
    import bayes_spark

    getattr(bayes_spark, sys.argv[1])(**json.loads(sys.argv[2]))
    print(time.perf_counter() - started)
    spark.stop()

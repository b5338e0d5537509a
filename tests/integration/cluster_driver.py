"""A driver for the standalone cluster, which has its own processes killed at chosen moments.

Usage: cluster_driver.py SETTINGS train INPUT FOLDER
       cluster_driver.py SETTINGS score INPUT MODEL OUTPUT DAY
"""

import json
import os
import sys
from pathlib import Path

import psutil
from pyspark.sql import SparkSession

import bayes_spark as bs
from bayes_spark.engine.runner import Pass
from bayes_spark.spark.catalog import delta, iceberg
from bayes_spark.spark.runner import SparkInput
from bayes_spark.storage.files import LocalFolder
from tests.integration.cases import TRAINING


def kill_own_executor_once(marker):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    executor = next(p for p in psutil.Process().parents() if p.name() == "java")
    assert any("ExecutorBackend" in part for part in executor.cmdline())
    marker.write_text(str(executor.pid))
    executor.kill()
    os._exit(1)


class FatalPass:
    """A pass in which one task loses its executor after it has counted."""

    def __init__(self, one_pass: Pass, marker):
        self.one_pass, self.marker, self.roots = one_pass, marker, one_pass.roots

    def measure(self, batches):
        results = self.one_pass.measure(batches)
        kill_own_executor_once(self.marker)
        return results


def train(table, folder):
    run = SparkInput.measure
    for reader, fatal in (("auto", 0), ("spark", 1)):
        marker = Path(folder, f"killed-{reader}")

        def run_fatally(source, one_pass, fatal=fatal, marker=marker):
            is_fatal = source.origin["passes"] == fatal + 1
            return run(source, FatalPass(one_pass, marker) if is_fatal else one_pass)

        SparkInput.measure = run_fatally
        bs.save(bs.train(table, **TRAINING, reader=reader), Path(folder, reader))


def score(table, model, output, day):
    """Die with the write half done: one file moved in, or data written and not committed."""
    driver = [child.pid for child in psutil.Process().children()] + [os.getpid()]

    def kill_driver():
        for pid in driver:
            psutil.Process(pid).kill()

    def rows_then_kill(batches):
        yield from batches
        kill_driver()

    def fatally(replace_rows):
        def replace(described, rows, scope):
            fatal = rows.limit(1).mapInArrow(rows_then_kill, rows.schema)
            replace_rows(described, rows.union(fatal), scope)

        return replace

    move = LocalFolder.move
    LocalFolder.move = lambda *arguments: (move(*arguments), kill_driver())
    for connector in (delta, iceberg):
        connector.replace_rows = fatally(connector.replace_rows)
    bs.score(model, table, output=output, partition={"dt": day})


if __name__ == "__main__":
    settings, command, *arguments = sys.argv[1:]
    SparkSession.builder.config(map=json.loads(settings)).getOrCreate()
    {"train": train, "score": score}[command](*arguments)

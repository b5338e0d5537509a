"""Extreme shapes: Spark jobs against a table's width, and memory on a column of unique strings."""

import argparse
import tempfile
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from pyspark.sql import SparkSession

import bayes_spark as bs
from benchmarks.measure import Measured, measure, start_spark

WRITERS = {"parquet": pyarrow.parquet.write_table, "csv": pyarrow.csv.write_csv}


def wide_table(columns: int, rows: int) -> pa.Table:
    """Half numbers and half categories, each of which says a little about the label."""
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=rows)
    words = pa.array(["a", "b", "c", "d"])
    table = {"label": pa.array(label)}
    for at in range(columns):
        value = rng.normal(0.3 * label, 1).round(1)
        table[f"x{at}"] = words.take(np.digitize(value, [-1, 0, 1])) if at % 2 else pa.array(value)
    return pa.table(table)


def write_unique_strings(folder: Path, rows: int, format: str) -> None:
    rng = np.random.default_rng(0)
    folder.mkdir()
    for start in range(0, rows, 1_000_000):
        ids = pa.array(np.arange(start, min(start + 1_000_000, rows))).cast(pa.string())
        label = rng.integers(2, size=len(ids))
        table = {
            "token": pc.binary_join_element_wise("session", pc.utf8_lpad(ids, 24, "0"), "-"),
            "x": rng.binomial(3, 0.3 + 0.4 * label),
            "label": label,
        }
        WRITERS[format](pa.table(table), folder / f"{start}.{format}")


def count_jobs(spark: SparkSession, work: Callable[[], Any]) -> tuple[Measured, int]:
    """Job ids count up, which also catches the jobs that other threads start."""

    def next_id() -> int:
        group = uuid.uuid4().hex
        spark.sparkContext.setJobGroup(group, "marker")
        spark.range(0, 1, 1, 1).collect()
        return max(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    first = next_id()
    measured = measure(work)
    return measured, next_id() - first - 1


def report(name: str, measured: Measured, jobs: int) -> None:
    memory = f"{measured.driver_mb:.0f} | {measured.task_mb:.0f}"
    print(f"| {name} | {jobs} | {measured.seconds:.1f} | {memory} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="*", default=[30, 300, 3000])
    parser.add_argument("--unique-rows", type=int, default=10_000_000, help="0 skips that table")
    parser.add_argument("--formats", nargs="+", choices=list(WRITERS), default=list(WRITERS))
    parser.add_argument("--classifiers", nargs="+", default=["tan", "auto"])
    given = parser.parse_args()
    spark = start_spark(driver_memory="2g")
    print("| Run | Spark jobs | Seconds | Python driver, MB | Largest task, MB |")
    print("|---|---|---|---|---|")
    for format in given.formats:
        with tempfile.TemporaryDirectory() as scratch:
            for width in given.widths:
                path = f"{scratch}/{width}.{format}"
                WRITERS[format](wide_table(width, 10_000), path)
                for classifier in given.classifiers:
                    name = f"{width:,} columns, {format}, {classifier}"
                    train = partial(bs.train, path, label="label", classifier=classifier)
                    trained, jobs = count_jobs(spark, train)
                    report(f"{name}: train", trained, jobs)
                    output = f"{scratch}/scores-{width}-{classifier}"
                    score = partial(bs.score, trained.result, path, output=output)
                    report(f"{name}: score", *count_jobs(spark, score))
            if given.unique_rows:
                folder = Path(scratch, "unique")
                write_unique_strings(folder, given.unique_rows, format)
                trained, jobs = count_jobs(spark, partial(bs.train, folder, label="label"))
                assert list(trained.result.features) == ["x"], "the id must be left out"
                report(f"{given.unique_rows:,} unique strings, {format}: train", trained, jobs)


if __name__ == "__main__":
    main()

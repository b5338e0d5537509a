"""Derived features: their speed beside Spark SQL windows, and their worth on real tasks.

`speed` derives the count, total and mean of a card's payments over four windows, and the time
since its latest, from Parquet to Spark's `noop` sink. `accuracy` trains on the first 80% of each
task's rows, given only its tables, keys and time columns, and scores the rest.
"""

import argparse
import csv
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import bayes_spark as bs
from bayes_spark.features.recipe import Derived, Link, Recipe, Source
from bayes_spark.features.schema import Column
from benchmarks.measure import ROOT, TABLES, measure, start_spark

WINDOWS = (3600, 86_400, 7 * 86_400, 30 * 86_400)
_DAYS, _ROWS_A_FILE = 90, 500_000
_AGGREGATES = {"count": "count(*)", "total": "sum(amount)", "mean": "avg(amount)"}


def payments(rows: int, a_card: int = 80, skewed: bool = False) -> str:
    """Files in order of time. If `skewed`, one card has a third of the rows."""
    folder = TABLES / f"payments-{rows}-{a_card}{'-skewed' * skewed}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        files = max(rows // _ROWS_A_FILE, 2)
        size, span = rows // files, _DAYS * 86_400 // files
        for file in range(files):
            random = np.random.default_rng(file)
            seconds = 1_767_225_600 + file * span + np.sort(random.integers(0, span, size))
            cards = random.integers(1, rows // a_card, size)
            table = {
                "card": cards * (random.random(size) > skewed / 3),
                "paid_at": pa.array(seconds * 10**6, pa.timestamp("us", "UTC")),
                "amount": np.round(random.lognormal(3, 1, size), 2),
            }
            pq.write_table(pa.table(table), folder / f"{file:03}.parquet")
        (folder / "_SUCCESS").touch()
    return str(folder)


def model_for(table: str) -> bs.Model:
    """A model whose recipe has just the features that the query has."""
    sums = [(name, window) for window in WINDOWS for name in _AGGREGATES]
    derived = [
        Derived(f"count_{window}", "count", window, kind="integer")
        if name == "count"
        else Derived(f"{name}_{window}", name, window, "amount", scale=1e6)
        for name, window in sums
    ]
    derived.append(Derived("since", "since", WINDOWS[-1]))
    clock, key = Column("paid_at", "timestamp", "numeric"), Column("card", "integer", "left out")
    columns = (Column("amount", "float", "numeric"),)
    link = Link(Source("history", f"file:{table}", clock), key, "card", columns, tuple(derived))
    tiny = pa.table({"amount": [1.0, 2.0], "fraud": [True, False]})
    model = bs.train(tiny, label="fraud", classifier="naive")
    return replace(model, recipe=Recipe(clock, (link,)))


def by_sql(spark: Any, table: str) -> Any:
    def over(window: int) -> str:
        return (
            f"OVER (PARTITION BY card ORDER BY t RANGE BETWEEN {window} PRECEDING AND 1 PRECEDING)"
        )

    columns = [
        f"{aggregate} {over(window)} AS {name}_{window}"
        for window in WINDOWS
        for name, aggregate in _AGGREGATES.items()
    ]
    timed = spark.read.parquet(table).selectExpr("*", "unix_seconds(paid_at) AS t")
    return timed.selectExpr("*", *columns, f"t - max(t) {over(WINDOWS[-1])} AS since").drop("t")


def core_seconds() -> float:
    """Of this process, the JVM and its Python workers."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def speed(rows: int) -> None:
    spark = start_spark()

    def ours(table: str) -> Any:
        return bs.features(model_for(table), table, engine="spark")

    def timed(name: str, way: Callable[[str], Any], table: str) -> float:
        before = core_seconds()
        run = measure(lambda: way(table).write.format("noop").mode("overwrite").save())
        used = core_seconds() - before
        print(f"| {name} | {run.seconds:.1f} | {used:.1f} | {run.task_mb:.0f} |", flush=True)
        return run.seconds

    # This also warms both up.
    small = payments(rows // 10)
    totals = [
        frame.selectExpr(*(f"sum({name})" for name in sorted(frame.columns) if name != "paid_at"))
        for frame in (ours(small), by_sql(spark, small))
    ]
    np.testing.assert_allclose(*(list(frame.first()) for frame in totals), rtol=1e-9)
    print("| Way | Seconds | Core-seconds | Largest task, MB |\n|---|---|---|---|")
    ratios = []
    for a_card in (800, 80):
        table, name = payments(rows, a_card), f"{rows:,} events, {a_card} a card"
        whole = timed(f"bayes-spark, {name}", ours, table)
        sql = timed(f"Spark SQL, {name}", partial(by_sql, spark), table)
        ratios.append(f"{sql / whole:.1f} with {a_card} events a card")
    tenth = timed(f"bayes-spark, {rows // 10:,} events, 80 a card", ours, small)
    timed(f"bayes-spark, {rows:,} events, a third of one card", ours, payments(rows, skewed=True))
    print(f"\nTimes as fast as Spark SQL: {', and '.join(ratios)}.")
    print(f"Ten times the events take {whole / tenth:.1f} times as long.")


def accuracy(data: Path, names: list[str]) -> None:
    tasks = json.loads((data / "related" / "index.json").read_text())
    with (data / "reference" / "related.csv").open() as file:
        rivals = [row for row in csv.DictReader(file) if row["model"].startswith("lightgbm")]
    print("| Task | Alone | With history | Better LightGBM | Ratio | Features | Core-seconds |")
    print("|---|---|---|---|---|---|---|")
    ratios = []
    for name in names or tasks:
        task, related = tasks[name], {}
        for other, table in task["related"].items():
            if keys := [j["column"] for j in table["joins"] if j["to"].startswith("main.")]:
                address = data / "related" / table["file"]
                related[other] = {"input": address, "on": keys, "time_column": table["time_column"]}
        rows = pq.read_table(data / "related" / task["file"])
        early, late = rows[: int(0.8 * len(rows))], rows[int(0.8 * len(rows)) :]
        options = {"label": "label", "time_column": task["time_column"]}
        alone = bs.evaluate(bs.train(early, **options), late).log_loss
        started = time.process_time()
        model = bs.train(early, related=related, **options)
        loss, used = bs.evaluate(model, late).log_loss, time.process_time() - started
        rival = min(float(row["log_loss"]) for row in rivals if row["table"] == name)
        ratios.append(loss / rival)
        figures = f"{alone:.4f} | {loss:.4f} | {rival:.4f} | {ratios[-1]:.3f}"
        print(f"| {name} | {figures} | {len(model.derived)} | {used:.0f} |", flush=True)
    print(f"\nMean ratio: {fmean(ratios):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "accuracy"])
    parser.add_argument("tasks", nargs="*", help="For accuracy. Default: all.")
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    arguments = parser.parse_args()
    if arguments.what == "speed":
        speed(arguments.rows)
    else:
        accuracy(arguments.data, arguments.tasks)

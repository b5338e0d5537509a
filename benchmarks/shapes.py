"""Other shapes of table, and how time and memory grow with rows and tasks."""

import argparse
import tempfile
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import bayes_spark as bs
from benchmarks.measure import TABLES, measure, start_spark
from benchmarks.standard_table import one_day, standard_table

#: One for each file of the 40M rows.
_LARGE_TASKS = 80


def categories(rows: int, classes: int, sizes: list[int]) -> pa.Table:
    """Strings that each follow the label a fifth of the time, and are otherwise skewed noise."""
    rng = np.random.default_rng(0)
    label = rng.integers(classes, size=rows)
    columns = {"id": pa.array(range(rows)), "label": pa.array(label)}
    for i, size in enumerate(sizes):
        noise = (size * rng.random(rows) ** 2).astype(int)
        codes = np.where(rng.random(rows) < 0.2, label % size, noise)
        columns[f"s{i}"] = pa.array(np.arange(size).astype(str)).take(codes)
    return pa.table(columns)


def stored(name: str, make: Callable[[], pa.Table], files: int) -> Path:
    folder = TABLES / name
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        table = make()
        rows = len(table) // files
        for i in range(files):
            pq.write_table(table.slice(i * rows, rows), folder / f"{i}.parquet")
        (folder / "_SUCCESS").touch()
    return folder


SHAPES: dict[str, Callable[[], Path]] = {
    "standard, 4M rows": partial(standard_table, 4_000_000),
    "standard, 40M rows": partial(standard_table, 40_000_000),
    "1,000 columns, 200,000 rows": partial(
        stored, "wide", partial(categories, 200_000, 3, [2, 4, 6, 10] * 250), 4
    ),
    "100 classes, 40 columns, 1M rows": partial(
        stored, "classes", partial(categories, 1_000_000, 100, [2, 4, 6, 10] * 10), 4
    ),
    "a million-value column, 4M rows": partial(
        stored, "values", partial(categories, 4_000_000, 3, [1_000_000, 2, 4, 6, 10]), 8
    ),
    "standard, 1M rows in 5,000 files": partial(stored, "files", partial(one_day, 0, 10**6), 5000),
}


def read_into_memory(table: Path) -> None:
    """So that the first classifier does not wait for the disk on behalf of the second."""
    for file in table.rglob("*.parquet"):
        file.read_bytes()


def shapes(chosen: dict[str, Path], repeats: int) -> None:
    print("| Table | Classifier | Train, s | Score, s | Task MB | Driver MB |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:

        def score(model: bs.Model, table: Path) -> None:
            bs.score(model, table, output=f"{scratch}/{uuid.uuid4().hex}", keep_columns=["id"])

        small = standard_table(20_000)
        score(bs.train(small, label="label", classifier="tan"), small)
        for shape, table in chosen.items():
            read_into_memory(table)
            for classifier in ("naive", "tan"):
                train = partial(bs.train, table, label="label", classifier=classifier)
                training = measure(train, repeats)
                scoring = measure(partial(score, training.result, table), repeats)
                print(
                    f"| {shape} | {classifier} | {training.seconds:.1f} | {scoring.seconds:.1f} "
                    f"| {max(training.task_mb, scoring.task_mb):.0f} "
                    f"| {max(training.driver_mb, scoring.driver_mb):.0f} |",
                    flush=True,
                )


def tasks(counts: list[int]) -> None:
    """The direct source makes a task for each core, so tell it of more cores than there are."""
    small, large = "standard, 1M rows in 5,000 files", "standard, 40M rows"
    runs = [(small, count, "naive") for count in counts]
    runs += [(large, _LARGE_TASKS, classifier) for classifier in ("naive", "tan")]
    print("| Table | Classifier | Tasks | Passes | Shuffled, MB | Train, s | Driver MB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for shape, count, classifier in runs:
        spark = start_spark(settings={"spark.default.parallelism": str(count)})
        found = measure(partial(bs.train, SHAPES[shape](), label="label", classifier=classifier))
        executor = spark._jsc.sc().statusStore().executorList(True).head()
        print(
            f"| {shape} | {classifier} | {count:,} | {found.result.trained_on['passes']} "
            f"| {executor.totalShuffleWrite() / 1e6:.1f} | {found.seconds:.1f} "
            f"| {found.driver_mb:.0f} |",
            flush=True,
        )
        spark.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", default="", help="the tables with this in their name")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tasks", type=int, nargs="+", help="vary the tasks instead: 20 2000")
    arguments = parser.parse_args()
    if arguments.tasks:
        tasks(arguments.tasks)
        return
    chosen = {name: make() for name, make in SHAPES.items() if arguments.only in name}
    start_spark()
    shapes(chosen, arguments.repeats)


if __name__ == "__main__":
    main()

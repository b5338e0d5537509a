"""bayes-spark beside MLlib's naive Bayes pipeline on the standard table, in one warm session."""

import argparse
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.feature import OneHotEncoder, QuantileDiscretizer, StringIndexer, VectorAssembler
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

import bayes_spark as bs
from bayes_spark.api.inputs import open_input
from bayes_spark.options.reading import Reading
from bayes_spark.spark.runner import SparkInput
from benchmarks.measure import LONG_SECONDS, Measured, measure, start_spark
from benchmarks.standard_table import DOUBLES, STRINGS, standard_table

_WARM_UP_ROWS = 20_000
Step = tuple[str, Callable[[], Any], str | None]


def fit_mllib(spark: SparkSession, table: Path) -> PipelineModel:
    indexed, binned = [f"{s}_index" for s in STRINGS], [f"{d}_bin" for d in DOUBLES]
    hot = [f"{name}_hot" for name in indexed + binned]
    stages = [
        StringIndexer(
            inputCols=["label", *STRINGS], outputCols=["class", *indexed], handleInvalid="keep"
        ),
        QuantileDiscretizer(
            inputCols=DOUBLES, outputCols=binned, numBuckets=10, handleInvalid="keep"
        ),
        OneHotEncoder(inputCols=indexed + binned, outputCols=hot, handleInvalid="keep"),
        VectorAssembler(inputCols=hot, outputCol="features"),
        NaiveBayes(labelCol="class"),
    ]
    return Pipeline(stages=stages).fit(for_mllib(spark, table))


def score_mllib(spark: SparkSession, model: PipelineModel, table: Path, output: str) -> None:
    scores = model.transform(for_mllib(spark, table))
    scores.select("id", "prediction", "probability", "dt").write.partitionBy("dt").parquet(output)


def for_mllib(spark: SparkSession, table: Path) -> Any:
    # Its discretizer keeps NaN in a bin of its own, and fails on null.
    return spark.read.parquet(str(table)).fillna(float("nan"), DOUBLES)


def read_only(table: Path) -> None:
    """The floor: tasks that read the files, and do nothing with them."""

    def drain(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch([pa.array([sum(map(len, batches))])], names=["rows"])

    columns = ["label", *STRINGS, *DOUBLES]
    with open_input(table, Reading()) as opened:
        assert isinstance(opened, SparkInput)
        opened.select(columns).map(columns, drain, StructType().add("rows", "long")).collect()


def steps(spark: SparkSession, table: Path, scratch: str) -> Iterator[Step]:
    """Each step's name, its work, and the step that it is compared with."""
    models: dict[str, Any] = {}

    def output() -> str:
        return f"{scratch}/{uuid.uuid4().hex}"

    def train(name: str, **options: Any) -> None:
        models[name] = bs.train(table, label="label", classifier=name, **options)

    def score(name: str, **options: Any) -> None:
        bs.score(models[name], table, output=output(), **{"keep_columns": ["id"]} | options)

    yield "MLlib: train", lambda: models.update(mllib=fit_mllib(spark, table)), None
    yield "MLlib: score", lambda: score_mllib(spark, models["mllib"], table, output()), None
    yield "floor: read the files", partial(read_only, table), None
    for name in ("naive", "tan", "auto"):
        yield f"{name}: train", partial(train, name), "MLlib: train"
        yield f"{name}: score", partial(score, name), "MLlib: score"
    for name in ("naive", "tan"):
        yield (
            f"{name}: train, DataFrame source",
            partial(train, name, reader="spark"),
            "MLlib: train",
        )
        yield (
            f"{name}: score, DataFrame source",
            partial(score, name, reader="spark"),
            "MLlib: score",
        )
    yield "gaussian: train", partial(train, "gaussian"), "naive: train"
    yield "aode: train", partial(train, "aode"), "tan: train"
    yield "kdb: train, 2 parents", partial(train, "kdb", max_parents=2), "tan: train"
    for name in ("tan", "auto"):
        yield f"{name}: score, 3 reasons", partial(score, name, reasons=3), f"{name}: score"
    yield "tan: score, all columns kept", partial(score, "tan", keep_columns=None), "tan: score"
    folds = partial(bs.cross_validate, table, label="label", classifier=["naive", "tan", "aode"])
    yield "cross-validate naive, tan, aode", folds, "tan: train + tan: score"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="of each step")
    parser.add_argument(
        "--long", type=float, default=LONG_SECONDS, help="a step of more seconds runs once"
    )
    parser.add_argument("--skip", default="", help="leave out steps with these words: MLlib,auto")
    arguments = parser.parse_args()
    skipped = [word for word in arguments.skip.split(",") if word]

    tables = [standard_table(rows) for rows in (_WARM_UP_ROWS, arguments.rows)]
    spark = start_spark()
    cores = spark.sparkContext.defaultParallelism
    print(f"{arguments.rows:,} rows, Spark {spark.version}, {cores} cores\n")
    print("| Step | Seconds | First run | Compared | Task MB | Driver MB |")
    print("|---|--:|--:|---|--:|--:|")
    results: dict[str, Measured] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for small, (name, work, peer) in zip(
            *(steps(spark, t, scratch) for t in tables), strict=True
        ):
            if any(word in name for word in skipped):
                continue
            small[1]()
            results[name] = found = measure(work, arguments.repeats, arguments.long)
            compared = _compare(found, results, peer) if peer else ""
            print(
                f"| {name} | {found.seconds:.1f} | {found.first_seconds:.1f} | {compared} "
                f"| {found.task_mb:.0f} | {found.driver_mb:.0f} |",
                flush=True,
            )


def _compare(own: Measured, results: dict[str, Measured], peer: str) -> str:
    names = peer.split(" + ")
    if not all(name in results for name in names):
        return ""
    seconds = sum(results[name].seconds for name in names)
    if peer.startswith("MLlib"):
        return f"{seconds / own.seconds:.1f}x faster than MLlib"
    return f"{own.seconds / seconds:.2f}x the time of {peer}"


if __name__ == "__main__":
    main()

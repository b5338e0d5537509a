"""bayes-spark beside MLlib's naive Bayes pipeline on the standard table, in one warm session."""

import argparse
import re
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyspark
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.feature import OneHotEncoder, QuantileDiscretizer, StringIndexer, VectorAssembler
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

import bayes_spark as bs
from bayes_spark.api.inputs import open_input
from bayes_spark.options.reading import Reading
from bayes_spark.spark.runner import SparkInput
from benchmarks.measure import ROOT, Measured, first_run, measure, start_spark
from benchmarks.standard_table import DOUBLES, STRINGS, standard_table

_WARM_UP_ROWS = 20_000
_UNTIMED = "prepare"
_CLASSIFIERS = ("naive", "tan", "auto")
#: What `--headline` keeps.
_HEADLINE = re.compile(r"(MLlib|naive|tan|auto): (train|score)$|.*(--where|Delta)|floor")
#: Other inputs: the format that the table is copied to, the source that must read it, and options.
_INPUTS: dict[str, tuple[str, str, dict[str, str]]] = {
    "--where that keeps most rows": ("", "direct", {"where": "d0 > -1.5"}),
    "Iceberg": ("iceberg", "direct", {}),
    "Delta with deletion vectors": ("delta", "direct", {}),
    "bytes route": ("", "bytes", {"reader": "bytes"}),
    "ORC": ("orc", "direct", {}),
    "local engine": ("", "direct", {"engine": "local"}),
}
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


def copy_as(spark: SparkSession, table: Path, format: str, scratch: str) -> str:
    """The address of the same rows in another format. Delta's lose one row in 100 to a delete."""
    name, rows = f"copy_{uuid.uuid4().hex}", spark.read.parquet(str(table))
    if format == "orc":
        rows.write.partitionBy("dt").orc(f"{scratch}/{name}.orc")
        return f"{scratch}/{name}.orc"
    name = f"ice.db.{name}" if format == "iceberg" else name
    writer = rows.writeTo(name).using(format).partitionedBy(rows["dt"])
    writer.tableProperty("delta.enableDeletionVectors", "true").create()
    if format == "delta":
        spark.sql(f"DELETE FROM {name} WHERE id % 100 = 0")
    return f"table:{name}"


def connectors(scratch: str) -> dict[str, str]:
    release = ".".join(pyspark.__version__.split(".")[:2])
    jars = subprocess.check_output([ROOT / "scripts/jars", release], text=True).strip()
    return {
        "spark.jars": ",".join(f"local:{jar}" for jar in jars.split(",")),
        "spark.sql.warehouse.dir": f"{scratch}/warehouse",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": f"{scratch}/ice",
    }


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
    for name in _CLASSIFIERS:
        yield f"{name}: train", partial(train, name), "MLlib: train"
        yield f"{name}: score", partial(score, name), "MLlib: score"
    for title, (format, source, options) in _INPUTS.items():
        data = cache(partial(copy_as, spark, table, format, scratch)) if format else lambda: table

        def train_on(data: Any = data, source: str = source, options: Any = options) -> None:
            models["other"] = bs.train(data(), label="label", classifier="naive", **options)
            assert models["other"].trained_on["source"] == source

        def score_on(data: Any = data, options: Any = options) -> None:
            bs.score(models["other"], data(), output=output(), keep_columns=["id"], **options)

        yield f"{_UNTIMED} {title}", data, None
        yield f"naive: train, {title}", train_on, "MLlib: train"
        yield f"naive: score, {title}", score_on, "MLlib: score"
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
    yield "auto: score, top 1%", partial(score, "auto", top=0.01, positive="churn"), "auto: score"
    yield "tan: score, all columns kept", partial(score, "tan", keep_columns=None), "tan: score"
    folds = partial(bs.cross_validate, table, label="label", classifier=["naive", "tan", "aode"])
    yield "cross-validate naive, tan, aode", folds, "tan: train + tan: score"


def first_runs(table: Path, scratch: str, is_wanted: Callable[[str], bool]) -> dict[str, float]:
    """Each in a process of its own, so that it pays for its imports and for compiling."""
    seconds, data = {}, str(table)
    for name in _CLASSIFIERS:
        model, output = f"{scratch}/{name}", f"{scratch}/{name}_scores"
        if is_wanted(step := f"{name}: train"):
            seconds[step] = first_run(
                "train", data=data, label="label", classifier=name, model=model
            )
        if is_wanted(step := f"{name}: score"):
            seconds[step] = first_run(
                "score", data=data, model=model, output=output, keep_columns=["id"]
            )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="of each step")
    parser.add_argument("--long", type=float, default=60, help="a step of more seconds runs once")
    parser.add_argument("--skip", default="", help="leave out steps with these words: MLlib,auto")
    parser.add_argument("--only", default="", help="run only steps with these words: MLlib,ORC")
    parser.add_argument(
        "--headline", action="store_true", help="run only naive, tan, auto, a filter and Delta"
    )
    arguments = parser.parse_args()

    def is_wanted(name: str) -> bool:
        is_skipped = any(word and word in name for word in arguments.skip.split(","))
        is_skipped |= arguments.headline and not _HEADLINE.match(name)
        return not is_skipped and any(word in name for word in arguments.only.split(","))

    tables = [standard_table(rows) for rows in (_WARM_UP_ROWS, arguments.rows)]
    results: dict[str, Measured] = {}
    with tempfile.TemporaryDirectory() as scratch:
        firsts = first_runs(tables[1], scratch, is_wanted)
        needs_jars = any(is_wanted(title) for title in _INPUTS if title.startswith(("Ice", "Del")))
        spark = start_spark(settings=connectors(scratch) if needs_jars else None)
        cores = spark.sparkContext.defaultParallelism
        print(f"{arguments.rows:,} rows, Spark {spark.version}, {cores} cores\n")
        print("| Step | Seconds | First run, times as long | Compared | Task MB | Driver MB |")
        print("|---|--:|--:|---|--:|--:|")
        for small, (name, work, peer) in zip(
            *(steps(spark, t, scratch) for t in tables), strict=True
        ):
            if not is_wanted(name):
                continue
            small[1]()
            if name.startswith(_UNTIMED):
                work()
                continue
            results[name] = found = measure(work, arguments.repeats, arguments.long)
            compared = _compare(found, results, peer) if peer else ""
            first = f"{firsts[name] / found.seconds:.2f}" if name in firsts else ""
            print(
                f"| {name} | {found.seconds:.2f} | {first} | {compared} "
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

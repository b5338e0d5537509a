"""Training on raw text, beside MLlib's Tokenizer, CountVectorizer and NaiveBayes."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.feature import CountVectorizer, Tokenizer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import bayes_spark as bs
from benchmarks.measure import TABLES, measure, start_spark

_CLASSES, _MEAN_WORDS, _ROWS_PER_FILE, _WARM_UP_ROWS = 5, 50, 125_000, 10_000
_NAIVE = {"classifier": "naive", "smoothing": "laplace"}
_STEPS: dict[str, dict[str, Any]] = {
    "naive": _NAIVE,
    "naive, DataFrame source": _NAIVE | {"reader": "spark"},
    "naive, Bernoulli": _NAIVE | {"event_model": "bernoulli"},
    "auto": {},
}


def documents(rows: int, words: int, seed: int) -> Path:
    """Words of 2 to 10 letters under Zipf's law; each class has its own tilt on every word."""
    folder = TABLES / f"documents-{rows}-{words}-{seed}"
    if (folder / "_SUCCESS").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    language, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    letters = language.integers(ord("a"), ord("z") + 1, (words, 10), np.uint8)
    lengths = np.minimum(2 + np.log10(np.arange(words) + 1) + language.poisson(1, words), 10)
    letters[np.arange(10) >= lengths.astype(int)[:, None]] = 0
    vocabulary = pa.array(letters.view("S10")[:, 0].astype(str))
    shares = language.lognormal(0, 0.25, (_CLASSES, words)) / np.arange(3, words + 3)
    limits = np.cumsum(shares / shares.sum(axis=1, keepdims=True), axis=1)[:, :-1]
    per_file = min(_ROWS_PER_FILE, -(-rows // 2))
    for start in range(0, rows, per_file):
        labels = random.integers(_CLASSES, size=min(per_file, rows - start))
        sizes = random.poisson(_MEAN_WORDS, len(labels))
        owners, drawn = np.repeat(labels, sizes), np.empty(sizes.sum(), np.int32)
        for label, own in enumerate(limits):
            drawn[owners == label] = np.searchsorted(own, random.random((owners == label).sum()))
        lists = pa.ListArray.from_arrays(np.append(0, sizes.cumsum()), vocabulary.take(drawn))
        table = pa.table({"label": labels.astype(float), "body": pc.binary_join(lists, " ")})
        pq.write_table(table, folder / f"part-{start:09}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def fit_mllib(spark: SparkSession, table: Path) -> PipelineModel:
    stages = [
        Tokenizer(inputCol="body", outputCol="words"),
        CountVectorizer(inputCol="words", outputCol="features"),
        NaiveBayes(),
    ]
    return Pipeline(stages=stages).fit(spark.read.parquet(str(table)))


def accuracy(scores: DataFrame) -> float:
    return scores.select(F.avg((F.col("prediction") == F.col("label")).cast("double"))).first()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--words", type=int, default=100_000, help="in the generated language")
    parser.add_argument("--repeats", type=int, default=3, help="of our steps")
    arguments = parser.parse_args()
    table = documents(arguments.rows, arguments.words, seed=0)
    unseen = documents(_WARM_UP_ROWS, arguments.words, seed=1)

    spark = start_spark()
    cores = spark.sparkContext.defaultParallelism
    print(f"{arguments.rows:,} documents, Spark {spark.version}, {cores} cores\n")
    print("| Training | Seconds | Times MLlib's speed | Task MB | Accuracy on new documents |")
    print("|---|--:|--:|--:|--:|")
    fit_mllib(spark, unseen)
    peer = measure(partial(fit_mllib, spark, table))
    right = accuracy(peer.result.transform(spark.read.parquet(str(unseen))))
    print(f"| MLlib | {peer.seconds:.1f} | 1 | in the JVM | {right:.2%} |", flush=True)
    for name, options in _STEPS.items():
        train = partial(bs.train, label="label", text=["body"], **options)
        train(unseen)
        own = measure(partial(train, table), arguments.repeats)
        print(
            f"| {name} | {own.seconds:.1f} | {peer.seconds / own.seconds:.1f} "
            f"| {own.task_mb:.0f} | {accuracy(bs.score(own.result, unseen)):.2%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

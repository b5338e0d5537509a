"""Peers at their best on the standard table, and our commands from a cold start."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import bayes_spark as bs
from benchmarks.measure import measure, start_spark
from benchmarks.speed import fit_mllib, for_mllib
from benchmarks.standard_table import DOUBLES, STRINGS, standard_table

_AGRUM_ROWS = 20_000


def row(name: str, rows: int, train: Callable[[], Any], score: Callable[[Any], Any]) -> None:
    training = measure(train)
    scoring = measure(partial(score, training.result))
    print(f"| {name} | {rows:,} | {training.seconds:.2f} | {scoring.seconds:.2f} |", flush=True)


def cold(table: Path, rows: int, scratch: str) -> None:
    def command(*arguments: Any) -> None:
        line = [sys.executable, "-m", "bayes_spark", *map(str, arguments)]
        subprocess.run(line, check=True, capture_output=True)

    for name in ("naive", "tan"):
        given = ["--input", table, "--model", f"{scratch}/{name}", "--engine", "spark"]
        train = partial(command, "train", *given, "--label", "label", "--classifier", name)
        output = ["--output", f"{scratch}/{name}-scores", "--keep-columns", "id"]
        score = partial(command, "score", *given, *output)
        row(f"bayes-spark {name}, whole command", rows, train, lambda _, score=score: score())
    quick = {
        "--help": ["--help"],
        "show": ["show", "--model", f"{scratch}/tan"],
        "query": [
            "query",
            "--model",
            f"{scratch}/tan",
            "--target",
            "label",
            "--given",
            "s1=value_0",
        ],
    }
    for name, arguments in quick.items():
        seconds = measure(partial(command, *arguments), repeats=3).seconds
        print(f"| bayes-spark {name}, whole command | | | {seconds:.2f} |", flush=True)


def in_process(table: Path) -> None:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

    frame = pq.read_table(table, columns=["label", *STRINGS, *DOUBLES]).to_pandas()
    bins = KBinsDiscretizer(10, encode="ordinal", quantile_method="linear")
    encode = make_column_transformer(
        (OrdinalEncoder(encoded_missing_value=max(STRINGS.values())), list(STRINGS)),
        (make_pipeline(SimpleImputer(), bins), DOUBLES),
    )
    fit = partial(make_pipeline(encode, CategoricalNB()).fit, frame, frame["label"])
    row(
        "scikit-learn CategoricalNB and encoders", len(frame), fit, lambda m: m.predict_proba(frame)
    )
    train = partial(bs.train, frame, label="label", classifier="naive")
    row("bayes-spark naive, in process", len(frame), train, lambda m: m.predict_proba(frame))
    _tan(frame.head(_AGRUM_ROWS))


def _tan(frame: Any) -> None:
    """pyAgrum takes neither nulls nor raw numbers, so it is given both as ready-made states."""
    import pyagrum
    from pyagrum import skbn

    pyagrum.setNumberOfThreads(1)
    states = frame[list(STRINGS)].fillna("missing")
    for name in DOUBLES:
        states[name] = np.digitize(frame[name], np.linspace(-1.5, 1.5, 9)).astype(str)
    peer = skbn.createBNClassifier(learningMethod="TAN", prior="Smoothing")

    def fit() -> Any:
        peer.fit(states, frame["label"])
        return peer

    row("pyAgrum TAN, on ready-made states", len(frame), fit, lambda m: m.predict_proba(states))
    train = partial(bs.train, frame, label="label", classifier="tan")
    row("bayes-spark tan, in process", len(frame), train, lambda m: m.predict_proba(frame))


def on_vectors(table: Path, rows: int, scratch: str) -> None:
    from pyspark.ml.classification import NaiveBayes

    spark, small = start_spark(), standard_table(20_000)
    encoded = fit_mllib(spark, small).transform(for_mllib(spark, table))
    encoded.select("id", "class", "features").write.parquet(f"{scratch}/vectors")
    vectors = spark.read.parquet(f"{scratch}/vectors")

    def score(model: Any) -> None:
        scores = model.transform(vectors).select("id", "prediction", "probability")
        scores.write.parquet(f"{scratch}/mllib")

    fit = partial(NaiveBayes(labelCol="class").fit, vectors)
    row("MLlib NaiveBayes alone, on ready-made vectors", rows, fit, score)
    bs.score(bs.train(small, label="label", classifier="naive"), small, output=f"{scratch}/warm")
    train = partial(bs.train, table, label="label", classifier="naive")
    write = partial(bs.score, data=table, output=f"{scratch}/own", keep_columns=["id"])
    row("bayes-spark naive, on the raw table", rows, train, write)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    table = standard_table(rows)
    print("| What | Rows | Train, s | Score or answer, s |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        cold(table, rows, scratch)
        in_process(table)
        on_vectors(table, rows, scratch)


if __name__ == "__main__":
    main()

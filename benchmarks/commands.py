"""Whole commands from a cold start: both engines, scikit-learn and LightGBM; CSV and small files.

Each peer is a fresh process that reads the table, fits and saves a model, and another that loads
it, reads the table and writes the probabilities.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

ROOT = Path(__file__).parents[1]
#: Prints the median seconds of training in a warm session, in any checkout of the project.
_WARM = """
import sys, bayes_spark as bs
from benchmarks.measure import measure, start_spark
from benchmarks.standard_table import standard_table
start_spark()
train = lambda data: bs.train(data, label="label", classifier="naive")
train(standard_table(20_000))
for data in sys.argv[2:]:
    print(measure(lambda: train(data), int(sys.argv[1]), long=600).seconds)
"""


def peer(name: str, step: str, table: str, model: str, output: str) -> None:
    """Imports only what such a script would."""
    frame = pq.read_table(table).to_pandas(strings_to_categorical=name == "LightGBM")
    features = frame.drop(columns=["id", "label", "dt"])
    if step == "train":
        Path(model).write_bytes(
            pickle.dumps(_estimator(name, features).fit(features, frame["label"]))
        )
        return
    probabilities = pickle.loads(Path(model).read_bytes()).predict_proba(features)
    columns = {f"p_{k}": column for k, column in enumerate(probabilities.T)}
    pq.write_table(pa.table({"id": frame["id"], **columns}), output)


def _estimator(name: str, features: Any) -> Any:
    if name == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(verbose=-1)
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

    numbers = list(features.select_dtypes("number"))
    bins = KBinsDiscretizer(10, encode="ordinal", quantile_method="linear")
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(), bins), numbers),
        remainder=OrdinalEncoder(encoded_missing_value=16),
    )
    return make_pipeline(encode, CategoricalNB())


def cold(rows: int, repeats: int, engines: list[str], scratch: str) -> None:
    from benchmarks.measure import measure
    from benchmarks.standard_table import standard_table

    table = standard_table(rows)

    def python(*arguments: Any) -> None:
        subprocess.run(
            [sys.executable, "-m", *map(str, arguments)], check=True, capture_output=True
        )

    def ours(classifier: str, engine: str, step: str) -> None:
        given = [
            "--input",
            table,
            "--model",
            f"{scratch}/{classifier}-{engine}",
            "--engine",
            engine,
        ]
        training = ["--label", "label", "--classifier", classifier]
        scoring = ["--output", f"{scratch}/{uuid.uuid4().hex}", "--keep-columns", "id"]
        python("bayes_spark", step, *given, *(training if step == "train" else scoring))

    def theirs(name: str, step: str) -> None:
        places = [table, f"{scratch}/{name}.pickle", f"{scratch}/{name}.parquet"]
        python("benchmarks.commands", "--peer", name, step, *places)

    runs = {f"`{c}`, {e} engine": partial(ours, c, e) for c in ("naive", "auto") for e in engines}
    runs |= {name: partial(theirs, name) for name in ("scikit-learn", "LightGBM")}
    print(f"| From cold, {rows:,} rows | Train, s | Score, s | Both, s |\n|---|--:|--:|--:|")
    for name, run in runs.items():
        train, score = (measure(partial(run, s), repeats).seconds for s in ("train", "score"))
        print(f"| {name} | {train:.1f} | {score:.1f} | {train + score:.1f} |", flush=True)


def awkward(rows: int, files: int, repeats: int, before: Path | None, scratch: str) -> None:
    from benchmarks.shapes import stored
    from benchmarks.standard_table import one_day

    make = partial(one_day, 0, rows)
    csv.write_csv(make(), f"{scratch}/rows.csv")
    tables = [f"{scratch}/rows.csv", stored(f"files-{rows}-{files}", make, files)]
    print(
        f"\n| Train `naive` on Spark, {rows:,} rows | CSV, s | {files:,} files, s |\n|---|--:|--:|"
    )
    for checkout in filter(None, [ROOT, before]):
        line = [sys.executable, "-c", _WARM, str(repeats), *map(str, tables)]
        variables = os.environ | {"PYTHONPATH": str(checkout)}
        seconds = subprocess.check_output(line, cwd=checkout, env=variables, text=True).split()
        name = "this checkout" if checkout == ROOT else "before"
        print(f"| {name} | {' | '.join(f'{float(s):.1f}' for s in seconds[-2:])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=300_000, help="for the cold commands; 0 skips")
    parser.add_argument("--engines", nargs="+", default=["local", "spark"])
    parser.add_argument("--file-rows", type=int, default=10**6, help="in CSV and in small files")
    parser.add_argument("--files", type=int, default=5000, help="0 skips CSV and small files")
    parser.add_argument("--before", type=Path, help="another checkout, to time on those too")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", nargs=5, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.peer:
        peer(*given.peer)
        return
    with tempfile.TemporaryDirectory() as scratch:
        if given.rows:
            cold(given.rows, given.repeats, given.engines, scratch)
        if given.files:
            awkward(given.file_rows, given.files, given.repeats, given.before, scratch)


if __name__ == "__main__":
    main()

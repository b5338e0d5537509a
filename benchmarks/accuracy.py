"""Every classifier beside scikit-learn's boosted trees, on 25 UCI data sets and the flights; then
`auto` beside tuned peers, on real tables (see tables.py).

A row's fold is its index modulo 5. Adult has its own split, and the flights of December are
scored by a model of the earlier months. Everything runs in process, with default options.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from sklearn.ensemble import HistGradientBoostingClassifier

import bayes_spark as bs
from benchmarks import tables
from benchmarks.flights import flights

TREES = "boosted trees"
CLASSIFIERS = [
    "auto", TREES, "naive", "naive+calibrate", "tan", "tan+calibrate", "kdb", "aode", "selective",
    "semi-naive", "multinet", "joint", "gaussian", "network",
]  # fmt: skip
_LARGE = 5000
_MOST_TREE_CATEGORIES = 255
#: Without a penalty, the trees diverge on the very rare classes of these sets.
_PENALISED = ("nursery", "poker")


@dataclass(frozen=True)
class DataSet:
    """The label is `class`. `folds` has each row's fold, or -1 for a row that only trains."""

    name: str
    table: pa.Table
    folds: np.ndarray
    time_column: str | None = None


@dataclass(frozen=True)
class Result:
    accuracy: float
    log_loss: float
    seconds: float


def read_uci(folder: Path) -> Iterator[DataSet]:
    index = json.loads((folder / "index.json").read_text())

    def read(name: str) -> pa.Table:
        types = dict.fromkeys([*index[name]["categorical"], "class"], pa.string())
        types |= dict.fromkeys(index[name]["numeric"], pa.float64())
        options = csv.ConvertOptions(column_types=types, strings_can_be_null=True, null_values=[""])
        return csv.read_csv(folder / index[name]["file"], convert_options=options)

    parts = [read("adult-train"), read("adult-test")]
    yield DataSet("adult", pa.concat_tables(parts), np.repeat([-1, 0], [*map(len, parts)]))
    for name in sorted(name for name in index if not name.startswith("adult")):
        table = read(name)
        yield DataSet(name, table, np.arange(len(table)) % 5)


def read_flights() -> DataSet:
    table = flights().filter(pc.field("late").is_valid())
    features = table.drop_columns(["id", "month", "late"]).append_column("class", table["late"])
    return DataSet(
        "flights", features, np.where(table["month"].to_numpy() == 12, 0, -1), "departure"
    )


def measure(data: DataSet, classifier: str) -> Result:
    """Pooled over the held-out rows. The seconds are CPU time for one training and scoring."""
    classes, truth = np.unique(data.table["class"].to_numpy(), return_inverse=True)
    chances = np.zeros((len(truth), len(classes)))
    started, folds = time.process_time(), data.folds.max() + 1
    for fold in range(folds):
        held = data.folds == fold
        known, predicted = _predict(data, held, classifier)
        chances[np.ix_(held, np.searchsorted(classes, known))] = predicted
    seconds = (time.process_time() - started) / folds
    chances, truth = chances[data.folds >= 0], truth[data.folds >= 0]
    own = np.maximum(chances[np.arange(len(truth)), truth], 1e-15)
    return Result((chances.argmax(axis=1) == truth).mean(), -np.log(own).mean(), seconds)


def _predict(data: DataSet, held: np.ndarray, classifier: str) -> tuple[Sequence, np.ndarray]:
    if classifier == TREES:
        return _predict_with_trees(data, held)
    name, _, calibrate = classifier.partition("+")
    training = data.table.filter(~held)
    time_column = data.time_column if name == "auto" else None
    model = bs.train(
        training, label="class", classifier=name, calibrate=bool(calibrate), time_column=time_column
    )
    return model.classes, model.predict_proba(data.table.filter(held))


def _predict_with_trees(data: DataSet, held: np.ndarray) -> tuple[Sequence, np.ndarray]:
    frame = data.table.to_pandas(strings_to_categorical=True)
    labels = frame.pop("class").to_numpy()
    if data.time_column:
        frame[data.time_column] = frame[data.time_column].dt.dayofweek
    for name in frame.select_dtypes("category"):
        common = frame[name][~held].value_counts().index[:_MOST_TREE_CATEGORIES]
        frame[name] = frame[name].cat.set_categories(sorted(common))
    penalty = float(data.name in _PENALISED)
    trees = HistGradientBoostingClassifier(l2_regularization=penalty, random_state=0)
    if np.unique(labels[~held], return_counts=True)[1].min() < 2:
        # Early stopping splits each class in two, which a class of one row does not allow.
        trees.set_params(early_stopping=False)
    trees.fit(frame[~held], labels[~held])
    return trees.classes_, trees.predict_proba(frame[held])


def report(sets: Sequence[DataSet], results: dict[str, dict[str, Result]]) -> None:
    """Markdown: the means for each classifier, then each data set for the first two."""
    uci = [data for data in sets if data.name != "flights"]
    large = [data.name for data in uci if len(data.table) >= _LARGE]
    groups = {f"{len(uci)} sets": [data.name for data in uci], f"{len(large)} large": large}
    groups |= {data.name: [data.name] for data in sets if data.name in ("adult", "flights")}
    groups = {title: names for title, names in groups.items() if names}
    rows = [
        [classifier, *(_mean([found.get(name) for name in names]) for names in groups.values())]
        for classifier, found in results.items()
    ]
    _print_table(["Classifier", *groups], rows)

    first = list(results)[:2]
    rows = []
    for data in sets:
        found = [results[classifier].get(data.name) for classifier in first]
        scores = [_mean([result]) for result in found]
        seconds = ", ".join(f"{result.seconds:.1f}" if result else "-" for result in found)
        rows.append([data.name, f"{len(data.table):,}", *scores, seconds])
    _print_table(["Data set", "Rows", *first, "CPU seconds"], rows)


def _mean(results: Sequence[Result | None]) -> str:
    found = [(result.accuracy, result.log_loss) for result in results if result]
    if len(found) < len(results):
        return f"refuses {len(results) - len(found)}"
    accuracy, log_loss = np.mean(found, axis=0)
    return f"{accuracy:.1%}, {log_loss:.3f}"


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parents[2] / "shared" / "data" / "uci"
    parser.add_argument("--data", type=Path, default=default, help="the folder with index.json")
    parser.add_argument("--classifiers", default=",".join(CLASSIFIERS), help="default: all")
    parser.add_argument("--sets", help="such as adult,flights; default: all")
    parser.add_argument(
        "--part", choices=["uci", "tables", "large", "ablation"], help="default: the first three"
    )
    parser.add_argument("--tables", type=Path, default=default.with_name("tables"))
    parser.add_argument("--peers", type=Path, default=default.parents[1] / "bench" / "peers.py")
    parser.add_argument("--models", default=",".join(["auto", *tables.PEERS]), help="on the tables")
    parser.add_argument("--protocols", default="holdout,nightly", help="on the tables")
    given = parser.parse_args()
    if given.part in (None, "uci"):
        _uci(given, parser)
    if given.part in (None, "tables"):
        _tables(given, given.tables, given.protocols.split(","))
    if given.part in (None, "large"):
        _tables(given, given.tables.with_name("large"), ["holdout"])
    if given.part == "ablation":
        _ablation(given)


def _ablation(given: argparse.Namespace) -> None:
    """Each part of `auto` turned off in turn, on the sets that are named or else on all."""
    index = json.loads((given.tables / "index.json").read_text())
    names = [name for name in index if name in (given.sets or name).split(",")]
    timed = [name for name in names if index[name]["time_column"]]
    sets = [d for d in read_uci(given.data) if d.name in (given.sets or d.name).split(",")]

    def ratio(names: Sequence[str], protocol: str) -> float:
        names = names if protocol in given.protocols else []
        found = [tables.ratio(given.tables, given.peers, name, protocol) for name in names]
        return float(np.mean(found or np.nan))

    rows = []
    for part in tables.ABLATIONS:
        with tables.without(part):
            figures = [ratio([name for name in names if name not in timed], "holdout")]
            figures += [ratio(timed, protocol) for protocol in ("holdout", "nightly")]
            figures.append(np.mean([measure(data, "auto").log_loss for data in sets] or np.nan))
        rows.append([part, *(f"{figure:.3f}".replace("nan", "") for figure in figures)])
        print(*rows[-1], file=sys.stderr, flush=True)
    _print_table(["Without", "Shuffled", "In time order", "Nightly", "UCI log loss"], rows)


def _tables(given: argparse.Namespace, folder: Path, protocols: list[str]) -> None:
    index = folder / "index.json"
    if not (index.exists() and given.peers.exists()):
        print(f"The real tables need {index} and {given.peers}.", file=sys.stderr)
        return
    names = [n for n in json.loads(index.read_text()) if n in (given.sets or n).split(",")]
    for header, rows in tables.run(folder, given.peers, names, given.models.split(","), protocols):
        _print_table(header, rows)


def _uci(given: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
    has_uci = (given.data / "index.json").exists()
    if not has_uci:
        print(f"There is no index.json in {given.data}: only the flights run.", file=sys.stderr)
    sets = [*(read_uci(given.data) if has_uci else []), read_flights()]
    wanted = given.sets.split(",") if given.sets else [data.name for data in sets]
    if unknown := set(wanted) - {data.name for data in sets}:
        parser.error(f"no such data set: {', '.join(sorted(unknown))}")
    sets = [data for data in sets if data.name in wanted]

    results: dict[str, dict[str, Result]] = {name: {} for name in given.classifiers.split(",")}
    for classifier, found in results.items():
        for data in sets:
            try:
                found[data.name] = measure(data, classifier)
                print(classifier, data.name, _mean([found[data.name]]), file=sys.stderr)
            except bs.BayesError as error:
                print(classifier, data.name, error, file=sys.stderr)
    report(sets, results)


if __name__ == "__main__":
    main()

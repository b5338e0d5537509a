"""Scorecards beside the default model and optbinning's, and one event beside LightGBM.

Scorecards are trained on the first 80% of a table's rows, and scored on the rest.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayes_spark as bs

TABLES = Path(__file__).parents[2] / "shared" / "data" / "tables"


def read(folder: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame, str | None]:
    about = json.loads((folder / "index.json").read_text())[name]
    frame = pd.read_parquet(folder / f"{name}.parquet").drop(columns=about["text_columns"])
    cut = int(len(frame) * 0.8)
    return frame[:cut], frame[cut:], about["time_column"]


def optbinning_card(
    train: pd.DataFrame, test: pd.DataFrame, time_column: str | None
) -> tuple[np.ndarray, int]:
    """Its default bins under logistic regression, with dates as numbers: scores and lines."""
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    both = pd.concat([train, test])
    labels = pd.factorize(both["label"], sort=True)[0]
    x = both.drop(columns=["label", *filter(None, [time_column])])
    for name in x.select_dtypes(["datetime", "datetimetz"]):
        x[name] = (x[name] - x[name].min()).dt.days
    words = [name for name in x if not pd.api.types.is_numeric_dtype(x[name])]
    x = x.astype({name: object if name in words else float for name in x})
    binning = BinningProcess(list(x), categorical_variables=words)
    card = Scorecard(binning, LogisticRegression(max_iter=1000)).fit(
        x[: len(train)], labels[: len(train)]
    )
    return card.predict_proba(x[len(train) :])[:, 1], len(card.table())


def scorecards(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        train, test, time_column = read(folder, name)
        default, short = (
            bs.train(train, label="label", time_column=time_column, scorecard=is_short)
            for is_short in (False, True)
        )
        ours, theirs = (bs.evaluate(model, test).log_loss for model in (short, default))
        lines = len(bs.export(short, to="scorecard").splitlines())
        print(f"{name}: scorecard {ours:.4f} in {lines} lines, default {theirs:.4f}", flush=True)
        if not find_spec("optbinning"):
            print("  optbinning is left out. Install it in the peers environment.")
            continue
        scores, lines = optbinning_card(train, test, time_column)
        rows = test.assign(optbinning=scores)
        found = bs.compare([short], rows, score_columns="optbinning", positive=short.classes[1])
        loss = next(own.log_loss for own in found.standings if own.version == "optbinning")
        gap = found.differences[0]
        print(
            f"  optbinning {loss:.4f} in {lines} lines; the gap is {gap.low:.4f} to {gap.high:.4f}"
        )


def payments(columns: int, rows: int = 20_000) -> pd.DataFrame:
    """A third of the columns are categories, one of them with 2,000 values, and some interact."""
    rng, frame = np.random.default_rng(0), {}
    odds = np.full(rows, -3.0)
    for i in range(columns):
        if i % 3 == 0:
            codes = rng.integers(0, size := 2000 if i == 0 else 12, rows)
            frame[f"c{i}"], effect = (
                np.char.add("v", codes.astype(str)),
                rng.normal(size=size)[codes],
            )
        else:
            frame[f"c{i}"] = np.exp(own := rng.normal(size=rows)).round(2)
            effect = own * (1 + effect.clip(-1, 1))
        odds += effect * 1.5 / columns**0.5
    return pd.DataFrame(frame | {"label": rng.random(rows) < 1 / (1 + np.exp(-odds))})


def microseconds(call: Callable[[Any], Any], rows: Sequence[Any]) -> float:
    times = []
    for row in rows:
        start = time.process_time()
        call(row)
        times.append(time.process_time() - start)
    return 1e6 * float(np.median(times))


def events() -> None:
    from lightgbm import LGBMClassifier

    for columns in (6, 40):
        frame = payments(columns)
        model, x = bs.train(frame, label="label"), frame.drop(columns="label")
        rows = x[:500].to_dict("records")
        x = x.astype(dict.fromkeys(list(x)[::3], "category"))
        peer = LGBMClassifier(n_jobs=1, verbose=-1).fit(x, frame["label"])
        theirs = microseconds(peer.predict_proba, [x[i : i + 1] for i in range(500)])
        ours, reasons = (microseconds(call, rows) for call in (model.predict_proba, model.reasons))
        print(
            f"{columns} columns, {len(model.features)} used: predict_proba {ours:.0f} µs, "
            f"reasons {reasons:.0f} µs, LightGBM {theirs:.0f} µs"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["scorecards", "events"], help="Default: both.")
    parser.add_argument("--folder", type=Path, default=TABLES)
    parser.add_argument("--tables", nargs="+", default=["lending_club", "give_me_some_credit"])
    arguments = parser.parse_args()
    if arguments.part != "events":
        scorecards(arguments.folder, arguments.tables)
    if arguments.part != "scorecards":
        events()

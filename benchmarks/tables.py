"""`auto` beside tuned LightGBM, CatBoost and the explainable boosting machine, on real tables.

Holdout trains on the first 80% of the rows and scores the rest, which are the future where a table
has a time column. Nightly cuts the last 40% of such a table into 8 periods: a peer is trained
afresh before each, and `auto` may only update. The peers and periods are those of a `peers.py`.
"""

import csv
import runpy
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

import bayes_spark as bs
from bayes_spark.learn.auto import constants

#: Each peer, and the module that it needs.
PEERS = {"lightgbm": "lightgbm", "catboost": "catboost", "ebm": "interpret"}
#: Each part of `auto`, and the constants that turn it off.
ABLATIONS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "interactions": {"MOST_VIEWS": 1},
    "heavy tails": {"FREEDOM": np.inf},
    "the sandwich": {"SANDWICH": 0.0},
    "bins cut by class": {"SUPERVISED_BINS": 0},
    "naive Bayes": {"COUNTED_ROWS": 0},
    "discriminants": {"DISCRIMINANTS": ()},
    "spells": {"SHORTEST_SPELL": np.inf},
    "the choice of persistence": {"PERSISTENCES": (0.9,)},
    "tempering": {"TEMPER": 0.0},
    "the weight of recent spells": {"RECENT": np.inf},
    "the overlap of sums": {"OVERLAP": 0.0},
}
Periods = list[tuple[int, int]]


def without(part: str) -> Any:
    return mock.patch.dict(vars(constants), ABLATIONS[part])


def references(folder: Path) -> dict[tuple[str, str, str], float]:
    """Log loss by protocol, table and model, from `reference/` beside the folder."""
    file = folder.with_name("reference") / f"{folder.name}.csv"
    rows = csv.DictReader(file.read_text().splitlines() if file.exists() else [])
    return {(r["protocol"], r["table"], r["model"]): float(r["log_loss"]) for r in rows}


def ratio(folder: Path, peers_file: Path, name: str, protocol: str = "holdout") -> float:
    """The log loss of `auto` over that of LightGBM in the references."""
    peers = runpy.run_path(str(peers_file))
    frame, time_column = peers["read"](folder, name)
    loss = _auto(time_column, peers["losses"], frame, peers[protocol](len(frame)))
    return loss / references(folder)[protocol, name, "lightgbm"]


def run(
    folder: Path, peers_file: Path, names: list[str], models: list[str], protocols: list[str]
) -> Iterator[tuple[list[str], list[list[str]]]]:
    """For each protocol, a header and rows: log loss and core-seconds by table and model.

    Unless LightGBM is among the models, its log loss is that of the references, with no time."""
    peers = runpy.run_path(str(peers_file))
    for absent in (model for model in models if model in PEERS and not find_spec(PEERS[model])):
        print(f"{absent} is left out. Set BAYES_SPARK_ENVIRONMENT=peers.", file=sys.stderr)
    models = [model for model in models if model not in PEERS or find_spec(PEERS[model])]
    for protocol in protocols:
        found: dict[str, dict[str, tuple[float, float]]] = {}
        for name in names:
            frame, time_column = peers["read"](folder, name)
            if protocol == "nightly" and not time_column:
                continue
            periods, found[name] = peers[protocol](len(frame)), {}
            ours = {"auto": partial(_auto, time_column), "prior": _prior}
            for model in ["prior", *models]:
                if model in ours:
                    measure = partial(ours[model], peers["losses"], frame, periods)
                elif protocol == "holdout" or model == "lightgbm":
                    fit = peers[model]
                    if model == "lightgbm" and len(frame) > 1_000_000:
                        fit = partial(peers["lightgbm_large"], is_ordered=bool(time_column))
                    measure = partial(peers["log_loss"], fit, frame, periods)
                else:
                    continue
                found[name][model] = _timed(measure)
                print(protocol, name, model, found[name][model], file=sys.stderr, flush=True)
            if known := references(folder).get((protocol, name, "lightgbm")):
                found[name].setdefault("lightgbm", (known, 0.0))
        if found:
            yield _table(protocol, found)


def _timed(measure: Callable[[], float]) -> tuple[float, float]:
    start = time.process_time()
    with threadpool_limits(1):
        return measure(), time.process_time() - start


def _auto(time_column: str | None, losses: Any, frame: Any, periods: Periods) -> float:
    table, options = pa.Table.from_pandas(frame, preserve_index=False), {}
    if periods[1:]:
        starts = [start for start, _ in periods]
        table = table.append_column("_part", [np.searchsorted(starts, range(len(table)), "right")])
        options = {"update_by": "_part"}
    model = bs.train(table[: periods[0][0]], label="label", time_column=time_column, **options)
    parts = []
    for start, end in periods:
        rows = table[start:end]
        parts.append(losses(model.predict_proba(rows), model.classes, rows["label"].to_numpy()))
        if end < len(table):
            model = bs.update(model, rows)
    return float(np.concatenate(parts).mean())


def _prior(losses: Any, frame: Any, periods: Periods) -> float:
    parts = []
    for start, end in periods:
        shares = frame["label"][:start].value_counts(normalize=True)
        parts.append(losses(shares.to_numpy(), shares.index, frame["label"][start:end]))
    return float(np.concatenate(parts).mean())


def _table(
    protocol: str, found: dict[str, dict[str, tuple[float, float]]]
) -> tuple[list[str], list[list[str]]]:
    models = list(next(iter(found.values())))
    rows = [
        [
            name,
            *(
                f"{own[m][0]:.4f}" + f", {own[m][1]:.1f} s" * (m != "prior" and own[m][1] > 0)
                for m in models
            ),
        ]
        for name, own in found.items()
    ]
    if "lightgbm" in models:
        ratios = [[own[m][0] / own["lightgbm"][0] for own in found.values()] for m in models]
        rows.append(["Mean ratio to LightGBM", *(f"{np.mean(own):.3f}" for own in ratios)])
        rows.append(["Worst ratio", *(f"{max(own):.3f}" for own in ratios)])
    rows.append(
        ["Core-seconds", *(f"{sum(own[m][1] for own in found.values()):.0f}" for m in models)]
    )
    return [protocol.capitalize(), *models], rows

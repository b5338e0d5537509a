"""`auto` beside tuned LightGBM, CatBoost and the explainable boosting machine, on real tables.

Holdout trains on the first 80% of the rows and scores the rest, which are the future where a table
has a time column. Nightly cuts the last 40% of such a table into 8 periods: a peer is trained
afresh before each, and `auto` may only update. The peers and periods are those of a `peers.py`.
"""

import runpy
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

import bayes_spark as bs

#: Each peer, and the module that it needs.
PEERS = {"lightgbm": "lightgbm", "catboost": "catboost", "ebm": "interpret"}
Periods = list[tuple[int, int]]


def run(
    folder: Path, peers_file: Path, names: list[str], models: list[str], protocols: list[str]
) -> Iterator[tuple[list[str], list[list[str]]]]:
    """For each protocol, a header and rows: log loss and core-seconds by table and model."""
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
                    measure = partial(peers["log_loss"], peers[model], frame, periods)
                else:
                    continue
                found[name][model] = _timed(measure)
                print(protocol, name, model, found[name][model], file=sys.stderr, flush=True)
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
        [name, *(f"{own[m][0]:.4f}" + f", {own[m][1]:.1f} s" * (m != "prior") for m in models)]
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

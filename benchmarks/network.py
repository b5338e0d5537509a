"""The alarm network, in one process: queries, structure search, and scoring beside pyAgrum."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyagrum
import pyarrow as pa
import pyarrow.compute as pc

import bayes_spark as bs
from bayes_spark.network.network import SAMPLERS

DATA = Path(__file__).parents[2] / "shared" / "data"
ALARM = DATA / "networks" / "alarm.bif"
TARGETS = ("HYPOVOLEMIA", "INTUBATION", "VENTLUNG", "HR", "BP")
_PEER_ROWS = 2000
_SAMPLES_KEPT = 500


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The result, and the CPU seconds of all threads."""
    started = time.process_time()
    return work(*arguments, **options), time.process_time() - started


def queries(alarm: bs.Network) -> None:
    reference = json.loads((DATA / "reference" / "queries_alarm.json").read_text())["queries"]
    gaps: dict[str, list[float]] = {method: [] for method in ("exact", *SAMPLERS)}
    for query in reference:
        asked, truth = (query["target"], query["evidence"]), query["posterior"]
        gaps["exact"] += [abs(p - truth[state]) for state, p in alarm.query(*asked).items()]
        for sampler in SAMPLERS:
            needed = _SAMPLES_KEPT / query["evidence_probability"] if sampler == "rejection" else 0
            answer = alarm.query(*asked, samples=max(100_000, int(needed)), sampler=sampler)
            gaps[sampler] += [abs(answer[s] - truth[s]) / answer.standard_errors[s] for s in truth]
    print(f"{len(reference)} queries: exact answers differ by {max(gaps['exact']):.1e} at most")
    for sampler in SAMPLERS:
        errors = np.array(gaps[sampler])
        print(
            f"{sampler}: {(errors < 2).sum()} of {len(errors)} probabilities within 2 standard "
            f"errors, the worst at {errors.max():.1f}"
        )


def structure(alarm: bs.Network, rows: int) -> None:
    true = set(map(frozenset, alarm.arcs))
    print(f"\nHill climbing on {rows:,} rows, with the columns shuffled\n")
    print(f"| Seed | Arcs found, of {len(true)} | False arcs | CPU seconds |\n|--:|--:|--:|--:|")
    for seed in range(3):
        columns = np.random.default_rng(seed).permutation(alarm.variables).tolist()
        table = alarm.sample(rows, seed=seed).select(columns)
        model, seconds = timed(bs.train, table, classifier="network")
        found = set(map(frozenset, model.arcs))
        print(f"| {seed} | {len(found & true)} | {len(found - true)} | {seconds:.0f} |", flush=True)


def row_by_row(engine: Any, rows: list[dict[str, str]], target: str) -> np.ndarray:
    posteriors = []
    for row in rows:
        engine.setEvidence(row)
        posteriors.append(engine.posterior(target).toarray())
    return np.array(posteriors)


def scoring(alarm: bs.Network, rows: int) -> None:
    random, complete = np.random.default_rng(0), alarm.sample(rows)
    table = pa.table(
        {
            name: pc.if_else(random.random(rows) < 0.2, None, complete[name])
            for name in alarm.variables
        }
    )
    pyagrum.setNumberOfThreads(1)
    theirs = pyagrum.loadBN(str(ALARM))
    print(f"\nScoring {rows:,} rows with 20% missing; pyAgrum takes the first {_PEER_ROWS:,}\n")
    print("| Target | CPU microseconds a row | pyAgrum | Ratio | Largest difference |")
    print("|---|--:|--:|--:|--:|")
    for target in TARGETS:
        scores, seconds = timed(bs.score, alarm, table, target=target, keep_columns=[])
        first = table.slice(0, _PEER_ROWS).drop_columns(target).to_pylist()
        evidence = [{name: state for name, state in row.items() if state} for row in first]
        runs = []
        for engine in pyagrum.LazyPropagation(theirs), pyagrum.VariableElimination(theirs):
            engine.addTarget(target)
            runs.append(timed(row_by_row, engine, evidence, target))
        expected, peer_seconds = min(runs, key=lambda run: run[1])
        found = map(dict, scores["probabilities"][:_PEER_ROWS].to_pylist())
        gap = abs(
            [[row[state] for state in alarm[target].states] for row in found] - expected
        ).max()
        own, peer = seconds / rows * 1e6, peer_seconds / len(first) * 1e6
        print(f"| {target} | {own:.1f} | {peer:.0f} | {peer / own:.0f}x | {gap:.0e} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["queries", "structure", "scoring"])
    arguments = parser.parse_args()
    if not ALARM.is_file():
        parser.error("the public networks are not in ../shared/data")
    alarm = bs.Network.read(ALARM)
    if arguments.only in (None, "queries"):
        queries(alarm)
    if arguments.only in (None, "structure"):
        structure(alarm, arguments.rows)
    if arguments.only in (None, "scoring"):
        scoring(alarm, arguments.rows)


if __name__ == "__main__":
    main()

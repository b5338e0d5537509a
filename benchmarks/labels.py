"""Snapshots, unfinished labels, and how often the default guards trip on ordinary nights."""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import bayes_spark as bs
from tests.support.late_labels import payments, snapshots

_WEEK = (1.0, 1.0, 1.0, 1.1, 1.4, 0.6, 0.4)
#: The rows and the rate of each day.
NIGHTS: dict[str, Callable[[int], tuple[int, float]]] = {
    "days of 30 rows": lambda day: (30, 0.2),
    "a class of 0.1%": lambda day: (3000, 0.001),
    "a weekly cycle": lambda day: (int(2000 * _WEEK[day % 7] ** 4), 0.02 * _WEEK[day % 7]),
    "a rate that wanders": lambda day: (2000, 0.05 * np.random.default_rng(day).lognormal(0, 0.3)),
    "days of 1 to 3,000 rows": lambda day: (int(3000 ** np.random.default_rng(day).random()), 0.01),
}
RIPENING: dict[str, tuple[Callable[[int], float], str]] = {
    "the last 2 days are 0": (lambda day: day < 29, "2d"),
    "labels ripen over 10 days": (lambda day: (30.5 - day) / 10, "10d"),
}


def repeated(classifier: str, seeds: int) -> None:
    print("| Snapshots | One row each | Id kept | Id ignored | Updated | Every row counted |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, step in (("14 days", 1), ("14 weeks", 7)):
        losses = [_snapshot_losses(classifier, step, seed) for seed in range(seeds)]
        print(f"| {name} | {' | '.join(f'{loss:.4f}' for loss in np.mean(losses, axis=0))} |")


def _snapshot_losses(classifier: str, step: int, seed: int) -> list[float]:
    days, size = range(1, 14 * step + 1, step), 9000
    whole = snapshots([*days, days[-1] + 30], size, seed)
    table, later, given = whole[:-size], whole[-size:], {"label": "churn", "classifier": classifier}
    updated = bs.train(table[: 4 * size], **given, update_by="dt")
    for start in range(4 * size, len(table), 2 * size):
        updated = bs.update(updated, table[start : start + 2 * size])
    models = [
        bs.train(table[-size:], **given, ignore="customer_id,dt"),
        bs.train(table, **given, update_by="dt"),
        bs.train(table, **given, ignore="customer_id"),
        updated,
        bs.train(table, **given, update_by="dt", entity=""),
    ]
    return [bs.evaluate(model, later).log_loss for model in models]


def unfinished(classifier: str, seeds: int) -> None:
    print(
        "| Mean score over the truth | Rows a day | No delay stated | Stated |\n|---|--:|---|---|"
    )
    later = payments(31, rows=50_000)
    for name, (known, delay) in RIPENING.items():
        for rows in (2000, 6000):
            cells: list[list[str]] = [[], []]
            for seed in range(seeds):
                table = payments(*range(1, 31), rows=rows, rate=0.0045, known=known, seed=seed)
                for own, stated in zip(cells, (None, delay), strict=True):
                    given = {"classifier": classifier, "update_by": "dt", "label_delay": stated}
                    try:
                        scores = bs.train(table, label="fraud", **given).predict_proba(later)
                        own.append(f"{scores[:, 1].mean() / 0.0045:.2f}")
                    except bs.GuardError:
                        own.append("refused")
            print(f"| {name} | {rows:,} | {' | '.join(map(', '.join, cells))} |", flush=True)


def nights(classifier: str, seeds: int) -> None:
    """Each night updates with the DAG's loss guard, and writes scores. Each tenth also trains."""
    print("| Ordinary nights | Nights | Refusals |\n|---|--:|---|")
    given = {"label": "fraud", "classifier": classifier, "update_by": "dt"}
    for name, night in NIGHTS.items():
        refusals, count = Counter[str](), 100 * seeds
        days = [payments(d, rows=night(d)[0], rate=night(d)[1]) for d in range(1, count + 16)]
        model = bs.train(pa.concat_tables(days[:14]), **given)
        for day in range(14, 14 + count):
            try:
                model = bs.update(model, days[day], window=60, max_loss_ratio=1.5)
                with tempfile.TemporaryDirectory() as folder:
                    pq.write_table(days[day + 1], file := Path(folder, "day.parquet"))
                    bs.score(model, file, output=Path(folder, "scores"))
                if day % 10 == 0:
                    bs.train(pa.concat_tables(days[max(day - 30, 0) : day]), **given)
            except bs.GuardError as error:
                refusals[str(error).partition("\n")[0]] += 1
        print(f"| {name} | {count} | {'; '.join(refusals) or 'none'} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (repeated, unfinished, nights)}
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--classifier", default="auto")
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    for name in given.parts:
        parts[name](given.classifier, given.seeds)
        print()


if __name__ == "__main__":
    main()

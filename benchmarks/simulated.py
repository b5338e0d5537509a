"""`auto` on simulated tables: its intervals, a hundred nightly updates, and the driver's memory."""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

import bayes_spark as bs

#: Rows, columns and classes.
SHAPES = [(100_000, 10, 1000), (10_000, 3000, 2), (6_000_000, 8, 2)]


def shops(world: int, day: int, rows: int) -> tuple[pa.Table, np.ndarray]:
    """A day's rows and their true probabilities: a slope, a curve, two categories, a product."""
    effects = np.random.default_rng(world).normal(0, 0.7, (3, 300))
    rng = np.random.default_rng([world, day])
    x, z, idle = rng.normal(size=(3, rows))
    shop, plan = rng.zipf(1.3, rows) % 300, rng.integers(0, 6, rows)
    own = effects[0, shop] + effects[1, plan] + effects[2, plan] * x / 2
    truth = expit(x - 1 + np.sin(2 * z) / 2 + own)
    names = {"shop": np.char.add("s", shop.astype(str)), "plan": np.char.add("p", plan.astype(str))}
    days = pa.array(np.full(rows, 20_000 + day, "i4"), pa.date32())
    columns = {"dt": days, "x": x, "z": z, "idle": idle, **names, "y": rng.random(rows) < truth}
    return pa.table(columns), truth


def intervals(worlds: int = 5) -> None:
    print("| Rows | True probabilities within the 90% interval: mean | Least | Most |")
    print("|--:|--:|--:|--:|")
    for rows in (2000, 20_000, 200_000):
        shares = []
        for world in range(worlds):
            model = bs.train(shops(world, 0, rows)[0], label="y", positive=True, ignore="dt")
            later, truth = shops(world, 1, 5000)
            scores = bs.score(model, later, interval=0.9)
            low, high = (scores[f"probability_{end}"].to_numpy() for end in ("low", "high"))
            shares.append(np.mean((low <= truth) & (truth <= high)))
        print(f"| {rows:,} | {np.mean(shares):.0%} | {min(shares):.0%} | {max(shares):.0%} |")


def updates(first: int = 10, nights: int = 100) -> None:
    days = [shops(0, day, 500)[0] for day in range(first + nights)]
    later = shops(0, len(days), 50_000)[0]
    model = bs.train(pa.concat_tables(days[:first]), label="y", update_by="dt")
    models = {f"{first} days": model}
    for day in days[first:]:
        model = bs.update(model, day)
    models[f"{nights} updates later"] = model
    models["the same days, afresh"] = bs.train(pa.concat_tables(days), label="y", update_by="dt")
    print("| Model | Days | Log loss | Stored MB |\n|---|--:|--:|--:|")
    for name, model in models.items():
        own = model.predict_proba(later)[range(len(later)), later["y"].to_numpy() * 1]
        with tempfile.TemporaryDirectory() as folder:
            bs.save(model, folder)
            size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
        print(f"| {name} | {len(model.history)} | {-np.log(own).mean():.4f} | {size / 1e6:.2f} |")


def memory() -> None:
    print("| Rows | Columns | Classes | Core-seconds | Peak MB |\n|--:|--:|--:|--:|--:|")
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            for step in (_write, _train):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    found = process.submit(step, folder, *shape).result()
        print(f"| {' | '.join(f'{figure:,.0f}' for figure in (*shape, *found))} |", flush=True)


def _write(folder: str, rows: int, columns: int, classes: int) -> None:
    rng = np.random.default_rng(0)
    label, table = rng.integers(classes, size=rows), {}
    for at in range(columns):
        value = (rng.normal(0, 3 / columns**0.5, classes)[label] + rng.normal(size=rows)).round(2)
        table[f"x{at}"] = np.char.add("c", (2 * value).astype(int).astype(str)) if at % 2 else value
    pq.write_table(pa.table(table | {"label": label}), f"{folder}/rows.parquet")


def _train(folder: str, *_: int) -> tuple[float, float]:
    """On the local engine, so the peak includes what tasks would hold."""
    bs.train(folder, label="label", engine="local")
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    parts = {part.__name__: part for part in (intervals, updates, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=list(parts), help="default: all")
    wanted = parser.parse_args().part
    for part in [parts[wanted]] if wanted else parts.values():
        part()
        print()


if __name__ == "__main__":
    main()

"""Seeded tables for tests."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bayes_spark.learn.registry import CLASSIFIERS

#: The options of each kind of model that the contracts hold to, on a table of `customers`.
VARIANTS = {name: {"classifier": name} for name in CLASSIFIERS} | {
    "naive with gaussian": {"classifier": "naive", "gaussian": "spend"},
    "tan with em": {"classifier": "tan", "missing": "em", "max_iterations": 3},
}


def customers(rows=2000, seed=0, missing=0.1, days=5):
    """Churn depends on plan, age and spend; region depends on plan; `dt` is a day."""
    rng = np.random.default_rng(seed)
    churn = rng.random(rows) < 0.3
    plan = np.where(rng.random(rows) < 0.5, churn, rng.integers(0, 3, rows))
    region = np.where(rng.random(rows) < 0.7, plan, rng.integers(0, 4, rows))

    def with_gaps(values):
        return pa.array(values, mask=rng.random(rows) < missing)

    return pa.table(
        {
            "id": np.arange(rows) + seed * rows,
            "plan": with_gaps(np.array(["basic", "plus", "pro"])[plan]),
            "region": with_gaps(np.array(["north", "east", "south", "west"])[region]),
            "autopay": with_gaps(rng.random(rows) < np.where(churn, 0.3, 0.6)),
            "age": with_gaps(rng.normal(45 - 10 * churn, 10).astype(np.int64)),
            "spend": with_gaps(rng.lognormal(3 + 0.6 * churn, 0.7)),
            "churn": np.where(churn, "yes", "no"),
            "dt": [date(2026, 1, 1) + timedelta(int(i % days)) for i in range(rows)],
        }
    )


def write_lake(table, folder, by=("dt",), **options):
    pq.write_to_dataset(table, folder, partition_cols=list(by), **options)
    return str(folder)

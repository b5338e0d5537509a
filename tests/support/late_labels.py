"""Tables whose labels take time, or are set many at once."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

FIRST = date(2026, 1, 1)


def dated(number):
    return FIRST + timedelta(int(number) - 1)


def payments(*days, rows=1000, rate=0.05, known=1.0, seed=0):
    """Fraud reads 0 until it is known, as this share of it is, or `known(day)`."""

    def one(day):
        rng = np.random.default_rng([seed, day])
        amount, channel = rng.normal(size=rows), rng.integers(3, size=rows)
        is_fraud = rng.random(rows) < rate * np.exp(0.8 * amount - 0.32)
        is_known = rng.random(rows) < (known(day) if callable(known) else known)
        return pa.table(
            {
                "amount": amount,
                "channel": np.array(["web", "shop", "phone"])[channel],
                "fraud": (is_fraud & is_known).astype(int),
                "dt": pa.array([dated(day)] * rows, pa.date32()),
            }
        )

    return pa.concat_tables(map(one, days))


def snapshots(days, customers=9000, seed=0):
    """A row for each customer who is there on each day. `churn` is leaving within 30 days.

    Each who leaves is replaced by a newcomer.
    """
    rng, count = np.random.default_rng(seed), 4 * customers
    age, spend, score = rng.normal(size=(3, count))
    plan, shop = rng.integers(4, size=count), rng.integers(40, size=count)
    hazard = 0.003 * np.exp(0.6 * spend - 0.4 * age + 0.3 * (plan - 1.5))
    lives = rng.geometric(np.minimum(hazard, 0.5))
    there, leaves, newest, parts = np.arange(customers), lives[:customers].copy(), customers, []
    for day in range(1, max(days) + 1):
        gone = np.flatnonzero(leaves < day)
        there[gone], newest = np.arange(newest, newest + len(gone)), newest + len(gone)
        leaves[gone] = day - 1 + lives[there[gone]]
        if day in days:
            columns = {
                "customer_id": np.char.add("c", there.astype(str)),
                "age": np.round(45 + 12 * age[there], 1),
                "spend": np.round(50 * np.exp(spend[there] / 2), 2),
                "score": score[there],
                "plan": np.char.add("p", plan[there].astype(str)),
                "shop": np.char.add("s", shop[there].astype(str)),
                "calls": rng.poisson(1 + 100 * hazard[there]),
                "churn": leaves < day + 30,
                "dt": pa.array([dated(day)] * customers, pa.date32()),
            }
            parts.append(pa.table(columns))
    return pa.concat_tables(parts)


def with_column(table, name, values):
    return table.set_column(table.schema.get_field_index(name), name, [values])

"""The tutorial's table: simulated card payments, whose frauds are reported up to 14 days late."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bayes_spark.errors import BayesError
from bayes_spark.options.times import DAY

CARDS = 2_000
_START = np.datetime64("2026-01-01T00:00:00")
#: Each value's share of honest payments, and of thieves'.
_SHARES = {
    "channel": {"shop": (0.6, 0.3), "online": (0.3, 0.55), "cash": (0.1, 0.15)},
    "region": {"home": (0.92, 0.7), "abroad": (0.08, 0.3)},
    "goods": {"food": (0.5, 0.25), "fuel": (0.2, 0.15), "travel": (0.2, 0.25), "tech": (0.1, 0.35)},
}


def payments(days: int, seed: int) -> pa.Table:
    """The table as it stands after so many days. More days change only the earlier labels."""
    usual = np.random.default_rng(seed).normal(3.3, 0.8, CARDS)
    rngs = (np.random.default_rng([seed, day + 1]) for day in range(days))
    return pa.concat_tables(_day(day, days - 1 - day, usual, rng) for day, rng in enumerate(rngs))


def _day(day: int, age: int, usual: np.ndarray, rng: np.random.Generator) -> pa.Table:
    """A card is used in bursts. A thief's are longer, and ignore its `usual` log amount."""
    bursts = rng.poisson(CARDS / 5)
    is_stolen = rng.random(bursts) < 0.012
    burst = np.repeat(np.arange(bursts), 1 + rng.poisson(np.where(is_stolen, 1.5, 0.25)))
    card, is_fraud, rows = rng.integers(CARDS, size=bursts)[burst], is_stolen[burst], len(burst)
    second = rng.integers(DAY - 3600, size=bursts)[burst] + rng.integers(3600, size=rows)
    log_amount = np.where(is_fraud, rng.normal(4.2, 1, rows), rng.normal(usual[card], 0.4))
    columns = {
        "payment_id": day * 100_000 + np.arange(rows),
        "card": np.char.add("C", (1000 + card).astype(str)),
        "paid_at": _START + day * DAY + second,
        "amount": np.exp(log_amount).round(2),
    }
    # The incumbent knows what each column says alone, and nothing of a card's past.
    log_odds = -3.75 + 0.9 * (log_amount - 3.75)
    for name, shares in _SHARES.items():
        honest, thieves = np.transpose([*shares.values()])
        picks = [rng.choice(len(shares), rows, p=own) for own in (thieves, honest)]
        columns[name] = np.array([*shares])[picked := np.where(is_fraud, *picks)]
        log_odds += np.log(thieves / honest)[picked]
    columns["old_score"] = (1 / (1 + np.exp(-log_odds))).round(5)
    columns["fraud"] = is_fraud & (rng.integers(2, 15, bursts)[burst] <= age)
    date = str(_START + day * DAY)[:10]
    return pa.table(columns | {"month": [date[:7]] * rows, "dt": [date] * rows})


def write_simulated(table: pa.Table, output: str) -> None:
    """Into a local folder that is new, or holds nothing but an earlier run's files."""
    folder, name = Path(output).expanduser(), "simulated-0.parquet"
    files = [file for file in folder.rglob("*") if file.is_file()]
    if ":" in output[2:] or folder.is_file() or any(file.name != name for file in files):
        raise BayesError("--example writes a new local folder, or one of its own. Give another.")
    for file in files:
        file.unlink()
    template = name.replace("0", "{i}")
    pq.write_to_dataset(
        table, folder, ["month", "dt"], basename_template=template, max_partitions=len(table)
    )

"""The standard table: an id, a label of 3 classes, 30 strings and 10 doubles, in daily folders.

The strings have 2 to 16 values and form a chain, each echoing the one before 40% of the time.
Every feature is 2% null, so about 55% of the rows lack something.
"""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import TABLES

DAY_ROWS = 500_000
STRINGS = {f"s{i}": (2, 3, 4, 5, 6, 8, 10, 12, 16, 7)[i % 10] for i in range(30)}
DOUBLES = [f"d{i}" for i in range(10)]
_CLASS_SHARES = {"stay": 0.6, "churn": 0.3, "fraud": 0.1}


def one_day(day: int, rows: int = DAY_ROWS) -> pa.Table:
    rng = np.random.default_rng([2026, day])
    classes = np.searchsorted(np.cumsum([*_CLASS_SHARES.values()])[:-1], rng.random(rows))

    def with_nulls(values: np.ndarray) -> pa.Array:
        return pa.array(values, mask=rng.random(rows) < 0.02)

    table = {
        "id": pa.array(range(day * DAY_ROWS, day * DAY_ROWS + rows)),
        "label": pa.array([*_CLASS_SHARES]).take(classes),
    }
    previous = classes
    for position, (name, size) in enumerate(STRINGS.items()):
        echo = previous if position % 3 else previous + classes
        previous = rng.integers(size, size=rows)
        echoes = rng.random(rows) < 0.4
        previous[echoes] = echo[echoes] % size
        table[name] = pa.array([f"value_{n}" for n in range(size)]).take(with_nulls(previous))
    for name in DOUBLES:
        table[name] = with_nulls(rng.standard_normal(rows) + classes / 5)
    return pa.table(table)


def standard_table(rows: int) -> Path:
    """The table's folder, written on first use."""
    folder = TABLES / f"standard-{rows}"
    if not (folder / "_SUCCESS").exists():
        for day in range(-(-rows // DAY_ROWS)):
            file = folder / f"dt={date(2026, 1, 1) + timedelta(day)}" / "rows.parquet"
            file.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(one_day(day, min(DAY_ROWS, rows - day * DAY_ROWS)), file)
        (folder / "_SUCCESS").touch()
    return folder

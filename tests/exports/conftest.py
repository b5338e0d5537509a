from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs

ODD = ["</script><b>x</b>", 'say "hi"', "it's", "back\\slash\\", "${env:HOME};\n--", "ΟΔΟΣ İ", ""]


def _table(rows, seed):
    """Every kind of column, each depending on the one before, with gaps and awkward text."""
    rng = np.random.default_rng(seed)
    label = link = rng.integers(0, 3, rows)

    def column(values):
        nonlocal link
        link = np.where(rng.random(rows) < 0.6, link + label, rng.integers(0, 999, rows))
        link %= len(values)
        return pa.array(values).take(pa.array(link, mask=rng.random(rows) < 0.15))

    slant = rng.normal(size=rows)
    return pa.table(
        {
            "id": np.arange(rows),
            'odd `"name"` </script>': column(ODD),
            "plan.type": column(["basic", "Plus", "plus", "pro max"]),
            "autopay": column([False, True]),
            "day": column([date(2026, 1, 1) + timedelta(9 * i) for i in range(6)]),
            "seen": column([datetime(2026, 3, 8, i) for i in range(6)]),
            "price": column([Decimal(f"{i}.10") for i in range(8)]),
            "shop": pa.array(np.char.add("s", (rng.integers(0, 60, rows) * 3 + label).astype(str))),
            "x": pa.array(slant + 0.4 * label, mask=rng.random(rows) < 0.1),
            "y": pa.array(slant + rng.normal(-0.4 * label, 0.3), mask=rng.random(rows) < 0.1),
            "label": np.array(ODD[:3])[label],
        }
    )


@pytest.fixture(scope="session")
def awkward():
    return _table(1500, 0)


@pytest.fixture(scope="session")
def new_rows():
    """Fresh rows, and some with nothing, unseen values, new spellings, NaN and infinity."""
    table = _table(120, 1)
    extremes = [
        {"id": 1000},
        {"id": 1001, "plan.type": "gold", "shop": "new", "x": float("nan"), "y": float("inf")},
        {"id": 1002, "plan.type": " PRO\xa0 Max", "shop": "S4\t", "x": -1e9},
        {"id": 1003, "plan.type": "PLUS", table.column_names[1]: "οδοσ i"},
    ]
    return pa.concat_tables([table, pa.Table.from_pylist(extremes, table.schema)])


@pytest.fixture(scope="session")
def trained(awkward):
    """Trains each set of options on the awkward table once."""
    models = {}

    def train(classifier, **options):
        key = classifier, repr(options)
        if key not in models:
            models[key] = bs.train(awkward, label="label", classifier=classifier, **options)
        return models[key]

    return train

"""Tables and models that every export must score as `predict_proba` does."""

from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from payments import payments

import bayes_spark as bs
from bayes_spark.features.calendar import calendar_parts
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.encoding import Categories
from bayes_spark.features.schema import Notation
from bayes_spark.model.blocks.lookup import Lookup, LookupBlock

ODD = ["</script><b>x</b>", 'say "hi"', "it's", "back\\slash\\", "${env:HOME};\n--", "ΟΔΟΣ İ", ""]
FEW = "autopay,plan.type,x,y"
MODELS = [
    ("tan", {}),
    ("auto", {}),
    ("kdb", {"missing": "value", "categorical": "day,seen,price"}),
    ("aode", {"features": FEW, "gaussian": "x,y"}),
    ("naive", {}),
    ("naive", {"calibrate": True, "smoothing": "none"}),
    ("tan", {"smoothing": "none"}),
    ("tan", {"smoothing": "constant"}),
    ("aode", {"smoothing": "none"}),
    ("gaussian", {"features": "x,y,day,autopay"}),
    ("multinet", {"features": FEW}),
    ("joint", {"features": FEW}),
    ("joint", {"features": FEW, "smoothing": "laplace"}),
    ("semi-naive", {}),
    ("selective", {}),
    ("tan", {"calibrate": True}),
    ("joint", {"features": FEW, "calibrate": True}),
]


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


@cache
def awkward():
    return _table(1500, 0)


@cache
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


@cache
def trained(classifier, **options):
    return bs.train(awkward(), label="label", classifier=classifier, **options)


@cache
def calendar_and_pairs():
    """A model of calendar parts and of pairs, and rows at the edges of hours, months and ages."""
    days = [date(y, m, 1) for y in (1600, 1900, 1969, 1970, 2000, 2024, 2100) for m in range(1, 13)]
    days += [day - timedelta(1) for day in days]
    rng, rows = np.random.default_rng(0), len(days)
    midnights = [datetime(*day.timetuple()[:3]) for day in days]
    table = pa.table(
        {
            "id": range(rows),
            "day": pa.array(days, mask=rng.random(rows) < 0.05),
            "seen": [None]
            + [t + timedelta(hours=i, seconds=-(i % 2)) for i, t in enumerate(midnights[1:])],
            "shop": rng.choice([*"abcdefghijklmnopqrst", None], rows),
            "item": rng.integers(0, 30, rows),
            "label": rng.choice(["p", "q"], rows),
        }
    )
    roles = {"categorical": "shop,item", "numeric": "day,seen", "ignore": "id"}
    model = bs.train(table, label="label", classifier="naive", bins="quantile", **roles)
    shop, item = (Categories(n, v := model.vocabularies[n], len(v)) for n in ("shop", "item"))
    every = np.arange((shop.size + 1) * (item.size + 1))
    known = every[(every > item.size) & (every % (item.size + 1) > 0)]
    features = (
        *calendar_parts("day", "date"),
        *calendar_parts("seen", "timestamp"),
        Crossed(shop, item, known[::2]),  # enough for SQL to join them
        Crossed(shop, item, known[::7]),
    )
    lookups = (Lookup((i,), rng.normal(size=(2, f.size + 1))) for i, f in enumerate(features))
    return replace(model, blocks=(LookupBlock(features, tuple(lookups)),)), table


@cache
def with_markers():
    """A model for which some values mean missing, and of one column only its presence counts."""
    columns = {
        "plan": ["a", "b", "?", None, "N/A", "a"],
        "age": [30, -999, 50, 61, None, 44],
        "zone": [1, 2, -999, 1, 2, None],
        "rate": [0.1, 0.0, 0.7, 0.1, -999.0, 0.7],
        "ticket": ["t1", None, "t2", "?", "t3", None],
        "label": list("pqqpqq"),
    }
    table = pa.table({name: values * 20 for name, values in columns.items()} | {"id": range(120)})
    clean = table.set_column(4, "ticket", pa.array(["present", None, "present"] * 40))
    options = {"categorical": "zone,rate", "numeric": "age", "missing": "value", "ignore": "id"}
    model = bs.train(clean, label="label", classifier="naive", smoothing="laplace", **options)
    marked = (
        replace(c, notation=Notation(("-999", "?", "NULL"), presence=c.name == "ticket"))
        for c in model.columns
    )
    rates = [float(np.float32(0.1)), -0.0, 0.7, 0.2, -999.0, None] * 20
    table = table.set_column(0, "plan", pa.array(["a", "NULL", "?", None, "N/A", "B"] * 20))
    return replace(model, columns=tuple(marked)), table.set_column(3, "rate", pa.array(rates))


@cache
def from_text():
    """A model of numbers, dates and times as text, with gaps, and with and without zones."""
    rng, rows = np.random.default_rng(0), 900
    label = rng.random(rows) < 0.5
    day = np.datetime64("2026-03-01") + rng.integers(0, 20, rows) + 9 * label
    at = np.datetime64("2026-03-08T00:00:00") + rng.integers(0, 30_000, rows) + 9000 * label
    zones = rng.choice(["", "Z", "+02:00", "-09:30"], rows)
    written = {
        "amount": np.round(rng.normal(50 + 9 * label, 9), 2).astype(str),
        "day": day.astype(str),
        "seen": np.char.add(at.astype(str), zones),
    }
    columns = {
        name: pa.array(np.where(rng.random(rows) < 0.05, "N/A", text), mask=rng.random(rows) < 0.05)
        for name, text in written.items()
    }
    table = pa.table(columns | {"id": range(rows), "label": np.where(label, "p", "q")})
    model = bs.train(table, label="label", classifier="naive", ignore="id")
    assert model.features == {"amount": "float", "day": "date", "seen": "timestamp"}
    return model, table


def with_types(table):
    """The rows of `from_text`, as a view that casts them would give."""
    frame = table.to_pandas().replace("N/A", None)
    days, times = (pd.to_datetime(frame[n], utc=True, format="ISO8601") for n in ("day", "seen"))
    typed = {
        "amount": pa.array(frame["amount"].astype(float)),
        "day": pa.array(days).cast(pa.date32()),
        "seen": pa.array(times).cast(pa.timestamp("us", "UTC")),
    }
    return pa.table(typed | {"id": table["id"]})


@cache
def wide(features):
    """An `auto` model of that many columns, and rows for it. One column holds awkward text, and
    one holds times in a zone whose clocks change."""
    rng, rows = np.random.default_rng(0), 6000
    hours, odd = rng.integers(0, 24 * 365, rows), rng.integers(0, len(ODD), rows)
    at = pa.array(np.datetime64("2026-01-01T00:00:00.000001") + hours.astype("m8[h]"))
    at = at.cast(pa.timestamp("us", "Europe/Berlin"))
    numbers = rng.normal(size=(features - 2, rows))
    log_odds = 3 * numbers.sum(axis=0) / np.sqrt(features) + 2.0 * np.sign(numbers[0] * numbers[1])
    log_odds += odd % 3 - 2.0 * (pc.hour(at).to_numpy() < 12)
    columns = {"at": at, 'it\'s "odd"': pa.array(ODD).take(odd)}
    for i, own in enumerate(numbers):
        values = own if i % 2 else np.where(own > 0, "high", "low")
        columns[f"x{i}"] = pa.array(values, mask=rng.random(rows) < 0.03)
    table = pa.table(columns | {"id": range(rows), "label": rng.logistic(size=rows) < log_odds})
    model = bs.train(table, label="label", ignore="id")
    assert len(model.features) == features
    return model, table[:200]


@cache
def with_history():
    """A model of columns that are derived from a card's earlier rows, and rows that have them."""
    rows = payments(3000, days=30, cards=60)
    options = {"time_column": "at", "history": "card", "history_windows": "1d,3d", "ignore": "id"}
    model = bs.train(rows, label="fraud", **options)
    assert model.derived
    return model, rows, bs.features(model, rows)


def nested():
    times = [datetime(2026, 1, 1, i // 10, tzinfo=timezone.utc) for i in range(40)]
    events = [{"at": at, "code": 2**60 + i % 2} for i, at in enumerate(times)]
    table = pa.table({"id": range(40), "event": events, "label": [1] * 19 + [5] * 21})
    options = {"ignore": "id", "categorical": "event.code", "smoothing": "laplace"}
    return bs.train(table, label="label", classifier="naive", **options), table


def assert_same_scores(rows, model, table):
    found = [[row["probabilities"][name] for name in model.class_names] for row in rows]
    expected = model.predict_proba(table)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose([row["confidence"] for row in rows], expected.max(axis=1))
    assert [row["prediction"] for row in rows] == model.predict(table).tolist()
    assert {row["model_version"] for row in rows} == {model.version}


def assert_same_reasons(rows, model, table, **options):
    """Where two weights are equal but for rounding, either may come first."""
    every = bs.score(model, table, **options | {"reasons": 99})["reasons"].to_pylist()
    for row, expected in zip(rows, every, strict=True):
        weights = [float(reason["evidence"]) for reason in row["reasons"]]
        assert weights == pytest.approx(
            [reason["evidence"] for reason in expected[: options["reasons"]]], abs=1e-9
        )
        by_feature = {reason["feature"]: reason for reason in expected}
        assert len({reason["feature"] for reason in row["reasons"]}) == len(weights)
        for reason, weight in zip(row["reasons"], weights, strict=True):
            own = by_feature[reason["feature"]]
            assert weight == pytest.approx(own["evidence"], abs=1e-9)
            assert reason["value"] == own["value"] or _is_same_number(reason["value"], own["value"])
            if (exact := own["own_value"]) is None or model.features[own["feature"]] == "timestamp":
                assert (reason["own_value"] is None) == (exact is None)
            else:
                assert reason["own_value"] == exact or _is_same_number(reason["own_value"], exact)


def _is_same_number(ours, theirs):
    """Each engine has its own way to write a double."""
    with suppress(ValueError):
        return float(ours) == float(theirs)

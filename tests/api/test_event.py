"""One row as a dict gives what a table of it gives."""

import pickle
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.features.batch import Batch
from bayes_spark.features.crossed import Crossed
from bayes_spark.model.blocks.discriminant import DiscriminantBlock
from bayes_spark.model.blocks.lookup import Lookup, LookupBlock

TABLE = customers(800).drop_columns(["id", "dt"])
ROW = {"plan": "pro", "region": "east", "autopay": True, "age": 30, "spend": 21.5}
PLAIN = [
    {"plan": " PLUS "},
    {"plan": "gold", "region": None},
    {"age": 33.5, "spend": float("nan")},
    {"age": -1, "spend": 1e22},
    {"spend": np.float64(1e-7), "unread": [1]},
    {"spend": 0.0, "autopay": None},
    {"spend": float("inf"), "plan": "n/a"},
]
ODD = [{"age": "41"}, {"plan": "PRO\u00a0"}, {"autopay": "true"}, {"age": 2**60}]


def assert_same(model, rows, **options):
    for row in rows:
        np.testing.assert_allclose(model.predict_proba(row), model.predict_proba([row]), atol=1e-12)
        expected = bs.score(model, [row], reasons=3, keep_columns=[], **options)["reasons"][
            0
        ].as_py()
        assert model.reasons(row, 3, **options) == [pytest.approx(own) for own in expected]


def assert_needs_no_batch(model, rows, monkeypatch):
    monkeypatch.setattr(Batch, "__init__", None)
    assert all(model.predict_proba(row).shape[0] == 1 for row in rows)
    assert sum(len(model.reasons(row)) for row in rows)


@pytest.mark.parametrize(
    "options",
    [
        {"classifier": "naive", "missing": "value", "null_values": "-1,n/a"},
        {"classifier": "naive", "calibrate": True},
        {"classifier": "kdb", "label": "region"},
        {"classifier": "auto"},
        {"scorecard": True},
    ],
    ids=str,
)
def test_a_dict_gives_the_probabilities_and_reasons_of_a_table(options, monkeypatch):
    model = bs.train(TABLE, **{"label": "churn"} | options)
    rows = [*TABLE[:6].to_pylist(), *(ROW | {"churn": "no"} | own for own in PLAIN)]
    assert_same(model, [*rows, *(rows[-1] | own for own in ODD)], positive=model.classes[1])
    assert_same(pickle.loads(pickle.dumps(model)), rows[:3])
    assert_needs_no_batch(model, rows, monkeypatch)


def test_a_model_that_is_no_sum_of_tables_takes_a_dict_too():
    assert_same(bs.train(TABLE, label="churn", classifier="tan", gaussian="spend"), [ROW])


def test_a_discriminant_needs_no_batch_either(monkeypatch):
    rng = np.random.default_rng(0)
    label, noise = rng.integers(0, 3, 600), rng.normal(size=(4, 600))
    numbers = {f"x{i}": 3 * noise[3] + noise[i] / 2 + (label == i) for i in range(3)}
    model = bs.train(table := pa.table(numbers | {"y": label}), label="y")
    assert any(isinstance(block, DiscriminantBlock) for block in model.blocks)
    assert_same(model, rows := [*table[:5].to_pylist(), {"x0": None, "x1": 99, "x2": 0.5}])
    assert_needs_no_batch(model, rows, monkeypatch)


def test_sparse_tables_of_several_depths():
    model, rng = bs.train(TABLE, label="churn", classifier="naive"), np.random.default_rng(0)
    features, crossed = [margin.feature for margin in model.margins], []
    for own in (features[:2], features[1:4], features[::2]):
        cells = np.indices([f.size for f in own]).reshape(len(own), -1) + 1
        crossed.append(Crossed.of(own, cells[:, rng.random(cells.shape[1]) < 0.6]))
    lookups = [Lookup((i,), rng.normal(size=(2, f.size + 1))) for i, f in enumerate(crossed)]
    model = replace(model, blocks=(LookupBlock(tuple(crossed), tuple(lookups), True),))
    rows = TABLE[:200]
    found = np.vstack([model.predict_proba(row) for row in rows.to_pylist()])
    np.testing.assert_allclose(found, model.predict_proba(rows), atol=1e-12)


@pytest.mark.parametrize(
    ("spelling", "zone"),
    [("instant", "UTC"), ("instant", "Europe/Berlin"), ("epoch", "Asia/Kolkata")],
)
def test_times_in_the_models_zone(spelling, zone, monkeypatch):
    rng = np.random.default_rng(0)
    seconds = 1_770_000_000 + rng.integers(0, 90 * 86_400, 2000)
    bad = rng.random(2000) < np.where(seconds // 3600 % 24 < 6, 0.7, 0.1)
    times = pa.array(seconds, pa.timestamp("s", "UTC")) if spelling == "instant" else seconds
    options = {"time_zone": zone, "time_column": "at", "label_delay": "0"}
    model = bs.train(pa.table({"at": times, "bad": bad}), label="bad", **options)
    values = [*seconds[:8].tolist(), None]
    if spelling == "instant":
        zone = timezone(timedelta(hours=-5))
        values = [datetime.fromtimestamp(second, zone) for second in values[:-1]]
        values += [values[0].isoformat(), "2026-03-29T01:30:00.250Z", datetime(2026, 3, 1, 4), None]
    assert_same(model, rows := [{"at": value} for value in values])
    assert_needs_no_batch(model, rows, monkeypatch)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"plan": "pro"}, '"age" is not in the input'),
        (ROW | {"age": "old"}, '"old" is not a number'),
    ],
)
def test_a_row_that_does_not_fit_is_refused_as_a_table_is(row, said):
    model = bs.train(TABLE, label="churn", classifier="naive")
    for call in (model.predict_proba, model.reasons):
        with pytest.raises(bs.BayesError, match=said):
            call(row)

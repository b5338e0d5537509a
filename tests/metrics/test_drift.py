"""What is drift, and what only looks like it."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs

CLASSIFIERS = pytest.mark.parametrize("classifier", ["naive", "auto"])
GUARDS = {"max_drift": 0.1, "max_missing": 0.05}


def indices(model, rows, **options):
    return {drift.column: drift.psi for drift in bs.evaluate(model, rows, **options).drift}


def population(rows, seed, shift=0.0, negatives_kept=1.0):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.04
    columns = {
        "y": y,
        "x": rng.normal(2.5 * y + shift, 1),
        "colour": pa.array(
            rng.choice(["red", "blue"], rows), mask=rng.random(rows) > 0.5 + 0.4 * y
        ),
        "dt": [date(2026, 1, 1 + seed)] * rows,
    }
    return pa.table(columns).filter(y | (rng.random(rows) < negatives_kept))


@CLASSIFIERS
@pytest.mark.parametrize("stated_in", ["training", "the run"])
def test_the_population_of_a_sample_by_class_has_not_drifted(classifier, stated_in):
    priors = {"priors": {True: 0.04}}
    training, run = (priors, {}) if stated_in == "training" else ({}, priors)
    sample = population(30_000, 0, negatives_kept=0.05)
    model = bs.train(sample, label="y", classifier=classifier, update_by="dt", **training)
    for rows in (population(4000, 1), population(30_000, 2, negatives_kept=0.05)):
        assert len(bs.score(model, rows, max_score_drift=0.1, **GUARDS, **run)) == len(rows)
        assert max(indices(model, rows, **run).values()) < 0.05
        if training:
            assert bs.update(model, rows, **GUARDS).rows == len(sample) + len(rows)
    with pytest.raises(bs.GuardError, match=r'(?s)scores have drifted.*"x" has drifted'):
        bs.score(model, population(4000, 3, shift=-1), max_score_drift=0.1, **GUARDS, **run)


def test_the_report_holds_the_label_against_stated_priors():
    sample = population(30_000, 0, negatives_kept=0.05)
    model = bs.train(sample, label="y", classifier="naive", priors={True: 0.04})
    assert "had 4.0% in the stated priors" in bs.report(model, population(4000, 1)).html


def test_uniform_priors_excuse_no_change():
    model = bs.train(population(8000, 0), label="y", classifier="naive", priors="uniform")
    assert indices(model, population(4000, 1))["x"] < 0.05
    assert indices(model, population(30_000, 2, negatives_kept=0.05))["x"] > 0.5


def shops(rows, count, seed, taking_over=()):
    rng = np.random.default_rng(seed)
    shop = rng.integers(count, size=rows)
    if len(taking_over):
        shop = np.where(rng.random(rows) < 0.7, rng.choice(taking_over, rows), shop)
    y = rng.random(rows) < 0.2 + 0.6 * (shop % 2)
    return pa.table({"shop": np.char.add("s", shop.astype(str)), "y": y})


@pytest.mark.parametrize(("count", "classifier"), [(500, "auto"), (500, "tan"), (3000, "naive")])
def test_rare_values_that_take_over_have_drifted(count, classifier):
    model = bs.train(shops(20 * count, count, 0), label="y", classifier=classifier)
    rare = [int(name[1:]) for name in model.vocabularies["shop"][63:].to_pylist()]
    assert indices(model, shops(2000, count, 1))["shop"] < 0.15
    assert indices(model, shops(2000, count, 1, rare[-1:]))["shop"] > 3
    assert indices(model, shops(2000, count, 1, rare[:: len(rare) // 20]))["shop"] > 1


def orders(days, born_later=0):
    rng, day = np.random.default_rng(days[0]), np.repeat(days, 20_000 // max(len(days), 10))
    rows, dt = len(day), np.datetime64("2026-01-01") + day
    shipped = dt + rng.integers(4, size=rows)
    columns = {
        "y": rng.random(rows) < 0.5,
        "dt": dt,
        "shipped": shipped,
        "due": dt + rng.integers(45, size=rows),
        "paid": shipped + rng.integers(86_400, size=rows).astype("m8[s]"),
        "sent": shipped.astype(str),
        "odometer": 1e3 * (day + rng.random(rows)),
        "born": np.datetime64("1950-01-01") + rng.integers(18_000, size=rows) + born_later,
    }
    return pa.table(columns)


BINNED = {"label": "y", "classifier": "naive", "bins": "quantile"}


def test_columns_that_move_on_with_time_have_not_drifted_and_a_birth_date_has():
    model = bs.train(orders(range(30)), update_by="dt", **BINNED)
    for day in (30, 31, 60, 3):
        model = bs.update(model, orders([day]), max_drift=0.1)
    found = indices(model, orders([61]))
    assert len(found) == 6 and max(found.values()) < 0.1
    assert indices(model, orders([61], born_later=20_000))["born"] > 3
    lost = orders([61]).set_column(2, "shipped", pa.nulls(2000, pa.date32()))
    with pytest.raises(bs.GuardError, match='"shipped" has drifted'):
        bs.score(model, lost, max_drift=0.25)


def test_a_second_date_beside_the_time_column_has_not_drifted():
    def rows(days):
        table = orders(days).select(["dt", "shipped"])
        is_sunday = table["shipped"].to_numpy().astype(int) % 7 == 3
        return table.append_column("y", [np.arange(len(table)) % 10 < 2 + 6 * is_sunday])

    model = bs.train(rows(range(30)), label="y", time_column="dt")
    assert indices(model, rows([35]))["shipped"] == 0


def test_with_no_order_of_time_later_dates_have_not_drifted_and_earlier_ones_have():
    model = bs.train(orders(range(10, 40)), features="dt,shipped,paid,born", **BINNED)
    assert max(indices(model, orders([45])).values()) < 0.1
    assert indices(model, orders([45], born_later=-9000))["born"] > 1


def test_the_guard_allows_for_the_index_that_a_small_day_has_by_chance():
    rng = np.random.default_rng(0)

    def shops(rows, among=64):
        shop = rng.integers(0, among, rows)
        return pa.table({"shop": shop.astype(str), "y": rng.random(rows) < shop / 64})

    model = bs.train(shops(20_000), label="y", classifier="naive", categorical="shop")
    for _ in range(30):
        assert len(bs.score(model, small := shops(150), max_drift=0.25)) == 150
    assert indices(model, small)["shop"] > 0.25
    for changed in (shops(150, among=32), shops(10, among=1)):
        with pytest.raises(bs.GuardError, match='"shop" has drifted'):
            bs.score(model, changed, max_drift=0.25)


def test_a_past_that_the_first_days_lacked_is_no_drift(monkeypatch):
    def keep(recipe, *_):
        return [name for name, derived in recipe.derived.items() if derived.statistic == "latest"]

    monkeypatch.setattr("bayes_spark.api.recipes.earning", keep)
    rng, day = np.random.default_rng(0), np.repeat(np.arange(11), 500)
    rows = {"day": day, "card": np.arange(5500) % 500, "amount": rng.random(5500)}
    table = pa.table(rows | {"y": rng.random(5500) < 0.3})
    options = {"time_column": "day", "history": "card", "ignore": "card", "bins": "quantile"}
    model = bs.train(table[:5000], label="y", classifier="naive", **options)
    today = bs.features(model, table)[5000:]
    (name,) = model.derived
    assert indices(model, today)[name] < 0.1
    lost = today.drop_columns(name).append_column(name, pa.nulls(500, pa.float64()))
    assert indices(model, lost)[name] > 1


def test_many_values_of_noise_tell_nothing():
    rng = np.random.default_rng(0)
    y = rng.random(12_000) < 0.05
    rows = {"shop": rng.integers(0, 2000, 12_000).astype(str), "x": rng.normal(y, 1), "y": y}
    model = bs.train(pa.table(rows), label="y", classifier="naive", categorical="shop")
    bits = {column["name"]: column.get("information") for column in bs.show(model)["columns"]}
    assert bits["shop"] < bits["x"] / 4

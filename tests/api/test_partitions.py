"""What an updatable model stores, what an update reads, and what it says of its partitions."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.storage.files import LocalFolder

START = date(2026, 1, 1)
TAN = {"label": "y", "classifier": "tan", "update_by": "dt"}


def shops(days, rows=40):
    """Each day has some common shops, and some that no other day has."""
    day = np.repeat(list(days), rows)
    rng = np.random.default_rng(int(day[0]))
    common = rng.random(len(day)) < 0.5
    shop = np.where(common, rng.integers(0, 50, len(day)), day * 100 + rng.integers(0, 9, len(day)))
    y = rng.random(len(day)) < np.where(shop % 2, 0.7, 0.2)
    return pa.table(
        {
            "shop": [f"{n * 2654435761 % 2**32:x}" for n in shop.tolist()],
            "kind": (shop % 3 + y).astype(str),
            "note": [f"word{n % 300} word{n % 7}" for n in shop],
            "y": y,
            "dt": [START + timedelta(int(n)) for n in day],
        }
    )


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("classifier", ["tan", "joint"])
def test_ten_times_the_partitions_take_about_ten_times_the_space(tmp_path, classifier):
    for days in (20, 200):
        options = TAN | {"classifier": classifier, "ignore": "note"}
        bs.train(shops(range(days)), model=tmp_path / str(days), **options)
    assert size(tmp_path / "200") <= 12 * size(tmp_path / "20")


def test_an_update_opens_few_of_many_partitions(tmp_path, monkeypatch):
    bs.train(shops(range(300), 10), model=tmp_path, ignore="note", **TAN)
    opened, read = set(), LocalFolder.read
    monkeypatch.setattr(LocalFolder, "read", lambda f, path: opened.add(path) or read(f, path))
    assert len(bs.update(tmp_path, shops([300]), window=300).history) == 300
    assert len([path for path in opened if path.endswith(".arrow")]) < 60


@pytest.mark.parametrize(
    "options",
    [
        {"ignore": "note"},
        {"ignore": "note", "classifier": "joint"},
        {"text": "note"},
        {"text": "note", "ignore": "shop", "max_values": 20},
    ],
)
def test_subtotals_give_the_model_that_the_partitions_alone_give(tmp_path, options):
    with_them, without = tmp_path / "with", tmp_path / "without"
    for store in (with_them, without):
        bs.train(shops(range(40)), model=store, **TAN | options)
    steps = [
        {"data": shops([40, 41])},
        {"data": shops([17], 60)},
        {"drop": {"dt": "2026-01-10"}},
        {"data": shops([42]), "window": 25},
    ]
    for step in steps:
        subtotals = [s.name for part in bs.load(without).history for s in part.subtotals]
        assert subtotals
        for name in subtotals:
            (without / "statistics" / f"{name}.json").write_text("{")
        assert bs.update(with_them, **step).version == bs.update(without, **step).version


def test_counts_stay_exact_where_values_share_a_group():
    table = shops(range(40))
    first = bs.train(table[: 30 * 40], ignore="note", **TAN)
    model = bs.update(first, table[30 * 40 :], window=35)
    again = bs.update(model, table[5 * 40 :])
    assert model.margins[0].feature.size > 200 and model.arcs
    np.testing.assert_allclose(model.predict_proba(table), again.predict_proba(table), atol=1e-12)


TABLE = customers(3000)


def day(number):
    return TABLE.filter(pc.equal(TABLE["dt"], date(2026, 1, number)))


@pytest.fixture
def store(tmp_path):
    rows = pa.concat_tables([day(1), day(2)])
    bs.train(rows, label="churn", classifier="naive", update_by="dt", model=tmp_path)
    return tmp_path


def test_late_rows_that_replace_a_partition_are_warned_of(store, caplog):
    assert bs.update(store, day(2)[:590]).trained_on["warnings"] == []
    report = bs.update(store, day(2)[:50], accept="fewer-rows").trained_on
    assert report["replaced_rows"] == [{"partition": "dt=2026-01-02", "before": 590, "after": 50}]
    assert "dt=2026-01-02 had 590 labelled rows, and now has 50" in caplog.text


def test_after_going_back_the_next_update_names_the_partitions_that_it_lacks(store):
    old = bs.load(store).version
    middle = bs.update(store, day(3)).version
    bs.update(store, day(4))
    bs.promote(f"{store}@{middle}")
    bs.promote(f"{store}@{old}")
    (warning,) = bs.update(store, day(5)).trained_on["warnings"]
    assert "lacks partitions" in warning and ": dt=2026-01-03, dt=2026-01-04." in warning


def test_a_day_with_no_labels_is_reported_and_tested_once_it_has_them(store):
    before = bs.load(store)
    model = bs.update(store, day(3).set_column(6, "churn", pa.nulls(600, pa.string())))
    assert model.trained_on["unlabelled"] == ["dt=2026-01-03"]
    np.testing.assert_array_equal(model.predict_proba(TABLE), before.predict_proba(TABLE))
    (test,) = bs.update(store, day(3)).trained_on["tests"]
    assert test["log_loss"] == pytest.approx(bs.evaluate(before, day(3)).log_loss)


def test_a_new_column_gets_a_notice(store, caplog):
    bs.update(store, day(3).append_column("channel", [["web"] * 600]))
    assert 'columns that training did not: "channel"' in " ".join(caplog.messages)


def test_evaluate_warns_of_partitions_that_the_model_has_learned(store):
    assert not bs.evaluate(store, day(3)).notices
    (notice,) = bs.evaluate(store, pa.concat_tables([day(2), day(3)])).notices
    assert "600 of these 1,200 rows" in notice and "dt=2026-01-02" in notice
    assert not bs.evaluate(store, day(2).drop_columns(["dt"])).notices

"""An update repeats the window, the CSV options and training's filter."""

from dataclasses import replace

import pyarrow.compute as pc
import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from bayes_spark.learn.repeated import repeated_filter
from bayes_spark.model.lineage import Lineage

TABLE = customers(1000)
TRAINING = {"label": "churn", "classifier": "naive", "update_by": "dt"}


def days(*numbers):
    return TABLE.filter(pc.is_in(pc.day(TABLE["dt"]), pc.cast(list(numbers), "int64")))


@pytest.fixture(scope="module")
def model():
    return bs.train(days(1, 2), **TRAINING)


def test_the_window_stays_until_it_is_changed_or_forgotten(model, tmp_path):
    bs.save(model, tmp_path)
    bs.update(tmp_path, window=2)
    bs.promote(tmp_path, alias="steady")
    assert bs.update(tmp_path, days(3)).trained_on["dropped"] == ["dt=2026-01-01"]
    assert len(bs.update(tmp_path, days(4), window=3).history) == 3
    bs.prune(tmp_path, keep=1)
    assert len(bs.update(tmp_path, days(5)).history) == 3
    bs.update(tmp_path, forget="window")
    assert len(bs.update(tmp_path, days(1, 2)).history) == 5


def test_csv_options_stay_until_they_are_changed_or_forgotten(tmp_path):
    def write(day, separator, header=""):
        lines = [
            f"{'yes' if i % 3 else 'no'}{separator}ž{i % 3}{separator}{day}\n" for i in range(60)
        ]
        (tmp_path / "day.csv").write_text(header + "".join(lines), encoding="cp1250")
        return tmp_path / "day.csv"

    store, given = tmp_path / "model", {"columns": "churn,kind,dt", "encoding": "cp1250"}
    bs.train(write(1, ";"), model=store, separator=";", **given, **TRAINING)
    assert bs.update(store, write(2, ";")).rows == 120
    bs.update(store, write(3, "|"), separator="|")
    assert bs.update(store, write(4, "|")).rows == 240
    updated = bs.update(store, write(5, ",", "churn,kind,dt\n"), forget="columns,separator")
    assert updated.rows == 300 and updated.lineage.csv == {"encoding": "cp1250"}
    assert sorted(updated.vocabularies["kind"].to_pylist()) == ["ž0", "ž1", "ž2"]


@pytest.mark.parametrize(
    ("trained", "given", "repeated"),
    [
        ("age > 30", None, "age > 30"),
        ("DT between '2026-01-01' and '2026-01-02'", None, None),
        ("dt < '2026-01-03' and plan = 'dt'", None, "plan = 'dt'"),
        ("(dt < '2026-01-03' and age > 30) and autopay", None, "(age > 30) AND (autopay)"),
        ("(age > 30 and autopay) or (age < 20)", None, "(age > 30 and autopay) or (age < 20)"),
        ("age > 30", "dt = '2026-01-03'", "age > 30"),
        ("age > 30 and autopay", "age > 20", "autopay"),
        ("age > 30", "", None),
    ],
)
def test_a_filter_is_repeated_but_for_its_period_and_what_is_replaced(
    model, trained, given, repeated
):
    assert repeated_filter(model, trained, given) == repeated


def test_a_term_about_both_the_period_and_another_column_is_refused(model):
    with pytest.raises(bs.BayesError, match="--forget where"):
        repeated_filter(model, "dt < '2026-01-03' or age > 30", None)


def test_a_filter_that_cannot_be_applied_in_memory_is_not_skipped(model):
    filtered = replace(model, lineage=Lineage(where="age > 30"))
    with pytest.raises(bs.BayesError, match="age > 30"):
        bs.update(filtered, days(3))
    assert bs.update(filtered, days(3), where="").trained_on["training_where"] == "age > 30"
    assert bs.update(bs.update(filtered, forget="where"), days(3)).rows == 600


def test_only_what_is_repeated_can_be_forgotten(model):
    with pytest.raises(bs.BayesError, match="some of window, where, "):
        bs.update(model, forget="label")


@pytest.mark.spark
def test_an_update_learns_from_the_kind_of_row_that_training_did(spark, tmp_path):
    lake, store = write_lake(TABLE, tmp_path / "lake"), tmp_path / "model"
    bs.train(lake, where="dt < '2026-01-03' and age > 40", model=store, **TRAINING)
    bs.update(store, lake, partition={"dt": "2026-01-03"})
    updated = bs.update(store, lake, where="dt > '2026-01-03'")
    assert updated.rows == len(TABLE.filter(pc.field("age") > 40))

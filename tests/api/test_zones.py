"""Hours and weekdays are those of the model's zone, on every machine and in every export."""

import time
from datetime import datetime, timezone

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import bayes_spark as bs
from bayes_spark.features.zones import offsets, wall_clock

NEW_YORK = "America/New_York"
INSTANT = pa.timestamp("us", "UTC")


def rush_hours(first_day, rows=4000):
    """Most of what happens between 8 and 9 on the wall clock is late."""
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 56 * 86_400, rows)
    at = np.datetime64(first_day, "us") + seconds.astype("timedelta64[s]")
    return pa.table(
        {"at": at, "y": rng.random(rows) < np.where(seconds // 3600 % 24 == 8, 0.9, 0.1)}
    )


def retyped(table, change):
    return table.set_column(0, "at", change(table["at"]))


def zoned(table):
    return retyped(table, lambda at: pc.assume_timezone(at, NEW_YORK))


def in_utc(table):
    return retyped(zoned(table), lambda at: at.cast(INSTANT))


def with_offsets(table):
    return retyped(zoned(table), lambda at: pc.strftime(at, "%Y-%m-%dT%H:%M:%S%Ez"))


def as_text(table):
    return retyped(table, lambda at: at.cast(pa.string()))


WINTER, SUMMER = rush_hours("2026-01-05"), rush_hours("2026-06-01", 600)
RUSH = pc.hour(SUMMER["at"]).to_numpy() == 8
FORMS = [zoned, in_utc, with_offsets, as_text, lambda table: table]


def chances(scores):
    return np.array([dict(row)["true"] for row in scores["probabilities"].to_pylist()])


def assert_local(found):
    assert found[RUSH].min() > 0.6 > 0.3 > found[~RUSH].max()


@pytest.fixture(scope="module")
def model():
    return bs.train(zoned(WINTER), label="y", time_column="at")


@pytest.mark.parametrize("form", FORMS)
def test_the_column_s_zone_is_kept_for_every_later_form(model, form):
    assert_local(model.predict_proba(form(SUMMER))[:, 1])
    np.testing.assert_array_equal(model.predict_proba(form(SUMMER)), model.predict_proba(SUMMER))


@pytest.mark.parametrize("form", FORMS)
def test_a_zone_may_be_given(form):
    model = bs.train(form(WINTER), label="y", time_column="at", time_zone=NEW_YORK)
    assert_local(model.predict_proba(in_utc(SUMMER))[:, 1])


def test_an_unknown_zone_is_refused():
    with pytest.raises(bs.BayesError, match="--time-zone is 'Mars/Base'; expected a zone"):
        bs.train(WINTER, label="y", time_zone="Mars/Base")


def test_a_reason_names_the_local_hour(model):
    row = pa.table({"at": [datetime(2026, 7, 1, 12, 49, tzinfo=timezone.utc)]})
    assert bs.score(model, row, reasons=1)["reasons"][0][0]["value"].as_py() == "08:00-08:59"


def test_a_file_keeps_its_column_s_zone(tmp_path):
    pq.write_table(zoned(WINTER), tmp_path / "rows.parquet")
    model = bs.train(tmp_path / "rows.parquet", label="y", time_column="at", engine="local")
    assert_local(model.predict_proba(in_utc(SUMMER))[:, 1])


@pytest.fixture
def in_tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_a_time_with_no_zone_is_its_wall_clock_on_any_machine(tmp_path, in_tokyo):
    model = bs.train(WINTER, label="y", time_column="at")
    csv.write_csv(SUMMER, tmp_path / "rows.csv")
    bs.score(model, tmp_path / "rows.csv", output=tmp_path / "scores", engine="local")
    expected = model.predict_proba(SUMMER)[:, 1]
    np.testing.assert_allclose(chances(pq.read_table(tmp_path / "scores")), expected)
    np.testing.assert_array_equal(model.predict_proba(zoned(SUMMER))[:, 1], expected)


def test_the_hour_that_the_clocks_show_twice_is_two_partitions():
    hours = pa.array([datetime(2026, 11, 1, 5 + n % 2) for n in range(80)], INSTANT)
    table = pa.table(
        {"at": hours.cast(pa.timestamp("us", NEW_YORK)), "y": [True, True, False, False] * 20}
    )
    model = bs.train(table, label="y", classifier="naive", update_by="at")
    assert [part.key[0].hour for part in model.history] == [5, 6]
    assert bs.update(model, table.set_column(0, "at", hours)).rows == 80
    assert len(bs.update(model, drop={"at": "2026-11-01T01:00:00-05:00"}).history) == 1


@pytest.mark.parametrize("zone", [NEW_YORK, "Australia/Lord_Howe", "Asia/Kathmandu", "+05:30"])
def test_the_table_of_offsets_is_the_zone_s_rule(zone):
    changes, ahead = offsets(zone)
    anywhen = np.random.default_rng(0).integers(-(2**33), 2**33, 9999)
    seconds = np.concatenate([changes, np.subtract(changes, 1), anywhen]).astype(np.int64)
    clocks = wall_clock(pa.array(seconds, pa.timestamp("s")), zone).cast(pa.int64())
    np.testing.assert_array_equal(
        seconds + ahead[np.searchsorted(changes, seconds, "right")], clocks
    )


@pytest.mark.parametrize("form", FORMS)
def test_sql_has_the_zone(form):
    duckdb = pytest.importorskip("duckdb")
    model = bs.train(form(WINTER), label="y", time_column="at", time_zone=NEW_YORK)
    query = bs.export(model, to="sql", dialect="duckdb", table="rows", keep_columns="id")
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        for rows in (form(SUMMER), in_utc(SUMMER), SUMMER):
            connection.register("rows", rows.append_column("id", [range(len(rows))]))
            found = connection.sql(f"SELECT probabilities['true'] FROM ({query}) ORDER BY id")
            np.testing.assert_allclose(
                np.ravel(found.fetchall()), model.predict_proba(SUMMER)[:, 1]
            )


@pytest.mark.parametrize(
    "spell",
    [
        lambda table: in_utc(table)["at"].cast(pa.int64()).to_numpy() // 1000,
        lambda table: pc.strftime(table["at"], "%Y%m%d%H").cast(pa.int64()).to_numpy(),
    ],
    ids=["epoch", "digits"],
)
def test_a_time_column_of_numbers_has_hours_too(spell):
    duckdb = pytest.importorskip("duckdb")
    winter, summer = (table.set_column(0, "at", [spell(table)]) for table in (WINTER, SUMMER))
    model = bs.train(winter, label="y", time_column="at", time_zone=NEW_YORK)
    assert_local(model.predict_proba(summer)[:, 1])
    rows = pa.table({"at": [*summer["at"].to_pylist(), None, 0, -1]})
    query = bs.export(model, to="sql", dialect="duckdb", table="rows")
    with duckdb.connect() as connection:
        connection.register("rows", rows)
        found = dict(
            connection.sql(f"SELECT \"at\", probabilities['true'] FROM ({query})").fetchall()
        )
    expected = model.predict_proba(rows)[:, 1]
    np.testing.assert_allclose([found[at] for at in rows["at"].to_pylist()], expected)
    with pytest.raises(bs.BayesError, match='"at" held'):
        model.predict_proba(pa.table({"at": [1_780_000_000]}))


def test_onnx_has_the_zone(model):
    session = pytest.importorskip("onnxruntime").InferenceSession(bs.export(model, to="onnx"))
    (shape,) = (len(declared.shape) for declared in session.get_inputs())
    micros = in_utc(SUMMER)["at"].cast(pa.int64()).to_numpy().reshape(-1, *[1] * (shape - 1))
    np.testing.assert_allclose(session.run(None, {"at": micros})[0], model.predict_proba(SUMMER))


def test_spark_s_session_gives_the_zone_and_its_sql_has_it(spark, tmp_path):
    for name, table in {"winter": in_utc(WINTER), "summer": in_utc(SUMMER)}.items():
        pq.write_table(table, tmp_path / f"{name}.parquet")
    winter, summer = (
        spark.read.parquet(str(tmp_path / f"{n}.parquet")) for n in ("winter", "summer")
    )
    model = bs.train(winter, label="y", time_column="at")
    assert_local(model.predict_proba(in_utc(SUMMER))[:, 1])
    summer.createOrReplaceTempView("summer")
    scores = spark.sql(bs.export(model, to="sql", dialect="spark", table="summer")).collect()
    assert_local(np.array([row.probabilities["true"] for row in scores]))
    on_the_wall = bs.train(WINTER, label="y", time_column="at")
    scores = bs.score(on_the_wall, summer).collect()
    assert_local(np.array([row.probabilities["true"] for row in scores]))


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "GMT+8"])
def test_a_time_in_a_folder_s_name_is_one_partition_in_any_session(spark, tmp_path, zone):
    for hour in ("01", "02"):
        (folder := tmp_path / f"k=2026-10-01 {hour}%3A30%3A00").mkdir()
        pq.write_table(SUMMER.select(["y"]).append_column("x", [RUSH]), folder / "rows.parquet")
    model = bs.train(tmp_path, label="y", classifier="naive", update_by="k", engine="spark")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        for data in (tmp_path, spark.read.parquet(str(tmp_path))):
            updated = bs.update(model, data, partition={"k": "2026-10-01 02:30:00"}, engine="spark")
            assert updated.trained_on["replaced"] == ["k=2026-10-01 02:30:00"]
            assert updated.rows == model.rows
    finally:
        spark.conf.set("spark.sql.session.timeZone", NEW_YORK)

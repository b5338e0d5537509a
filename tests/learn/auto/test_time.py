"""`auto` on rows that come in order of time."""

from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit

import bayes_spark as bs
from bayes_spark.features.calendar import CalendarPart


def days(start, stop, log_odds, per_day=60, seed=0):
    """`log_odds` is a function of the day's number and of x."""
    rng = np.random.default_rng([seed, start])
    day = np.arange(start, stop).repeat(per_day)
    x = rng.normal(size=len(day))
    y = rng.random(len(day)) < expit(log_odds(day, x))
    return pa.table(
        {"dt": pa.array(day.astype("i4"), pa.date32()), "week": day // 7, "x": x, "y": y}
    )


def log_loss(model, table):
    return -np.log(model.predict_proba(table)[range(len(table)), table["y"].to_numpy() * 1]).mean()


def flipping(day, x):
    return np.where(day < 70, 2, -2) * x


def test_what_only_happened_on_some_dates_is_not_carried_forward():
    shocks = np.random.default_rng(1).normal(0, 1, 40)
    shocks[27:] = [1.5, 1.5] + [0] * 11
    past, future = (
        days(*span, lambda day, x: x + shocks[day // 7]) for span in [(0, 217), (217, 280)]
    )
    timed = bs.train(past, label="y", time_column="dt", ignore="dt")
    best = np.logaddexp(0, future["x"].to_numpy() * (1 - 2 * future["y"].to_numpy())).mean()
    assert log_loss(timed, future) < 1.04 * best
    assert timed.arcs == []


def test_old_rows_fade_where_the_relation_has_changed():
    past, future = days(0, 100, flipping), days(100, 110, flipping)
    chosen, never = (
        bs.train(past, label="y", time_column="dt", ignore="week", half_life=given)
        for given in (None, "never")
    )
    assert log_loss(chosen, future) < 0.55 < 0.68 < log_loss(never, future)
    assert any("x changes with time" in notice for notice in chosen.notices)


def test_a_given_half_life_is_in_days_whatever_the_column_s_unit():
    past, future = days(0, 100, flipping), days(100, 110, flipping)
    past = past.set_column(0, "dt", pa.array(past["dt"].to_numpy() + 7000).cast("timestamp[us]"))
    model = bs.train(past, label="y", time_column="dt", features="x", half_life="1w")
    assert log_loss(model, future) < 0.55
    assert any("half after 7.0 days" in notice for notice in model.notices)


def test_the_base_rate_follows_a_lasting_change():
    def rising(day, x):
        return x - 2 + 1.5 * (day > 80)

    model = bs.train(days(0, 100, rising), label="y", time_column="dt", features="x")
    future = days(100, 130, rising)
    mean = model.predict_proba(future)[:, 1].mean()
    assert mean == pytest.approx(future["y"].to_numpy().mean(), rel=0.12)


def test_a_weekday_is_found_in_a_date():
    def fridays(day, x):
        return x + 2 * (day % 7 == 1)

    model = bs.train(days(0, 100, fridays), label="y", time_column="dt", ignore="week")
    rows = pa.table({"dt": [date(2026, 12, 24), date(2026, 12, 25)], "x": [0.0, 0.0]})
    assert model.predict_proba(rows)[:, 1] == pytest.approx([0.5, 0.88], abs=0.06)
    reasons = bs.score(model, rows, reasons=1, positive=True)["reasons"].to_pylist()
    assert (reasons[1][0]["feature"], reasons[1][0]["value"]) == ("dt", "Friday")


def test_calendar_parts_are_python_s():
    times = [datetime(1969, 3, 1) + timedelta(hours=37.3 * i) for i in range(2000)]
    seconds = np.array([(time - datetime(1970, 1, 1)).total_seconds() for time in times] + [np.nan])
    for part, form in {"hour": "%H:00-%H:59", "weekday": "%A", "month": "%B"}.items():
        feature = CalendarPart("t", part, "timestamp")
        names = np.array([None, *feature.states()])[feature.lookup(seconds)]
        assert names.tolist() == [time.strftime(form) for time in times] + [None]


@pytest.fixture(scope="module")
def nightly():
    return bs.train(days(0, 60, flipping), label="y", update_by="dt", features="x")


def test_updates_follow_a_change_as_training_again_would(nightly):
    model = nightly
    for start in (60, 80):
        model = bs.update(model, days(start, start + 20, flipping))
    every = pa.concat_tables([days(*span, flipping) for span in [(0, 60), (60, 80), (80, 100)]])
    again, future = (
        bs.train(every, label="y", update_by="dt", features="x"),
        days(100, 120, flipping),
    )
    assert log_loss(model, future) < 1.02 * log_loss(again, future) < 0.56


def test_a_retry_changes_nothing_and_a_dropped_day_leaves_no_trace(nightly, tmp_path):
    bs.save(nightly, tmp_path / "model")
    day, wrong = days(60, 61, flipping), days(60, 61, lambda day, x: -9 * x, seed=1)
    once = bs.update(bs.load(tmp_path / "model"), day)
    assert bs.update(once, day).version == once.version
    assert bs.update(bs.update(nightly, wrong), day).version == once.version
    assert bs.update(once, drop={"dt": "1970-03-02"}).version == nightly.version


def test_an_update_says_when_only_training_again_will_help(nightly):
    later = days(60, 70, flipping)
    assert not any("train again" in notice for notice in bs.update(nightly, later).notices)
    moved = later.set_column(2, "x", [later["x"].to_numpy() + 10])
    assert any("values of x lie outside" in notice for notice in bs.update(nightly, moved).notices)
    grown = bs.update(nightly, days(60, 70, flipping, per_day=1600))
    assert any("far more" in notice for notice in grown.notices)


@pytest.mark.parametrize("times", [[5] * 600, [None] * 300 + [1, 2] * 150, [*range(599), 10**15]])
def test_odd_times_still_give_a_model(times):
    table = days(0, 10, lambda day, x: 2 * x).append_column("t", pa.array(times))
    model = bs.train(table, label="y", time_column="t", features="x")
    assert log_loss(model, days(10, 30, lambda day, x: 2 * x)) < 0.52


def test_being_later_is_no_drift_of_the_time_column():
    def fridays(day, x):
        return x + 2 * (day % 7 == 1)

    model = bs.train(days(0, 100, fridays), label="y", time_column="dt", ignore="week")
    later = days(100, 107, fridays)
    assert "dt" in model.features
    assert len(bs.score(model, later, max_drift=0.25)) == len(later)
    with pytest.raises(bs.GuardError, match='"dt" has drifted'):
        bs.score(
            model, later.set_column(0, "dt", pa.nulls(len(later), pa.date32())), max_drift=0.25
        )


@pytest.mark.parametrize("is_updated", [False, True])
def test_bursts_that_never_recur_stay_in_the_mean_score(is_updated):
    def payments(start, stop):
        """Each day, 3 of 1,500 cards are stolen and used 4 times each."""
        table = days(start, stop, lambda day, x: x - 5, per_day=500)
        rng, place = np.random.default_rng(start), np.arange(len(table))
        cards, is_stolen = rng.integers(0, 1500, len(table)), place % 500 < 12
        cards = np.where(is_stolen, cards[place // 4 * 4], cards)
        table = table.append_column("card", [np.char.add("c", cards.astype(str))])
        return table.set_column(3, "y", [table["y"].to_numpy() | is_stolen])

    options = {"label": "y", "time_column": "dt", "features": "x,card"}
    if is_updated:
        model = bs.train(payments(0, 35), update_by="week", **options)
        model = bs.update(model, payments(35, 42))
    else:
        model = bs.train(payments(0, 42), **options)
    later = payments(42, 63)
    blind = bs.train(payments(0, 42), label="y", features="x")
    assert log_loss(model, later) < 1.03 * log_loss(blind, later)
    rate = blind.predict_proba(later)[:, 1].mean()
    assert model.predict_proba(later)[:, 1].mean() == pytest.approx(rate, rel=0.1)


def test_a_second_column_of_the_time_is_not_carried_forward():
    past = days(0, 60, lambda day, x: x + 1.5 * np.sin(day / 4), per_day=100)
    seconds = past["dt"].cast("int32").to_numpy() * 86400.0 + np.arange(len(past)) % 100 * 800
    past = past.append_column("seconds", [seconds])
    both, one = (
        bs.train(past, label="y", time_column="dt", features=names) for names in ("x,seconds", "x")
    )
    np.testing.assert_allclose(both.predict_proba(past), one.predict_proba(past), atol=0.01)

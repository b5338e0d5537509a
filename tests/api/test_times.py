"""Time has one meaning in training, updates, windows, folds and fading, however it is spelt."""

from datetime import date, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit

import bayes_spark as bs
from bayes_spark.features.clock import Clock, read_times

START = datetime(2026, 1, 1)


def epoch(time):
    return int(time.replace(tzinfo=timezone.utc).timestamp())


SPELT = {
    "timestamp": lambda t: t,
    "ISO": datetime.isoformat,
    "unpadded": lambda t: f"{t.year}-{t.month}-{t.day}",
    "day first": lambda t: f"{t:%d/%m/%Y}",
    "month first": lambda t: f"{t:%m/%d/%Y}",
    "named month": lambda t: f"{t:%b %d, %Y}",
    "digits": lambda t: int(f"{t:%Y%m%d}"),
    "digits as text": lambda t: f"{t:%Y%m%d}",
    "digits with hours": lambda t: int(f"{t:%Y%m%d%H}"),
    "epoch": epoch,
    "epoch as text": lambda t: str(epoch(t)),
    "epoch in floats": lambda t: float(epoch(t)),
    "milliseconds": lambda t: epoch(t) * 1000,
}
every_spelling = pytest.mark.parametrize("spell", SPELT.values(), ids=SPELT)


def days(numbers, spell=datetime.date, per_day=40):
    """The effect of x turns round on day 70."""
    day = np.repeat(numbers, per_day)
    rng = np.random.default_rng([len(day), day[0]])
    x = rng.normal(size=len(day))
    y = rng.random(len(day)) < expit(np.where(day < 70, 2, -2) * x)
    return pa.table({"dt": [spell(START + timedelta(int(n))) for n in day], "x": x, "y": y})


def log_loss(model):
    later = days(range(100, 130))
    return -np.log(model.predict_proba(later)[range(len(later)), later["y"].to_numpy() * 1]).mean()


def faded(table, **options):
    return log_loss(bs.train(table, label="y", features="x", **options))


def folds(table, time_column="dt", **options):
    options = {"classifier": "naive", "features": "x"} | options
    found = bs.cross_validate(table, label="y", time_column=time_column, folds=3, **options)
    return [(fold.name, fold.rows) for fold in found.folds], round(found.log_loss, 9)


@every_spelling
def test_folds_are_those_of_dates(spell):
    assert folds(days(range(80), spell)) == folds(days(range(80)))


@pytest.mark.parametrize("spell", [epoch, datetime.isoformat])
@pytest.mark.parametrize("step", [1, 300])
def test_folds_take_any_number_of_times_within_a_day_or_many(spell, step):
    table = days([0], per_day=21_000)
    times = [START + timedelta(seconds=step * n) for n in range(len(table))]
    found, twin = (folds(table.set_column(0, "dt", [t])) for t in ([*map(spell, times)], times))
    assert found == twin
    assert [rows for _, rows in found[0]] == pytest.approx([5250] * 3, rel=0.06)


def test_a_counter_puts_folds_in_order_however_many_values_it_has():
    table = days([0], per_day=24_000).set_column(0, "dt", [np.arange(24_000)])
    assert [rows for _, rows in folds(table)[0]] == pytest.approx([6000] * 3, rel=0.01)


@pytest.mark.parametrize("spell", ["week {}".format, "2026-W{}".format, str, int])
def test_weeks_count_up(spell):
    table = days(range(12), lambda t: spell(t.day))
    assert [name for name, _ in folds(table, classifier="auto")[0]][-1] == (
        f"{spell(10)} to {spell(12)}"
    )


def test_text_of_no_known_order_makes_no_folds():
    with pytest.raises(bs.BayesError, match=r'"dt", whose values.*no known order'):
        folds(days(range(7), lambda t: f"{t:%A}"))
    unsure = days(range(12), lambda t: f"{t.day % 4 + 1}/{t.day}/2026")
    with pytest.raises(bs.BayesError, match="--date-order"):
        folds(unsure)
    assert folds(unsure, date_order="mdy")[0][-1][0] == "2026-04-03 to 2026-04-11"


def test_an_early_fold_reads_dates_as_the_whole_table_does():
    found, twin = (
        folds(days(range(20), spell), classifier="auto", features="x,dt")[0]
        for spell in (SPELT["day first"], datetime.date)
    )
    assert found == twin


@every_spelling
def test_a_key_is_the_time_and_orders_a_window(spell):
    model = bs.train(days(range(25, 40), spell), label="y", update_by="dt")
    assert model.options.time_column == "dt"
    updated = bs.update(model, days([40], spell), window=3)
    assert updated.trained_on["too_old"] == []
    assert [part.key for part in updated.history] == [
        (spell(START + timedelta(n)),) for n in (38, 39, 40)
    ]


@pytest.mark.parametrize(
    ("keys", "new"),
    [
        (["2026-1-7", "2026-1-8", "2026-1-9"], "2026-1-10"),
        (["batch 7", "batch 8", "batch 9"], "batch 10"),
        (["Oct 2025", "Nov 2025", "Dec 2025"], "Jan 2026"),
        (["10/2025", "11/2025", "12/2025"], "01/2026"),
        (["2.1.2026", "3.1.2026", "1.2.2026"], "1.3.2026"),
        (["Jan", "Feb", "Mar"], "Apr"),
        ([date(9999, 12, 31), date(2026, 1, 1), date(2026, 1, 2)], date(2026, 1, 3)),
        ([99991231, 20260101, 20260102], 20260103),
    ],
)
def test_a_window_keeps_the_latest(keys, new):
    model = naive_by_day(days(range(3), lambda t: keys[t.day - 1]))
    updated = bs.update(model, days([3], lambda _: new), window=3)
    assert [part.key[0] for part in updated.history] == [*keys[1:], new]


def naive_by_day(table, update_by="dt", **options):
    return bs.train(table, label="y", classifier="naive", update_by=update_by, **options)


def test_a_window_goes_by_the_date_wherever_it_stands_among_the_keys():
    table = days(range(3)).append_column("region", [["north", "south"] * 60])
    updated = bs.update(naive_by_day(table, "region,dt"), window=2)
    assert [part.key for part in updated.history] == [
        (region, date(2026, 1, 3)) for region in ("north", "south")
    ]


def test_a_window_is_refused_where_the_latest_date_is_unknown():
    table = days(range(2), lambda t: ("02/01/2026", "01/02/2026")[t.day - 1])
    with pytest.raises(bs.BayesError, match="--date-order"):
        bs.update(naive_by_day(table), window=1)
    for order, latest in {"dmy": "01/02/2026", "mdy": "02/01/2026"}.items():
        (kept,) = bs.update(naive_by_day(table, date_order=order), window=1).history
        assert kept.key == (latest,)


def test_a_day_is_one_partition_in_any_spelling():
    model = naive_by_day(days(range(3), SPELT["unpadded"]))
    assert bs.update(model, days([2], lambda t: f"{t:%Y-%m-%d}")).rows == model.rows
    assert len(bs.update(model, drop={"dt": date(2026, 1, 2)}).history) == 2
    assert len(bs.update(naive_by_day(days(range(3))), drop="dt=2026-1-2").history) == 2


@pytest.mark.parametrize("name", ["day first", "digits", "epoch", "milliseconds"])
def test_rows_fade_as_with_dates(name):
    table, twin = days(range(100), SPELT[name]), days(range(100))
    for options in ({"time_column": "dt", "half_life": "4d"}, {"update_by": "dt"}):
        assert faded(table, **options) == pytest.approx(faded(twin, **options), abs=0.04)
        assert faded(table, **options) < 0.6


@pytest.mark.parametrize("name", ["timestamp", "day first", "digits", "epoch"])
def test_a_placeholder_is_a_missing_time(name):
    table = days(range(100), SPELT[name])

    def with_some(value):
        times = [value if n % 100 == 0 else t for n, t in enumerate(table["dt"].to_pylist())]
        return table.set_column(0, "dt", [times])

    marked, twin = with_some(SPELT[name](datetime(9999, 12, 31))), with_some(None)
    assert faded(marked, time_column="dt") == pytest.approx(faded(twin, time_column="dt"), abs=0.04)
    assert faded(marked, time_column="dt") < 0.6
    assert folds(marked) == folds(twin)


@pytest.mark.parametrize(
    ("values", "spelling"),
    [
        (["0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01"], "dates"),
        (["0000-00-00 00:00:00", "2099-12-31", "2262-04-11", "4712-12-31", "N/A"], "dates"),
        ([0, -1, 10101, 19000101, 19700101, 29991231, 99991231, 99999999], "YYYYMMDD"),
        ([0, -1, -62135596800, 9999999999, 253402300799], "epoch seconds"),
    ],
)
def test_the_usual_placeholders(values, spelling):
    times, wrong = read_times(pa.array(values), spelling)
    assert np.isnan(times).all() and not wrong.any()


@pytest.mark.parametrize("given", ["3600s", "60min", "1h", "1 hour", timedelta(hours=1)])
def test_a_half_life_is_what_its_unit_says(given):
    model = bs.train(days(range(9), epoch), label="y", time_column="dt", half_life=given)
    assert Clock("dt").length(model.options.half_life, "") == 3600


def test_a_counter_fades_by_its_own_steps():
    weeks = days(range(100), lambda t: (t - START).days // 7)
    assert faded(weeks, time_column="dt", half_life=1) < 0.6
    with pytest.raises(bs.BayesError, match='"dt" holds plain numbers'):
        faded(weeks, time_column="dt", half_life="7d")


@pytest.mark.parametrize(
    ("given", "message"),
    [(90, "no unit.*90d"), ("5m", "a length of time"), ("0d", "above 0"), ("-3d", "a length")],
)
def test_a_half_life_needs_a_unit(given, message):
    with pytest.raises(bs.BayesError, match=message):
        faded(days(range(9)), time_column="dt", half_life=given)


def test_an_update_refuses_another_unit():
    model = bs.train(days(range(9), epoch), label="y", update_by="dt")
    with pytest.raises(bs.BayesError, match='"dt" held epoch seconds in training'):
        bs.update(model, days([9], SPELT["milliseconds"]))

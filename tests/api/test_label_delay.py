"""Labels that are not final yet never move the scores."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from late_labels import dated, payments, with_column
from pyarrow import csv

import bayes_spark as bs
from bayes_spark.cli.main import run

NAIVE = {"label": "fraud", "classifier": "naive", "cuts": "amount=-1:0:1"}
DELAYED = NAIVE | {"update_by": "dt", "label_delay": "10d"}
MONTH = range(1, 31)


def as_of(today, **options):
    """The table on that day, with labels that ripen over 10 days."""
    return payments(*range(1, today + 1), known=lambda day: (today - day) / 10, **options)


def days_of(model):
    return [(part.key[0] - dated(0)).days for part in model.history]


def spelt(table, spell):
    return with_column(table, "dt", [spell(day) for day in table["dt"].to_pylist()])


@pytest.mark.parametrize(
    "known", [lambda d: d < 29, lambda d: (30 - d) / 10, lambda d: 1 - 0.7 ** (30.3 - d)]
)
@pytest.mark.parametrize("options", [{}, {"update_by": "dt"}, {"ignore": "dt"}])
def test_unfinished_labels_are_refused(known, options):
    table = payments(*MONTH, known=known)
    with pytest.raises(bs.GuardError, match=r"unfinished labels.*--label-delay"):
        bs.train(table, **NAIVE, **options)
    assert bs.train(table, **NAIVE, **options, label_delay=0).rows == len(table)


@pytest.mark.parametrize("spell", [str, lambda d: int(f"{d:%Y%m%d}"), lambda d: f"{d:%d.%m.%Y}"])
def test_however_the_day_is_spelt(spell):
    table = spelt(as_of(30), spell)
    with pytest.raises(bs.GuardError, match="--label-delay"):
        bs.train(table, **NAIVE)
    assert bs.train(table, **DELAYED).rows == 20_000


def test_the_latest_days_may_lose_the_common_class():
    table = payments(*MONTH)
    fraud = table["fraud"].to_numpy()
    unknown = (fraud == 0) & (np.arange(len(table)) >= 27_000)
    with pytest.raises(bs.GuardError, match='class "0"'):
        bs.train(with_column(table, "fraud", pa.array(fraud, mask=unknown)), **NAIVE)


@pytest.mark.parametrize(
    "known",
    [lambda d: 1 if d < 22 else 0.35, lambda d: d % 7 not in (1, 2), lambda d: 1 - d / 45],
    ids=["a fall", "weekends", "a trend"],
)
def test_a_rate_that_only_moves_is_learned(known):
    assert bs.train(payments(*MONTH, known=known), **NAIVE).rows == 30_000


def test_a_date_about_the_customer_is_no_clock():
    table = as_of(30).rename_columns(["amount", "channel", "fraud", "last_login"])
    assert bs.train(table, **NAIVE).rows == 30_000


@pytest.mark.parametrize("options", [{"update_by": "dt"}, {"time_column": "dt", "ignore": "dt"}])
def test_young_rows_are_not_learned(options):
    strays = with_column(payments(1, rows=3), "dt", [dated(400)] * 3)
    model = bs.train(pa.concat_tables([as_of(30), strays]), **NAIVE, **options, label_delay="10d")
    twin, later = bs.train(payments(*range(1, 21)), **NAIVE, ignore="dt"), payments(31)
    np.testing.assert_allclose(model.predict_proba(later), twin.predict_proba(later))
    assert model.notices[0].startswith('10,003 rows with "dt" after 2026-01-20 are younger')


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_delay": "10d", "time_column": "channel"}, "expected dates"),
        ({"label_delay": "10", "update_by": "dt"}, "has no unit"),
        ({"label_delay": "never"}, "expected a length of time"),
        ({"label_delay": "3d", "update_by": "dt"}, "No label is final yet"),
    ],
)
def test_a_delay_that_cannot_be_applied_is_refused(options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.train(payments(1, 2, rows=50), **NAIVE, **options)


def test_the_only_date_is_the_time_of_a_row():
    table = payments(1, 2, 3, rows=200)
    assert bs.train(table, **NAIVE, label_delay="1d").rows == 400
    for unclear in (table.drop_columns("dt"), table.append_column("paid", table["dt"])):
        with pytest.raises(bs.BayesError, match="Give --time-column"):
            bs.train(unclear, **NAIVE, label_delay="1d")


def test_an_update_learns_what_has_ripened_and_opens_no_older_file(tmp_path, capsys):
    lake, store = tmp_path / "lake", tmp_path / "model"

    def write(today):
        options = {"existing_data_behavior": "delete_matching"}
        pq.write_to_dataset(as_of(today, rows=300), lake, ["dt"], **options)

    write(15)
    bs.train(lake, model=store, **DELAYED)
    write(18)
    for file in lake.glob("dt=2026-01-0[2-4]/*"):
        file.write_bytes(b"unreadable")
    assert run(["update", "--input", str(lake), "--model", str(store)]) == 0
    assert (
        "Younger than --label-delay, and left for later: dt=2026-01-09" in capsys.readouterr().out
    )
    model = bs.load(store)
    assert days_of(model) == [*range(1, 9)] and model.trained_on["rows"] == 900
    twin, later = bs.train(as_of(18, rows=300), **DELAYED), payments(19)
    np.testing.assert_allclose(model.predict_proba(later), twin.predict_proba(later))
    assert bs.update(store, lake).version == model.version
    bs.update(store, drop={"dt": "2026-01-07"})
    write(19)
    assert days_of(bs.update(store, lake)) == [1, 2, 3, 4, 5, 6, 8, 9]


def test_a_named_partition_is_ripe_by_the_whole_table():
    model, table = bs.train(as_of(15), **DELAYED), as_of(17)
    assert days_of(bs.update(model, table, partition={"dt": dated(7)}))[-2:] == [5, 7]
    left = bs.update(model, table, partition={"dt": dated(8)})
    assert left.version == model.version and left.trained_on["young"] == ["dt=2026-01-08"]
    assert days_of(bs.update(model, payments(8), accept="young-labels"))[-1] == 8


@pytest.mark.parametrize("options", [{}, {"window": 5}, {"partition": {"dt": dated(16)}}])
def test_a_days_extract_which_could_never_be_learned_is_refused(options):
    model = bs.train(as_of(15), **DELAYED)
    with pytest.raises(bs.GuardError, match=r"up to 2026-01-06.*whole table"):
        bs.update(model, payments(16), **options)
    lake_with_a_gap = payments(*range(1, 6), *range(7, 17))
    assert days_of(bs.update(model, lake_with_a_gap, **options)) == days_of(model)


@pytest.mark.parametrize("header", ["amount,fraud,dt", "amount,fraud"])
def test_a_file_with_no_rows_is_not_asked_for_its_time(tmp_path, header):
    (file := tmp_path / "rows.csv").write_text(f"{header}\n")
    with pytest.raises(bs.BayesError, match="no rows"):
        bs.train(file, label="fraud", label_delay="10d")


def test_one_stray_night_ripens_nothing():
    model = bs.update(bs.train(as_of(15), **DELAYED), payments(300, rows=3))
    assert days_of(bs.update(model, as_of(16).to_reader()))[-1] == 6


def test_a_partition_that_ripens_by_parts_is_learned_whole_in_the_end():
    def monthly(today):
        table = as_of(today, rows=200)
        return table.append_column("month", [[day.month for day in table["dt"].to_pylist()]])

    model = bs.train(monthly(30), **DELAYED | {"update_by": "month", "time_column": "dt"})
    for today, rows in ((35, [5000]), (45, [6200, 800]), (46, [6200, 1000])):
        model = bs.update(model, monthly(today))
        assert [part.rows for part in model.history] == rows
    assert model.trained_on["not_read"] == ["month=1"]


def test_folds_leave_the_delay_between_training_and_judging():
    table, given = as_of(30, rows=300), NAIVE | {"time_column": "dt", "ignore": "dt"}
    found = bs.cross_validate(table, **given, folds=3, label_delay="10d")
    assert [fold.name[:10] for fold in found.folds] == ["2026-01-11", "2026-01-16"]
    judged = bs.evaluate(bs.train(table[: 6 * 300], **given), table[15 * 300 : 20 * 300])
    assert found.results[0].folds[-1].log_loss == pytest.approx(judged.log_loss)
    with pytest.raises(bs.GuardError, match="--label-delay"):
        bs.cross_validate(table, **given)


@pytest.mark.spark
@pytest.mark.parametrize("spell", [lambda day: day, str])
def test_spark_reads_only_the_days_that_may_have_ripened(spark, spell):
    model, table = bs.train(spelt(as_of(14, rows=100), spell), **DELAYED), as_of(16, rows=100)
    frame = spark.createDataFrame(spelt(table, spell).to_pandas())
    updated = bs.update(model, frame)
    assert updated.version == bs.update(model, spelt(table, spell)).version
    assert (updated.rows, updated.trained_on["not_read"]) == (600, ["dt=2026-01-04"])


@pytest.fixture(scope="module")
def delayed():
    return bs.train(as_of(15), **NAIVE, time_column="dt", ignore="dt", label_delay="10d")


@pytest.mark.parametrize("form", ["table", "stream", "csv"])
def test_evaluate_judges_only_ripe_rows(delayed, tmp_path, form):
    table = as_of(30, seed=1)
    csv.write_csv(table, tmp_path / "rows.csv")
    data = {"table": table, "stream": table.to_reader(), "csv": tmp_path / "rows.csv"}[form]
    found = bs.evaluate(delayed, data)
    expected = bs.evaluate(delayed, table[:20_000], accept="young-labels")
    assert (found.rows, found.log_loss) == (20_000, pytest.approx(expected.log_loss))
    assert '10,000 rows with "dt" after 2026-01-20 are younger' in " ".join(found.notices)


def test_the_whole_table_says_whether_a_judged_partition_is_ripe(delayed):
    table = as_of(30, seed=1)
    assert bs.evaluate(delayed, table, partition={"dt": dated(20)}).rows == 1000
    with pytest.raises(bs.GuardError, match="--accept young-labels"):
        bs.evaluate(delayed, table, partition={"dt": dated(21)})
    timeless = bs.evaluate(delayed, table.drop_columns("dt"))
    assert timeless.rows == 30_000 and "taken as final" in " ".join(timeless.notices)


def test_a_model_that_misses_late_labels_does_not_win_on_young_rows(delayed):
    low = bs.train(payments(*range(1, 6), known=0.4), **NAIVE, ignore="dt")
    table = payments(*range(17, 31), known=lambda day: day <= 20, seed=1)
    assert bs.compare([low, delayed], table, accept="young-labels").winner == low.version
    contest = bs.compare([low, delayed], table)
    assert (contest.winner, contest.rows) == (delayed.version, 4000)


def test_spark_judges_the_same_ripe_rows(spark, delayed):
    table = as_of(14, rows=100, seed=1)
    frame = spark.createDataFrame(table.to_pandas())
    found = bs.evaluate(delayed, frame, where="dt >= '2026-01-03'")
    expected = bs.evaluate(delayed, table[200:400], accept="young-labels")
    assert (found.rows, found.log_loss) == (200, pytest.approx(expected.log_loss))


@pytest.mark.parametrize("role", ["text", "sequence", "gaussian"])
def test_a_delay_goes_with_columns_that_have_models_of_their_own(role):
    table = payments(*range(1, 5))
    told = table["fraud"].to_numpy()
    extra = (
        told + np.sin(np.arange(len(told))) if role == "gaussian" else np.where(told, "ab", "ba")
    )
    table = table.append_column("extra", pa.array(extra))
    model = bs.train(table, label="fraud", update_by="dt", label_delay="2d", **{role: "extra"})
    assert days_of(model) == [1, 2]
    assert bs.evaluate(model, table).auc > 0.75

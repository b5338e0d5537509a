"""The guards that need no flag: each exits 3, changes nothing, and names its --accept."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from late_labels import dated, payments, with_column

import bayes_spark as bs
from bayes_spark.cli.main import run

NAIVE = {"label": "fraud", "classifier": "naive", "update_by": "dt"}


def in_words(table, yes="yes", no="no"):
    return with_column(table, "fraud", [yes if y else no for y in table["fraud"].to_pylist()])


def keyed(table, day):
    return with_column(table, "dt", pa.array([day] * len(table), pa.date32()))


@pytest.fixture(scope="module")
def model():
    return bs.train(in_words(payments(*range(1, 8))), **NAIVE)


@pytest.fixture
def store(model, tmp_path):
    bs.save(model, tmp_path / "model")
    return tmp_path / "model"


def refused(name, store, job):
    """`job` takes options. Returns its result once the guard is accepted."""
    before = bs.versions(store)
    with pytest.raises(bs.GuardError, match=f"--accept {name}"):
        job()
    assert bs.versions(store) == before
    return job(accept=name)


@pytest.mark.parametrize(
    "words", [("no", "no"), ("yes", "yes"), ("yes", None), ("Y", "N"), ("Y", "no")], ids=str
)
def test_odd_labels(store, words):
    rows = in_words(payments(8), *words)
    assert len(refused("odd-labels", store, lambda **o: bs.update(store, rows, **o)).history) == 8
    assert len(bs.update(store, in_words(payments(9))).history) == 9


def test_a_marker_or_an_empty_label_does_not_become_a_class(model, store):
    def with_some(label):
        rows = in_words(payments(8))
        return with_column(rows, "fraud", [label] * 300 + rows["fraud"].to_pylist()[300:])

    twin = bs.update(model, with_some(None)).version
    assert bs.update(model, with_some("")).version == twin
    assert bs.update(model, with_some("N/A"), null_values="fraud=N/A").classes == model.classes
    accepted = refused("odd-labels", store, lambda **o: bs.update(store, with_some("N/A"), **o))
    assert "N/A" in accepted.classes


def test_a_new_class_may_not_arrive_as_a_large_share(store):
    def with_some(count):
        rows = in_words(payments(8))
        return with_column(rows, "fraud", ["pending"] * count + rows["fraud"].to_pylist()[count:])

    assert "pending" in bs.update(bs.load(store), with_some(50)).classes
    accepted = refused("odd-labels", store, lambda **o: bs.update(store, with_some(300), **o))
    assert "pending" in accepted.classes


@pytest.mark.parametrize(("first", "then"), [("%Y-%m-%d", "%Y%m%d"), ("%Y%m%d", "%d.%m.%Y")])
def test_a_day_counts_once_whether_in_digits_or_not(first, then):
    def spelt(form, *days):
        rows = payments(*days)
        return with_column(rows, "dt", [f"{day:{form}}" for day in rows["dt"].to_pylist()])

    model = bs.update(bs.train(spelt(first, 19, 20, 21), **NAIVE), spelt(then, 20))
    assert model.rows == 3000 and model.history[1].key == (f"{dated(20):{then}}",)
    assert bs.update(model, spelt(first, 20)).rows == 3000


def test_a_rare_class_that_stays_away_is_noticed_in_a_few_nights():
    model = bs.train(payments(*range(1, 21), rate=0.005), **NAIVE)
    model = bs.update(model, payments(21, known=0))
    with pytest.raises(bs.GuardError, match=r"dt=2026-01-21 to dt=2026-01-2[2-4]"):
        for day in (22, 23, 24):
            model = bs.update(model, payments(day, known=0))


def test_ordinary_nights_trip_no_guard():
    def night(day):
        rows = (600, 600, 600, 600, 600, 40, 5)[day % 7]
        return payments(day, rows=rows, rate=0.006 * (1 + 0.5 * np.sin(day * 2 * np.pi / 7)))

    model = bs.train(pa.concat_tables(map(night, range(1, 15))), **NAIVE)
    for day in range(15, 50):
        model = bs.update(model, night(day), window=21, max_loss_ratio=1.5)
    tests = [row for row in bs.monitor(model) if row["recent_log_loss"]]
    assert any(row["log_loss"] > 1.5 * row["recent_log_loss"] for row in tests)


def test_a_few_corrected_rows_do_not_replace_a_day(store, tmp_path, capsys):
    pq.write_table(in_words(payments(3))[:5], file := tmp_path / "corrected.parquet")
    command = ["update", "--input", str(file), "--model", str(store)]
    assert run(command) == 3 and bs.load(store).rows == 7000
    assert "--accept fewer-rows" in capsys.readouterr().err
    assert run([*command, "--accept", "fewer_rows"]) == 0 and bs.load(store).rows == 6005
    assert run([*command, "--accept", "everything"]) == 2


@pytest.mark.parametrize(("day", "rows"), [(dated(60), 3), (date(2062, 1, 8), 1000)])
def test_a_key_far_ahead_pushes_no_day_out(store, day, rows):
    both = in_words(pa.concat_tables([payments(8), keyed(payments(9, rows=rows), day)]))
    refused("stray-keys", store, lambda **o: bs.update(store, both, window=7, **o))
    with pytest.raises(bs.GuardError, match="--drop"):
        bs.update(store, in_words(payments(9)))
    assert len(bs.update(store, in_words(payments(9)), drop={"dt": day}).history) == 7


def test_a_whole_day_after_a_pause_is_no_stray(model):
    assert bs.update(model, in_words(payments(60)), window=7).history[-1].key == (dated(60),)


@pytest.mark.parametrize("key", [None, date(9999, 12, 31), date(2062, 1, 1)])
def test_strays_do_not_replace_one_another(store, key):
    def night(day):
        return in_words(pa.concat_tables([payments(day), keyed(payments(day, rows=9), key)]))

    assert bs.update(store, night(8)).version == bs.update(store, night(8)).version
    refused("stray-keys", store, lambda **o: bs.update(store, night(9), **o))


def test_training_does_not_put_another_label_in_a_models_place(store):
    rows, other = payments(1, 2), NAIVE | {"label": "channel"}
    bs.train(rows, model=store, **other, no_promote=True)
    bs.train(rows, model=store, **NAIVE | {"label": "FRAUD"})
    refused("new-label", store, lambda **o: bs.train(rows, model=store, **other, **o))
    assert bs.load(store).options.label == "channel"


@pytest.mark.parametrize(("name", "value"), [("amount", None), ("size", "huge"), ("size", None)])
@pytest.mark.parametrize("days", [[9], [8, 9, 10]])
def test_scores_are_not_written_without_a_column_that_matters(tmp_path, name, value, days):
    def sized(*days):
        table = payments(*days, rate=0.2)
        return table.append_column(
            "size", [np.where(table["amount"].to_numpy() > 0, "big", "small")]
        )

    def write(lake, day, name, value):
        rows = sized(day)
        lost = pa.array([value] * len(rows), rows[name].type)
        pq.write_to_dataset(with_column(rows, name, lost) if day == 9 else rows, lake, ["dt"])

    model, output = bs.train(sized(1, 2, 3), **NAIVE), tmp_path / "scores"
    for day in days:
        write(tmp_path / "bad", day, name, value)
        write(tmp_path / "harmless", day, "channel", None)
    with pytest.raises(bs.GuardError, match=rf'(?s)leans on "{name}".*--accept lost-column'):
        bs.score(model, tmp_path / "bad", output=output)
    assert not list(output.glob("dt=*"))
    assert bs.score(model, tmp_path / "bad", output=output, accept="lost-column")["rows"]
    assert bs.score(model, tmp_path / "harmless", output=tmp_path / "other")["rows"]


@pytest.mark.parametrize("form", ["keys", "the same rows", "a table that grew"])
def test_no_one_is_promoted_on_rows_that_it_has_learned(tmp_path, form):
    store, lake, rows = tmp_path / "model", tmp_path / "lake", payments(1, 2)
    given = NAIVE if form == "keys" else NAIVE | {"update_by": None, "ignore": "dt"}
    pq.write_to_dataset(rows, lake, ["dt"])
    bs.train(payments(0), model=store, **given, features="channel")
    bs.train(lake, model=store, **given, no_promote=True)
    pq.write_to_dataset(payments(3), lake, ["dt"])
    both = [store, f"{store}@latest"]
    data = {"keys": payments(2, 3), "the same rows": rows, "a table that grew": lake}[form]
    assert "too good" in bs.compare(both, data).notices[-1]
    assert not bs.compare(both, lake, partition={"dt": dated(3)}).notices
    assert refused(
        "learned-rows", store, lambda **o: bs.compare(both, data, promote=True, **o)
    ).promoted

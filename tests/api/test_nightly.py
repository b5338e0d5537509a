"""A job that is left alone: each day is tested before it is learned, and guards watch drift."""

import json
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from made_up import write_lake
from released import KINDS, training_rows
from sklearn.metrics import log_loss, roc_auc_score

import bayes_spark as bs
from bayes_spark.cli.main import run
from bayes_spark.metrics.scores import ScoreSpread
from bayes_spark.metrics.track_record import TrackRecord

NAIVE = {"label": "bad", "classifier": "naive", "update_by": "dt"}


def day(number, rows=1500, turned=False, shift=0.0, missing=0.05):
    """Once `turned`, a high `debt` is safe, and no column is distributed otherwise."""
    rng = np.random.default_rng(number)
    debt, income = rng.normal(shift, 1, rows), rng.normal(0, 1, rows)
    odds = np.exp((-1.5 if turned else 1.5) * debt - income - 2)
    return pa.table(
        {
            "debt": debt,
            "income": pa.array(income, mask=rng.random(rows) < missing),
            "bad": (rng.random(rows) < odds / (1 + odds)).astype(int),
            "dt": [date(2026, 1, 1) + timedelta(number - 1)] * rows,
        }
    )


@pytest.fixture(scope="module")
def model():
    return bs.train(pa.concat_tables([day(n) for n in range(1, 6)]), **NAIVE)


def test_the_guard_trips_when_the_relation_changes_and_monitor_shows_it(model, tmp_path, capsys):
    bs.save(model, tmp_path)
    tripped = []
    for n in range(6, 61):
        try:
            bs.update(tmp_path, day(n, turned=n >= 40), max_loss_ratio=1.2, max_drift=0.1)
        except bs.GuardError as error:
            assert "log loss" in str(error)
            tripped.append(n)
    assert tripped == list(range(40, 61))
    assert len(bs.load(tmp_path).history) == 39
    table = bs.monitor(tmp_path)
    assert [row["status"] for row in table] == ["trained"] * 5 + ["tested"] * 34 + ["refused"] * 21
    assert table[39]["log_loss"] > 1.5 * max(row["log_loss"] for row in table[5:39])
    assert table[39]["auc"] < 0.6 and table[39]["drift"] < 0.1
    assert table[0]["base_rate"] == pytest.approx(day(1)["bad"].to_numpy().mean())
    assert run(["monitor", "--model", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"partitions": table}
    assert run(["monitor", "--model", str(tmp_path)]) == 0
    assert "refused" in capsys.readouterr().out


def test_a_day_is_scored_by_the_model_before_it_in_the_same_passes(model):
    report = bs.update(model, rows := day(6)).trained_on
    (test,), labels, scores = report["tests"], rows["bad"], model.predict_proba(rows)[:, 1]
    assert test["log_loss"] == pytest.approx(log_loss(labels, scores))
    assert test["auc"] == pytest.approx(roc_auc_score(labels, scores))
    assert test["mean_score"] == pytest.approx(scores.mean())
    assert test["base_rate"] == pytest.approx(np.mean(labels))
    assert (test["model_version"], report["passes"]) == (model.version, 1)


def test_a_retry_gives_the_same_answer(model, tmp_path):
    bs.save(bs.update(model, day(6)), tmp_path)
    once, twice = (bs.update(tmp_path, day(7), max_loss_ratio=1.2) for _ in range(2))
    assert (once.version, bs.monitor(once)) == (twice.version, bs.monitor(twice))
    assert once.trained_on["tests"] == twice.trained_on["tests"] != []
    refusals = []
    for _ in range(2):
        with pytest.raises(bs.GuardError) as refused:
            bs.update(tmp_path, day(8, turned=True), max_loss_ratio=1.2)
        refusals.append(str(refused.value))
    assert refusals[0] == refusals[1]
    bs.update(tmp_path, day(8), max_loss_ratio=1.2)
    assert bs.monitor(tmp_path)[-1]["status"] == "tested"


def test_new_labels_for_a_learned_day_are_tested_by_a_model_that_never_saw_it(model):
    before = bs.update(model, day(6))
    learned = bs.update(before, day(7))
    with pytest.raises(bs.GuardError, match="dt=2026-01-07"):
        bs.update(learned, day(7, turned=True), max_loss_ratio=1.2)
    (test,) = bs.update(learned, day(7, rows=2000)).trained_on["tests"]
    assert test["log_loss"] == pytest.approx(bs.evaluate(before, day(7, rows=2000)).log_loss)


@pytest.mark.parametrize("spelling", [pa.date32(), pa.string()], ids=str)
def test_each_region_is_held_to_its_own_level(spelling):
    def regions(n):
        hard = day(n + 100, rows=500, turned=True).set_column(3, "dt", day(n, rows=500)["dt"])
        regions = np.repeat(["a", "b"], [1500, 500])
        both = pa.concat_tables([day(n), hard]).append_column("region", [regions])
        return both.set_column(3, "dt", both["dt"].cast(spelling))

    model = bs.train(regions(1), **NAIVE | {"update_by": "dt,region"})
    for n in (2, 3):
        model = bs.update(model, regions(n), max_loss_ratio=1.2)
    a, b = model.trained_on["tests"]
    assert b["log_loss"] > 1.2 * a["recent_log_loss"]


def test_a_new_model_shows_the_old_tests_and_is_not_judged_by_them(model, tmp_path):
    bs.save(bs.update(model, day(6)), tmp_path)
    bs.train(day(7, rows=200, turned=True), model=tmp_path, **NAIVE)
    (test,) = bs.update(tmp_path, day(8), max_loss_ratio=1.2).trained_on["tests"]
    assert test["recent_log_loss"] is None
    assert [row["status"] for row in bs.monitor(tmp_path)] == ["tested", "trained", "tested"]


def test_a_damaged_record_stops_nothing(model, tmp_path, caplog):
    bs.save(model, tmp_path)
    (tmp_path / "statistics" / f"{model.track_record.name}.json").write_text("[]")
    assert len(bs.update(tmp_path, day(6)).trained_on["tests"]) == 1
    assert "missing or damaged" in caplog.text


def test_a_rise_in_missing_values_stops_an_update(model):
    bs.update(model, day(6, missing=0.12), max_missing=0.1)
    with pytest.raises(bs.GuardError, match=r'"income" is missing in 2\d\.\d+% .* up from [45]\.'):
        bs.update(model, day(6, missing=0.25), max_missing=0.1)


def test_a_fixed_baseline_shows_a_slow_change_that_the_moving_one_hides(model):
    moved = model
    for n in range(6, 16):
        moved = bs.update(moved, day(n, shift=(n - 5) / 10), window=2, max_drift=0.1)
    today = day(16, shift=1.1)
    with pytest.raises(bs.GuardError, match='"debt" has drifted'):
        bs.update(moved, today, max_drift=0.1, baseline=model)
    bs.score(moved, today, max_score_drift=0.1, max_drift=0.1)
    with pytest.raises(bs.GuardError, match="scores have drifted"):
        bs.score(moved, today, max_score_drift=0.1, baseline=model)


def test_other_priors_are_not_taken_for_drift_of_the_scores(model):
    assert len(bs.score(model, day(6), priors="uniform", max_score_drift=0.05)) == 1500


def test_the_guard_on_scores_is_refused_where_there_are_none_to_compare(model):
    with pytest.raises(bs.BayesError, match="Update it or train it again") as refused:
        bs.score(TrackRecord().attached_to(model), day(6), max_score_drift=0.25)
    assert not isinstance(refused.value, bs.GuardError)


def spread(scores):
    return ScoreSpread.of(np.array([1 - scores, scores]))


def test_the_drift_of_scores_is_the_stability_index_over_deciles():
    rng = np.random.default_rng(0)
    before, now = rng.beta(2, 8, 50_000), rng.beta(2.6, 8, 50_000)
    edges = np.quantile(before, np.linspace(0, 1, 11)[1:-1])
    p, q = (np.bincount(np.searchsorted(edges, s)) / len(s) for s in (before, now))
    assert spread(before).drift(spread(now)) == pytest.approx((p - q) @ np.log(p / q), rel=0.05)


def test_a_few_scores_that_each_shift_a_little_have_not_drifted():
    scores = np.repeat([0.05, 0.2, 0.6], [500, 300, 200])
    before = spread(np.concatenate([scores * 0.98, scores, scores * 1.02]))
    assert before.drift(spread(scores * 1.04)) < 0.1
    assert before.drift(spread(np.repeat([0.05, 0.2, 0.6], [200, 300, 500]))) > 0.5


def test_the_scores_of_training_are_those_of_all_its_rows_however_they_lie():
    rows = day(1, rows=300_000).sort_by("debt")
    rows = pa.concat_tables([rows, rows.take(np.zeros(100_000, int))])
    trained = bs.train(rows, label="bad", classifier="naive")
    assert TrackRecord.of(trained).scores.drift(spread(trained.predict_proba(rows)[:, 1])) < 0.01


@pytest.mark.parametrize("kind", ["text", "gaussian", "hidden-variable", "calibrated"])
def test_each_kind_of_term_keeps_the_scores_of_its_training_rows(kind):
    trained = bs.train(rows := training_rows(), label="churn", **KINDS[kind])
    expected = spread(trained.predict_proba(rows)[:, 1])
    np.testing.assert_array_equal(TrackRecord.of(trained).scores.weights, expected.weights)


def test_a_night_on_spark(spark, tmp_path):
    days = [day(1), day(2), day(3, turned=True), day(4, turned=True)]
    lake = spark.read.parquet(write_lake(pa.concat_tables(days), tmp_path / "lake"))
    store, on = tmp_path / "model", lambda n: {"partition": {"dt": f"2026-01-0{n}"}}
    first = bs.train(lake, model=store, **on(1), **NAIVE)
    assert TrackRecord.of(first).scores.weights.sum() == 1500
    (test,) = bs.update(store, lake, **on(2)).trained_on["tests"]
    assert test["log_loss"] == pytest.approx(bs.evaluate(first, days[1]).log_loss)
    with pytest.raises(bs.GuardError, match="dt=2026-01-03"):
        bs.update(store, lake, max_loss_ratio=1.2, **on(3))
    challenger = bs.train(lake, model=store, no_promote=True, **on(3), **NAIVE)
    result = bs.compare([store, f"{store}@latest"], lake, promote=True, **on(4))
    assert (result.winner, result.promoted, result.notices) == (challenger.version, True, ())
    assert "has learned" in bs.evaluate(store, lake).notices[0]

from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.limits import MAX_OWN_GROUPS
from bayes_spark.storage.store import Store

TABLE = customers(3000)
DISCRETE = {"label": "churn", "features": ["plan", "region", "autopay"], "classifier": "tan"}


def days(*numbers, table=TABLE):
    return table.filter(pc.is_in(table["dt"], pa.array([date(2026, 1, n) for n in numbers])))


def assert_same_scores(model, other, table=TABLE):
    np.testing.assert_allclose(model.predict_proba(table), other.predict_proba(table), atol=1e-12)


@pytest.fixture(scope="module")
def model():
    return bs.train(days(1, 2, 3, 4), update_by=["dt"], **DISCRETE)


def test_adding_twice_and_dropping_equals_training_on_what_is_left(model):
    once = bs.update(model, TABLE, partition={"dt": "2026-01-05"})
    twice = bs.update(once, TABLE, partition={"dt": date(2026, 1, 5)})
    final = bs.update(twice, drop={"dt": "2026-01-01"})
    assert twice.version == once.version
    assert (once.trained_on["added"], twice.trained_on["replaced"]) == (["dt=2026-01-05"],) * 2
    assert final.rows == 2400
    assert_same_scores(final, bs.train(days(2, 3, 4, 5), **DISCRETE))


@pytest.mark.parametrize("missing", ["marginalize", "value"])
def test_bins_stay_fixed_and_their_counts_are_exact(missing):
    table = customers(40_000)
    options = {"label": "churn", "classifier": "tan", "update_by": "dt", "missing": missing}
    first = bs.train(days(1, 2, 3, 4, table=table), **options)
    model = bs.update(bs.update(first, days(5, table=table)), drop={"dt": "2026-01-01"})
    (before,), (after,) = (
        [m for m in x.margins if m.feature.column == "spend"] for x in (first, model)
    )
    assert after.feature == before.feature
    codes = after.feature.lookup(days(2, 3, 4, 5, table=table)["spend"].to_numpy())
    np.testing.assert_array_equal(after.counts.sum(axis=0), np.bincount(codes))
    assert bs.update(first, days(2, table=table)).version == first.version


def test_corrected_labels_replace_an_old_day(model):
    corrected = days(2, table=customers(3000, seed=1))
    updated = bs.update(model, corrected, partition={"dt": "2026-01-02"})
    assert_same_scores(updated, bs.train(pa.concat_tables([days(1, 3, 4), corrected]), **DISCRETE))


def test_a_window_keeps_the_latest_by_value_and_reports_a_day_that_is_too_old():
    table = TABLE.append_column("day", [np.arange(len(TABLE)) % 5 + 8])
    model = bs.train(table.filter(pc.less(table["day"], 12)), update_by="day", **DISCRETE)
    model = bs.update(model, table, partition={"day": 12}, window=3)
    assert [part.key for part in model.history] == [(10,), (11,), (12,)]
    assert model.trained_on["dropped"] == ["day=8", "day=9"]
    late = bs.update(model, table, partition={"day": 9}, window=3)
    assert (late.trained_on["too_old"], late.version) == (["day=9"], model.version)


def test_a_window_takes_text_of_digits_for_numbers():
    table = TABLE.append_column("day", [(np.arange(len(TABLE)) % 3 + 8).astype(str)])
    model = bs.train(table.filter(pc.not_equal(table["day"], "10")), update_by="day", **DISCRETE)
    model = bs.update(model, table, partition={"day": "10"}, window=2)
    assert [part.key for part in model.history] == [("9",), ("10",)]


def test_a_new_class_and_a_new_value_are_learned_and_leave_with_their_day(model):
    day = days(5).to_pydict()
    day["plan"][:100], day["churn"][:100] = ["gold"] * 100, ["paused"] * 100
    day = pa.table(day)
    updated = bs.update(model, day)
    assert updated.classes == ("no", "paused", "yes")
    assert 'gained the class "paused",' in updated.trained_on["warnings"][0]
    assert set(updated.predict(day.slice(0, 100))) == {"paused"}
    assert_same_scores(
        updated, bs.train(pa.concat_tables([days(1, 2, 3, 4), day]), **DISCRETE), day
    )
    assert bs.update(updated, drop={"dt": "2026-01-05"}).version == model.version


def test_new_values_get_their_own_group_while_there_is_room():
    def shops(day, numbers):
        shop = np.repeat(numbers, 20)
        columns = {"shop": shop.astype(str), "kind": (shop % 3).astype(str), "y": shop % 2}
        return pa.table(columns | {"day": [day] * len(shop)})

    first = bs.train(shops(1, range(50)), label="y", update_by="day", classifier="tan")
    later = bs.update(first, shops(2, range(40, 100)))
    before, after = first.margins[0].feature, later.margins[0].feature
    assert after.values[:50].equals(before.values)
    assert (after.own, after.size) == (MAX_OWN_GROUPS, 100)
    np.testing.assert_array_equal(
        later.predict(shops(3, range(100))), np.repeat(range(100), 20) % 2
    )


def test_the_tree_is_learned_again():
    def linked(day, partner):
        rng = np.random.default_rng(day)
        columns = {name: rng.integers(0, 3, 900).astype(str) for name in "abcy"}
        return pa.table(columns | {partner: columns["a"], "day": [day] * 900})

    model = bs.train(linked(1, "b"), label="y", update_by="day", classifier="tan")
    assert model.arcs == [("a", "b")]
    assert bs.update(model, linked(2, "c"), window=1).arcs == [("a", "c")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": {"region": "east"}}, "counted twice"),
        ({"partition": {"dt": "2026-01-05", "region": "east"}}, "counted twice"),
        ({"partition": {"dt": "2026-02-01"}}, "no labelled rows"),
        ({"drop": {"dt": "2025-01-01"}}, "no partition dt=2025-01-01"),
    ],
)
def test_an_update_that_cannot_be_right_is_refused(model, options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.update(model, TABLE, **options)


def test_a_model_without_partitions_is_refused():
    with pytest.raises(bs.BayesError, match="without --update-by"):
        bs.update(bs.train(TABLE, **DISCRETE), TABLE)


def test_drift_of_the_label_stops_an_update_and_publishes_nothing(model, tmp_path):
    bs.save(model, tmp_path)
    day = days(5)
    flipped = day.set_column(6, "churn", pc.if_else(pc.equal(day["churn"], "no"), "yes", "no"))
    with pytest.raises(bs.GuardError, match='"churn" has drifted'):
        bs.update(tmp_path, flipped, max_drift=0.2)
    assert len(bs.versions(tmp_path)) == 1
    assert bs.update(tmp_path, day, max_drift=0.2).version == bs.load(tmp_path).version


def test_saving_an_update_of_a_stale_version_is_refused(model, tmp_path):
    bs.save(model, tmp_path)
    one, other = bs.update(model, days(5)), bs.update(model, drop={"dt": "2026-01-01"})
    bs.save(one, tmp_path)
    with pytest.raises(bs.ConflictError):
        bs.save(other, tmp_path)
    assert bs.load(tmp_path).version == one.version


def test_an_update_that_loses_a_race_builds_on_the_winner(model, tmp_path, monkeypatch):
    bs.save(model, tmp_path)
    save = Store.save

    def let_another_run_first(store, updated, promote):
        monkeypatch.setattr(Store, "save", save)
        bs.update(tmp_path, drop={"dt": "2026-01-01"})
        save(store, updated, promote)

    monkeypatch.setattr(Store, "save", let_another_run_first)
    bs.update(tmp_path, days(5))
    assert [part.key[0].day for part in bs.load(tmp_path).history] == [2, 3, 4, 5]


def without_labels(table):
    return table.set_column(6, "churn", pa.nulls(len(table), pa.string()))


@pytest.mark.parametrize("options", [{}, {"text": "region"}])
def test_a_day_with_no_labels_takes_no_place_in_the_window(options):
    first = bs.train(days(1, 2, 3), update_by="dt", **DISCRETE, **options)
    model = bs.update(first, pa.concat_tables([days(3), without_labels(days(4, 5))]), window=3)
    assert model.trained_on["unlabelled"] == ["dt=2026-01-04", "dt=2026-01-05"]
    assert_same_scores(model, first)
    assert bs.update(model, days(4), window=3).trained_on["dropped"] == ["dt=2026-01-01"]


def test_a_day_with_no_labels_has_its_place_where_the_model_learns_from_it():
    first = bs.train(days(1, 2), update_by="dt", use_unlabelled=True, max_iterations=2, **DISCRETE)
    model = bs.update(first, pa.concat_tables([days(2), without_labels(days(3))]), window=2)
    assert [part.rows for part in model.history] == [600, 0]


@pytest.mark.parametrize("priors", [{"yes": 0.02}, {"yes": 0.02, "no": 0.98}])
def test_stated_priors_keep_their_ratios_as_classes_come_and_go(priors, tmp_path):
    first = bs.train(days(1, 2, 3, 4), update_by="dt", priors=priors, **DISCRETE)
    bs.save(first, tmp_path)
    paused = days(5).set_column(6, "churn", [["paused", "yes"] * 300])
    joined = bs.update(tmp_path, paused, accept="odd-labels")
    assert np.exp(joined.log_prior) == pytest.approx([0.98 * 0.9, 0.1, 0.02 * 0.9])
    assert '"paused" is new' in joined.notices[-1]
    assert bs.update(joined, drop={"dt": "2026-01-05"}).version == first.version
    left = bs.update(joined, window=1)
    assert np.exp(left.log_prior) == pytest.approx([0.5, 0.5])
    assert '"no" has no rows now' in left.notices[-1]


def test_an_update_reports_drift_as_an_evaluation_does(model):
    *features, label = bs.update(model, days(5)).trained_on["drift"]
    assert features == list(bs.evaluate(model, days(5)).to_dict()["drift"])
    assert label["column"] == "churn"


@pytest.mark.parametrize("key", [pa.array([b"a"] * 3000), pa.array([[1]] * 3000)])
def test_a_key_of_no_simple_type_is_refused(key):
    with pytest.raises(bs.BayesError, match='--update-by names "key", of type'):
        bs.train(TABLE.append_column("key", key), update_by="key", **DISCRETE)


@pytest.mark.parametrize(
    "day", ["2026-01-01", date(2026, 1, 1), datetime(2026, 1, 1), "2026-01-01T01:00:00+01:00"]
)
def test_a_timestamp_key_is_dropped_under_any_spelling(day):
    table = TABLE.set_column(7, "dt", TABLE["dt"].cast(pa.timestamp("us")))
    model = bs.update(bs.train(table, update_by="dt", **DISCRETE), drop={"dt": day})
    assert model.trained_on["dropped"] == ["dt=2026-01-01 00:00:00"]


def test_arguments_in_the_wrong_place_are_refused(model, tmp_path):
    for call in (
        lambda: bs.save(tmp_path, model),
        lambda: bs.save(model, None),
        lambda: bs.update(TABLE, model),
        lambda: bs.load(None),
    ):
        with pytest.raises(bs.BayesError, match=r"Expected a .*address"):
            call()

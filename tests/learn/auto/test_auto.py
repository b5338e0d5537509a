import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from bayes_spark.engine.runner import MemoryInput
from bayes_spark.features import batch
from bayes_spark.learn.auto import draw
from bayes_spark.stats.coded import Drawn


def train(columns, **options):
    return bs.train(pa.table(columns), **{"label": "y", "classifier": "auto"} | options)


def log_loss(model, columns):
    table = pa.table(columns)
    truth = np.searchsorted(model.classes, table["y"].to_numpy())
    return -np.log(model.predict_proba(table)[np.arange(len(truth)), truth]).mean()


def letters(codes):
    return np.char.add("v", np.asarray(codes).astype(str))


def noisy_copy(rng, y, agreement):
    return np.where(rng.random(len(y)) < agreement, y, ~y)


def parity(seed, rows=3000):
    rng = np.random.default_rng(seed)
    bits = {name: rng.random(rows) < 0.5 for name in "abcdef"}
    return bits | {"y": noisy_copy(rng, bits["a"] ^ bits["b"], 0.9)}


def test_finds_an_interaction_of_columns_that_say_nothing_alone():
    model = train(parity(0))
    assert {frozenset(arc) for arc in model.arcs} == {frozenset("ab")}
    assert log_loss(model, parity(1)) == pytest.approx(0.325, abs=0.02)
    assert "1 table with 1 parent" in model.notices[0]


def test_max_parents_bounds_the_families():
    def table(rows=6000):
        rng = np.random.default_rng(0)
        bits = {name: rng.random(rows) < 0.7 for name in "abc"}
        return bits | {"y": bits["a"] ^ bits["b"] ^ bits["c"]}

    def deepest(**options):
        return max(len(t.family) - 1 for t in train(table(), **options).blocks[0].lookups)

    assert (deepest(), deepest(max_parents=1)) == (2, 1)


def test_draws_a_slanted_boundary_between_correlated_numbers():
    def table(seed, rows=600):
        rng = np.random.default_rng(seed)
        y, shared = rng.random(rows) < 0.5, rng.normal(0, 10, rows)
        return {"a": shared + rng.normal(2 * y, 0.5), "b": shared, "y": y}

    model = train(table(0))
    assert log_loss(model, table(1)) < 0.15
    odd = pa.table({"a": [None, np.nan, np.inf, -1e300], "b": [0.0, None, 1.0, np.inf]})
    assert np.allclose(model.predict_proba(odd).sum(axis=1), 1)


@pytest.mark.parametrize("copies", [30, 300])
def test_a_feature_repeated_many_times_stays_calibrated(copies):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.5
    signal = noisy_copy(rng, y, 0.75)
    columns = {f"x{i}": signal for i in range(copies)}
    chances = train(columns | {"y": y}).predict_proba(pa.table(columns))[:, 1]
    for value in (False, True):
        assert chances[signal == value] == pytest.approx(y[signal == value].mean(), abs=0.01)


def test_a_rare_class_beside_a_noise_column_of_many_values_stays_calibrated():
    def table(seed, rows=120_000):
        rng = np.random.default_rng(seed)
        y = rng.random(rows) < 0.02
        noise = pa.array(rng.integers(0, 50_000, rows)).cast(pa.string())
        return {"x": noisy_copy(rng, y, 0.8), "noise": noise, "y": y}

    model, fresh = train(table(0)), table(1)
    assert model.predict_proba(pa.table(fresh))[:, 1].mean() == pytest.approx(0.02, rel=0.1)
    assert log_loss(model, fresh) < 1.02 * log_loss(train(table(0), ignore=["noise"]), fresh)


def test_keeps_the_detail_of_a_column_with_many_telling_values():
    def table(seed, rows=10_000):
        rng = np.random.default_rng(seed)
        shop = rng.integers(0, 500, rows)
        return {"shop": letters(shop), "y": noisy_copy(rng, shop % 2 == 0, 0.9)}

    assert log_loss(train(table(0)), table(1)) < 0.37


def rare_positives(seed, rows=100_000):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.01
    shop = letters(rng.integers(0, 60, rows))
    return pa.table({"a": rng.normal(1.5 * y), "b": rng.normal(y), "shop": shop, "y": y})


@pytest.mark.parametrize("told", [{"priors": {True: 0.01}}, {"weight": "w"}])
def test_is_calibrated_on_all_rows_after_negatives_were_sampled(told):
    table, fresh = rare_positives(0), rare_positives(1)
    y = table["y"].to_numpy()
    table = table.append_column("w", pa.array(np.where(y, 1, 50)))
    sampled = table.filter(y | (np.arange(len(y)) % 50 == 0))
    model = train(sampled, features=["a", "b", "shop"], **told)
    assert model.predict_proba(fresh)[:, 1].mean() == pytest.approx(0.01, rel=0.1)
    a, b, truth = (fresh[name].to_numpy() for name in "aby")
    log_odds = np.log(1 / 99) + 1.5 * a - 1.125 + b - 0.5
    assert log_loss(model, fresh) < 1.05 * np.logaddexp(0, log_odds * (1 - 2 * truth)).mean()


def test_noise_on_a_small_table_gives_a_small_model_near_the_prior():
    def table(seed, rows=200):
        rng = np.random.default_rng(seed)
        columns = {f"x{i}": letters(rng.integers(0, 4, rows)) for i in range(20)}
        return columns | {"y": rng.random(rows) < 0.5}

    model = train(table(0))
    assert model.arcs == []
    assert len(model.features) < 10
    assert log_loss(model, table(1, 2000)) < np.log(2) + 0.05


def test_learns_from_a_handful_of_rows():
    model = train({"colour": ["red", "red", "blue", "blue"], "y": [1, 1, 5, 5]})
    assert model.predict(pa.table({"colour": ["blue", "red"]})).tolist() == [5, 1]
    unseen, missing = model.predict_proba(pa.table({"colour": ["green", None]}))
    assert unseen.tolist() == missing.tolist() == pytest.approx([0.5, 0.5], abs=0.01)


def test_a_missing_value_is_evidence_only_where_the_data_or_the_user_says_so():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.5
    columns = {
        "telling": pa.array(rng.normal(y), mask=rng.random(4000) < 0.1 * y),
        "random": pa.array(rng.normal(y), mask=rng.random(4000) < 0.05),
        "y": y,
    }

    def valued(**options):
        features = train(columns, **options).blocks[0].features
        return {feature.column for feature in features if feature.missing_code}

    assert valued() == {"telling"}
    assert valued(missing="value") == {"telling", "random"}
    assert valued(missing="marginalize") == set()


def test_is_the_same_in_any_row_order_and_batching_from_a_partial_sample(monkeypatch):
    monkeypatch.setattr(draw, "_MOST_ROWS", 1000)
    table = customers(3000).drop_columns(["id", "dt"])
    model = train(table, label="churn")
    monkeypatch.setattr(batch, "BATCH_ROWS", 256)
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    assert train(shuffled, label="churn").version == model.version


def test_a_weight_of_three_is_three_copies():
    table = customers(1000).drop_columns(["id", "dt"])
    weights = np.where(np.arange(1000) % 4, 1, 3)
    weighted = train(table.append_column("w", pa.array(weights)), label="churn", weight="w")
    copied = train(table.take(np.arange(1000).repeat(weights)), label="churn")
    assert weighted.predict_proba(table) == pytest.approx(copied.predict_proba(table), abs=1e-9)


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1000.0])
def test_sampling_weights_are_not_taken_for_more_evidence(scale):
    table, fresh = (customers(2000, seed).drop_columns(["id", "dt"]) for seed in (0, 1))
    weights = np.random.default_rng(0).integers(500, 1500, 2000) * scale / 1000
    weighted = train(table.append_column("w", pa.array(weights)), label="churn", weight="w")
    fresh = fresh.append_column("y", fresh["churn"])
    assert log_loss(weighted, fresh) < 1.04 * log_loss(train(table, label="churn"), fresh)


def test_weights_that_sum_to_one_give_the_model_of_weights_that_average_one():
    table = customers(2000).drop_columns(["id", "dt"])
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 2000)
    small, usual = (
        train(table.append_column("w", [weights / total]), label="churn", weight="w")
        for total in (weights.sum(), weights.mean())
    )
    assert small.predict_proba(table) == pytest.approx(usual.predict_proba(table), abs=0.01)
    assert small.notices == usual.notices


def test_learns_from_a_table_that_is_already_counted():
    counted = pa.table(parity(0)).select(["a", "b", "y"]).group_by(["a", "b", "y"])
    model = train(counted.aggregate([([], "count_all")]), weight="count_all")
    assert log_loss(model, parity(1)) == pytest.approx(0.325, abs=0.02)


def test_stays_calibrated_where_a_few_rows_are_most_of_the_table(monkeypatch):
    def table(seed, rows=60_000):
        rng = np.random.default_rng(seed)
        codes = {name: np.minimum(rng.geometric(0.55, rows), 9) for name in "abcdef"}
        y = rng.random(rows) < np.where(codes["a"] > 1, 0.1, 0.02)
        return {name: letters(own) for name, own in codes.items()} | {"y": y}

    best = log_loss(train(table(0), features=["a"]), table(1))
    monkeypatch.setattr(draw, "_MOST_ROWS", 4000)
    assert log_loss(train(table(0)), table(1)) < 1.03 * best


def test_a_task_sends_the_driver_only_its_share_of_a_wide_sample(monkeypatch):
    rng = np.random.default_rng(0)
    table = pa.table({name: rng.normal(size=32_000) for name in "abc"} | {"y": [0, 1] * 16_000})
    monkeypatch.setattr(draw, "_MOST_ROWS", 2000)
    monkeypatch.setattr(draw, "_TASK_ROWS", 100)
    whole, sent = train(table), []

    def in_tasks(self, columns, work):
        found = [work(i, iter(self.table[i * 2000 :][:2000].to_batches())) for i in range(16)]
        sent.extend(len(s.whole[0]) for part in found for s in part if isinstance(s, Drawn))
        return found

    monkeypatch.setattr(MemoryInput, "gather", in_tasks)
    assert train(table).version == whole.version
    assert 2000 <= sum(sent) < 2 * 2000


def test_trains_in_two_passes_where_the_driver_holds_every_row(monkeypatch):
    passes, run = [], MemoryInput.measure
    monkeypatch.setattr(MemoryInput, "measure", lambda *given: passes.append(1) or run(*given))
    train(customers(), label="churn")
    assert len(passes) == 2


def test_a_window_forgets_the_days_that_leave_it(tmp_path):
    def day(number, **changes):
        columns = parity(number) | {"dt": np.full(3000, number)}
        numbers = np.random.default_rng(number).normal(columns["y"], size=(2, 3000))
        return pa.table(columns | {"m": numbers[0], "n": numbers[1]} | changes)

    first = train(day(0), update_by=["dt"])
    bs.save(first, tmp_path / "model")
    assert bs.update(bs.load(tmp_path / "model"), day(0)).version == first.version

    flipped = day(1, y=~parity(1)["y"])
    second = bs.update(first, flipped, window=1)
    assert log_loss(second, flipped) < 0.3 < 1 < log_loss(first, flipped)


def test_an_update_learns_a_new_class_and_a_new_value():
    table = customers(1000).drop_columns("id")
    later = table.filter(pc.equal(table["dt"], table["dt"][0])).to_pydict()
    later["dt"] = [day.replace(month=2) for day in later["dt"]]
    later["churn"], later["plan"] = (["paused"] * 200, ["frozen"] * 200)
    model = bs.update(
        train(table, label="churn", update_by=["dt"]), pa.table(later), accept="odd-labels"
    )
    assert (model.predict(pa.table(later)) == "paused").mean() > 0.7


def test_a_gaussian_column_gets_a_weight_too():
    def table(seed, rows=2000):
        rng = np.random.default_rng(seed)
        y = rng.random(rows) < 0.5
        x = rng.normal(y)
        return {f"x{i}": x for i in range(6)} | {"y": y}

    model = train(table(0), gaussian=["x0", "x1", "x2", "x3"])
    assert log_loss(model, table(1)) == pytest.approx(0.582, abs=0.025)


def test_text_that_repeats_itself_stays_calibrated():
    def table(seed, rows=1500):
        rng = np.random.default_rng(seed)
        y = rng.random(rows) < 0.5
        mood = np.where(noisy_copy(rng, y, 0.75), "good great fine super", "bad poor awful grim")
        rare = rng.integers(0, 2000, (rows, 3))
        return {
            "note": [f"{m} w{a} w{b} w{c}" for m, (a, b, c) in zip(mood, rare, strict=True)],
            "y": y,
        }

    assert log_loss(train(table(0), text=["note"]), table(1)) == pytest.approx(0.562, abs=0.04)


@pytest.mark.parametrize("options", [{}, {"classifier": "naive", "calibrate": True}])
def test_spark_learns_the_model_that_one_process_does(spark, tmp_path, options):
    table = customers(3000).drop_columns("id")
    options = {"label": "churn", "classifier": "auto"} | options
    on_spark = bs.train(write_lake(table, tmp_path / "lake"), **options)
    in_process = train(table.drop_columns("dt"), **options)
    assert on_spark.predict_proba(table) == pytest.approx(in_process.predict_proba(table), abs=1e-9)


@pytest.mark.parametrize(("first", "second"), [(63, 64), (70, 60)])
def test_an_update_may_take_a_column_across_the_limit_of_groups(first, second):
    def day(number, shops):
        shop = np.repeat(np.arange(shops), 30)
        return pa.table({"shop": letters(100 + shop), "y": shop % 2, "dt": [number] * len(shop)})

    both = bs.update(train(day(1, first), update_by="dt"), day(2, second))
    latest = bs.update(both, drop={"dt": 1})
    for model in (both, latest):
        np.testing.assert_array_equal(model.predict(day(3, 60)), day(3, 60)["y"])


@pytest.mark.parametrize("copies", [1, 2, 20])
@pytest.mark.parametrize("kind", [bool, float])
def test_columns_that_separate_the_classes_are_kept(copies, kind):
    y = np.arange(60) % 2 > 0
    table = pa.table({f"x{i}": y.astype(kind) for i in range(copies)} | {"y": y})
    assert log_loss(train(table), table) < 0.1


def test_dropping_half_the_rows_does_not_overshoot_where_columns_are_copies():
    def day(number, slope, rows=4000):
        rng = np.random.default_rng(number)
        x = rng.normal(size=rows)
        copies = {f"x{i}": x + rng.normal(0, 0.1, rows) for i in range(8)}
        return pa.table(copies | {"y": rng.logistic(size=rows) < slope * x, "dt": [number] * rows})

    both = train(pa.concat_tables([day(1, 0.0), day(2, 1.5)]), update_by="dt")
    rest, fresh = bs.update(both, drop={"dt": 1}), day(3, 1.5)
    assert (
        log_loss(rest, fresh) < 1.02 * log_loss(train(day(2, 1.5)), fresh) < log_loss(both, fresh)
    )

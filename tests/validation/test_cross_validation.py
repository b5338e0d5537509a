import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from bayes_spark.engine.runner import MemoryInput
from bayes_spark.learn.registry import CLASSIFIERS
from bayes_spark.stats import subsets
from bayes_spark.validation import repeats
from bayes_spark.validation.comparison import metrics_alone

RNG = np.random.default_rng(0)
TABLE = customers(900)
#: More values than have a group of their own, some of them in one fold only.
SHOPS = np.char.add(
    "shop ", (RNG.zipf(1.3, 900) % 150 + (np.array(TABLE["churn"]) == "no")).astype(str)
)
SHOPS[:3] = np.char.upper(SHOPS[3:6])
FOLDED = TABLE.append_column("shop", [SHOPS]).append_column("fold", [RNG.integers(3, size=900)])


def assert_equals_separate_runs(result, splits, **options):
    for found, (training, held_out) in zip(result.folds, splits, strict=True):
        model = bs.train(training, label="churn", classifier=result.classifier, **options)
        expected = bs.evaluate(model, held_out, positive="yes")
        assert metrics_alone(found) == pytest.approx(metrics_alone(expected), abs=1e-9)


def by_fold(table):
    inside = [pc.equal(table["fold"], fold) for fold in range(3)]
    return [(table.filter(pc.invert(mask)), table.filter(mask)) for mask in inside]


def shuffled(table):
    rows = table.take(np.random.default_rng(5).permutation(len(table)))
    return pa.concat_tables([rows[:100], rows[100:]])


@pytest.fixture
def passes(monkeypatch):
    """The passes that are made over tables in memory."""
    made, run = [], MemoryInput.measure
    monkeypatch.setattr(
        MemoryInput, "measure", lambda self, one: made.append(one) or run(self, one)
    )
    return made


def test_every_classifier_equals_training_each_fold_separately():
    results = bs.cross_validate(
        FOLDED, label="churn", classifier=[*CLASSIFIERS], fold_column="fold"
    )
    assert {result.classifier for result in results.results} == set(CLASSIFIERS)
    for result in results.results:
        assert_equals_separate_runs(result, by_fold(FOLDED), ignore="fold")


@pytest.mark.parametrize(
    "options",
    [
        {"missing": "value", "smoothing": "laplace"},
        {"bins": "quantile", "weight": "id", "smoothing": "laplace"},
        {"max_values": 20, "smoothing": "laplace"},
        {"gaussian": "spend", "text": "shop"},
        {"calibrate": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_shared_counts_equal_separate_ones(options):
    result = bs.cross_validate(
        FOLDED, label="churn", classifier="tan", fold_column="fold", **options
    )
    assert_equals_separate_runs(result.best, by_fold(FOLDED), ignore="fold", **options)


def test_counts_too_fine_to_share_are_made_apart(monkeypatch):
    options = {"label": "churn", "classifier": "tan", "bins": "quantile", "features": "age,spend"}
    shared = bs.cross_validate(TABLE, **options)
    monkeypatch.setattr(subsets, "_REFINED_CELLS", 0)
    assert bs.cross_validate(TABLE, **options) == shared


def test_folds_classifiers_and_strengths_share_three_passes_and_one_count(passes):
    result = bs.cross_validate(
        FOLDED, label="churn", classifier="naive,tan,aode", smoothing_strength=[1, 10]
    )
    assert len(passes) == 3 and len(passes[1].requests) == 1
    losses = [one.log_loss for one in result.results]
    assert len(set(losses)) == 6 and losses == sorted(losses) and result.log_loss == losses[0]
    best = result.best
    assert best.spread.auc == pytest.approx(np.std([fold.auc for fold in best.folds], ddof=1))


def test_folds_are_complete_and_the_same_in_any_order():
    first, second = (
        bs.cross_validate(table, label="churn", classifier="naive", **options)
        for table, options in ((TABLE, {}), (shuffled(TABLE), {"ignore": "id"}))
    )
    assert first.folds == second.folds and sum(fold.rows for fold in first.folds) == len(TABLE)
    assert first.log_loss == pytest.approx(second.log_loss, abs=1e-12)
    assert bs.cross_validate(TABLE, label="churn", classifier="naive", seed=1).folds != first.folds


@pytest.mark.parametrize("cells", [2**24, 200], ids=["written out", "as weights"])
def test_copies_of_a_few_distinct_rows_are_spread_over_the_folds(monkeypatch, cells):
    monkeypatch.setattr(repeats, "_DEALT_CELLS", cells)
    x = np.arange(4000) % 2
    table = pa.table({"x": x == 1, "y": np.where(np.arange(4000) % 10 < 2, 1 - x, x)})
    result = bs.cross_validate(table, label="y", classifier="naive")
    assert result.accuracy == pytest.approx(0.8)
    assert sum(fold.rows for fold in result.folds) == 4000 and "repeat" in result.notices[0]
    assert bs.cross_validate(shuffled(table), label="y", classifier="naive") == result


@pytest.mark.parametrize("kind", [None, "count"])
def test_a_frequency_table_is_judged_as_the_rows_behind_it(kind):
    table = pa.table({"x": [*"aabb"], "y": [*"pqpq"], "n": [1600, 400, 400, 1600]})
    result = bs.cross_validate(table, label="y", classifier="naive", weight="n", weight_kind=kind)
    assert result.accuracy == pytest.approx(0.8)
    assert result.log_loss == pytest.approx(0.5004, abs=0.002)
    assert sum(fold.rows for fold in result.folds) == 4000


@pytest.mark.parametrize("by_class", [True, False])
def test_a_row_that_a_whole_weight_only_stresses_is_on_one_side(by_class):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    noise = {f"x{i}": rng.integers(300, size=600) for i in range(1 if by_class else 3)}
    table = pa.table(noise | {"y": y, "w": 3 + y if by_class else rng.integers(1, 6, 600)})
    options = {"classifier": "naive", "categorical": [*noise], "weight": "w"}
    result = bs.cross_validate(
        table.append_column("id", [range(600)]), label="y", ignore="id", **options
    )
    assert result.auc < 0.58 and sum(fold.rows for fold in result.folds) == 600


def test_repeated_rows_without_a_label_are_kept_and_not_judged():
    result = bs.cross_validate(TABLE.select(["plan", "churn"]), label="plan", classifier="naive")
    unlabelled = TABLE["plan"].null_count
    assert sum(fold.rows for fold in result.folds) == len(TABLE) - unlabelled
    assert f"{unlabelled} rows had no label, and were not judged." in result.notices


def test_a_group_is_never_on_both_sides():
    person = np.arange(2000) // 10
    table = pa.table(
        {"person": person, "name": person.astype(str), "y": RNG.random(200)[person] < 0.5}
    )
    options = {"label": "y", "classifier": "naive", "features": "name"}
    assert bs.cross_validate(table, **options).accuracy > 0.99
    assert bs.cross_validate(table, group_column="person", **options).accuracy < 0.65


def test_forward_in_time_trains_on_the_past_alone():
    table = customers(900, days=6)
    result = bs.cross_validate(table, label="churn", classifier="tan", time_column="dt", folds=2)
    assert [f.name for f in result.folds] == [
        "2026-01-03 to 2026-01-04",
        "2026-01-05 to 2026-01-06",
    ]
    run = np.arange(900) % 6 // 2
    splits = [(table.filter(run < now), table.filter(run == now)) for now in (1, 2)]
    assert_equals_separate_runs(result.best, splits, ignore="dt")


def test_forward_in_time_takes_text_of_digits_for_numbers():
    month = np.arange(900) % 12 + 1
    table = TABLE.append_column("month", [month.astype(str)])
    result = bs.cross_validate(table, label="churn", classifier="tan", time_column="month", folds=3)
    assert [fold.name for fold in result.folds] == ["4 to 6", "7 to 9", "10 to 12"]
    run = (month - 1) // 3
    splits = [(table.filter(run < now), table.filter(run == now)) for now in (1, 2, 3)]
    assert_equals_separate_runs(result.best, splits, ignore="month")


@pytest.mark.parametrize("classifier", ["naive", "tan", "auto"])
def test_a_class_with_one_row_is_in_every_folds_model(classifier, passes):
    labels = pa.array(["odd", *TABLE["churn"].to_pylist()[1:200]])
    table = TABLE[:200].drop_columns("churn").append_column("churn", labels)
    assert bs.cross_validate(table, label="churn", classifier=classifier, folds=2).log_loss < 1
    for judged in passes[-1].requests:
        assert judged.request.model.classes == ("no", "odd", "yes")
        assert judged.request.model.predict_proba(table).sum(axis=1) == pytest.approx(1)


def test_rows_that_lack_an_amount_are_counted_once():
    options = {"classifier": ["naive", "tan"], "miss_cost": {"yes": "spend"}, "folds": 2}
    notices = bs.cross_validate(TABLE, label="churn", **options).notices
    assert f"{TABLE['spend'].null_count} rows lack an amount, and are not in the cost." in notices


def test_costs_decide_the_ranking():
    table = TABLE.append_column("worth", [np.full(900, 5.0)])
    options = {"label": "churn", "classifier": "naive,tan", "ignore": "worth"}
    result = bs.cross_validate(table, miss_cost="yes=worth", **options)
    assert result.cost <= result.results[1].cost < result.baseline.cost
    assert result.cost == pytest.approx(bs.cross_validate(table, miss_cost="yes=5", **options).cost)


def test_rows_without_a_fold_are_left_out_and_reported():
    result = bs.cross_validate(TABLE, label="churn", classifier="naive", fold_column="plan")
    assert [fold.name for fold in result.folds] == ["basic", "plus", "pro"]
    assert result.notices == (f"{TABLE['plan'].null_count} rows had no fold, and were left out.",)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE[:0], {}, "no rows"),
        (TABLE[:1], {}, "needs two"),
        (TABLE, {"label": None}, "--label"),
        (TABLE, {"fold_column": "id"}, "use --group-column"),
        (TABLE, {"fold_column": "churn"}, "cannot decide the folds"),
        (TABLE, {"fold_column": "plan", "folds": 3}, "leave out --folds"),
        (TABLE, {"time_column": "dt"}, "need 6 periods"),
        (TABLE, {"time_column": "dt", "group_column": "id"}, "Give one of them"),
        (TABLE, {"classifier": "naive,tann"}, 'Did you mean "tan"'),
        (TABLE, {"smoothing_strength": "1,x"}, "expected a number"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.cross_validate(table, **{"label": "churn"} | options)


def test_the_command_on_spark_equals_the_run_in_process(spark, cli, tmp_path):
    lake = write_lake(TABLE, tmp_path / "lake")
    arguments = ["cross-validate", "--input", lake, "--label", "churn", "--classifier", "naive,tan"]
    status, out, _ = cli(*arguments, "--json")
    expected = bs.cross_validate(TABLE, label="churn", classifier="naive,tan", ignore="dt")
    assert status == 0 and json.loads(out)["log_loss"] == pytest.approx(expected.log_loss, abs=1e-9)


def test_a_frame_that_comes_back_in_another_order_has_the_same_folds(spark):
    from pyspark.sql import functions as F

    table = TABLE.select(["id", "plan", "churn"])
    frame = spark.createDataFrame(table.to_pylist()).repartition(3, F.rand()).orderBy(F.rand())
    found, expected = (
        bs.cross_validate(t, label="churn", classifier="naive") for t in (frame, table)
    )
    assert found.folds == expected.folds
    assert found.log_loss == pytest.approx(expected.log_loss, abs=1e-9)


def test_a_class_of_one_row_is_named():
    table = pa.table({"id": range(101), "x": ["a", "b"] * 50 + ["a"], "y": [*"pq" * 50, "rare"]})
    (notice,) = bs.cross_validate(table, label="y", classifier="naive", ignore="id").notices[-1:]
    assert 'the class "rare" is in one fold' in notice

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import customers, write_lake
from rich.console import Console
from sklearn import calibration, metrics

import bayes_spark as bs
from bayes_spark.cli.measures import print_evaluation
from bayes_spark.metrics import assess

TEST = customers(3000, seed=1)


@pytest.fixture(scope="module")
def model():
    return bs.train(customers(), label="churn", classifier="tan")


def relabelled(table, rename):
    labels = [rename(i, label) for i, label in enumerate(table["churn"].to_pylist())]
    return table.drop_columns("churn").append_column("churn", pa.array(labels, pa.string()))


def printed(result):
    console = Console(width=120, markup=False)
    with console.capture() as capture:
        print_evaluation(console, json.loads(json.dumps(result.to_dict(), allow_nan=False)))
    return capture.get()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("label", ["churn", "plan"])
def test_metrics_and_their_baseline_match_scikit_learn(label, weighted):
    table = TEST.filter(pc.is_valid(TEST[label]))
    weights = np.random.default_rng(0).exponential(size=len(table)) if weighted else None
    table = table.append_column("w", [weights]) if weighted else table
    model = bs.train(customers(), label=label, classifier="tan")
    result = bs.evaluate(model, table, weight="w" if weighted else None)

    actual = np.searchsorted(model.classes, table[label].to_pylist())
    prior = np.tile(np.exp(model.log_prior), (len(table), 1))
    how = {"sample_weight": weights}
    for found, p in ((result, model.predict_proba(table)), (result.baseline, prior)):
        member, score = (actual, p[:, 1]) if label == "churn" else (np.eye(3)[actual], p)
        expected = {
            "accuracy": metrics.accuracy_score(actual, p.argmax(1), **how),
            "log_loss": metrics.log_loss(actual, p, **how),
            "brier": np.average(((np.eye(p.shape[1])[actual] - p) ** 2).sum(1), weights=weights)
            if label == "plan"
            else metrics.brier_score_loss(actual, score, **how),
            "auc": metrics.roc_auc_score(member, score, **how),
            "average_precision": metrics.average_precision_score(member, score, **how),
        }
        assert {key: getattr(found, key) for key in expected} == pytest.approx(expected, abs=1e-9)

    predicted = model.predict_proba(table).argmax(1)
    assert np.allclose(
        result.confusion, metrics.confusion_matrix(actual, predicted, **how), 0, 1e-9
    )
    by_class = [(c.precision, c.recall, c.f1, c.support) for c in result.classes]
    expected = metrics.precision_recall_fscore_support(actual, predicted, **how)
    assert np.allclose(np.transpose(by_class), expected, 0, 1e-9)


def test_calibration_and_curves_match_scikit_learn(model):
    result = bs.evaluate(model, TEST)
    churned, p = np.array(TEST["churn"]) == "yes", model.predict_proba(TEST)[:, 1]
    observed, predicted = calibration.calibration_curve(churned, p, n_bins=10)
    assert [b.observed for b in result.calibration] == pytest.approx(observed, abs=1e-9)
    assert [b.predicted for b in result.calibration] == pytest.approx(predicted, abs=1e-9)

    wrong, right, thresholds = metrics.roc_curve(churned, p, drop_intermediate=False)
    curve = result.curves["yes"]
    drawn = np.isin(thresholds, curve.thresholds)
    assert curve.false_positive_rate == pytest.approx(wrong[drawn])
    assert curve.recall == pytest.approx(right[drawn])
    assert curve.precision[-1] == pytest.approx(churned.mean())


def test_lift_shares_a_tie_between_bands():
    table = pa.table({"x": ["a"] * 20 + ["b"] * 80, "y": [1] * 15 + [0] * 75 + [1] * 10})
    result = bs.evaluate(bs.train(table, label="y", classifier="naive"), table)
    bands = {band.top: band for band in result.lift}
    assert (bands[0.1].precision, bands[0.1].recall, bands[0.1].lift) == pytest.approx(
        (0.75, 0.3, 3)
    )
    assert (bands[0.6].observed, bands[0.6].recall) == pytest.approx((0.125, 0.8))
    assert bands[1.0].lift == pytest.approx(1)


def test_each_group_is_measured_as_if_alone(model):
    groups = bs.evaluate(model, TEST, by="Plan").groups
    assert list(groups) == ["plan=basic", "plan=plus", "plan=pro", "plan=null"]
    alone = bs.evaluate(model, TEST.filter(pc.equal(TEST["plan"], "pro")))
    assert groups["plan=pro"].confusion == alone.confusion
    assert groups["plan=pro"].auc == pytest.approx(alone.auc, abs=1e-12)


def test_slices_merge_to_the_whole(model, monkeypatch):
    whole = bs.evaluate(model, TEST, by="dt")
    monkeypatch.setattr(assess, "_SLICE_CELLS", 500)
    sliced = bs.evaluate(model, TEST, by="dt")
    for a, b in zip(*([r, *r.groups.values()] for r in (whole, sliced)), strict=True):
        assert (a.confusion, a.auc, a.rows) == (b.confusion, b.auc, b.rows)
        assert a.log_loss == pytest.approx(b.log_loss, abs=1e-12)


def test_one_class_alone_has_no_auc(model):
    result = bs.evaluate(model, TEST.filter(pc.equal(TEST["churn"], "no")))
    assert (result.auc, result.average_precision, result.lift) == (None, None, ())
    assert "Accuracy" in printed(result)


@pytest.mark.parametrize(
    ("labels", "positive"), [(["ok", "ok", "fraud"], "fraud"), ([1, 1, 0], "1"), ([1, 2, 3], None)]
)
def test_the_default_positive_class(labels, positive):
    table = pa.table({"y": labels * 5, "x": ["a", "b", "c"] * 5})
    assert bs.evaluate(bs.train(table, label="y", classifier="naive"), table).positive == positive


def test_labels_with_a_full_stop_are_refused_by_name(model):
    with pytest.raises(bs.BayesError, match=r'"no\." differs from "no" only by "\."'):
        bs.evaluate(model, relabelled(TEST, lambda _, label: label + "."))


def test_labels_that_differ_by_case_or_spacing_are_matched_and_reported(model):
    result = bs.evaluate(model, relabelled(TEST, lambda i, x: f" {x.upper()}" if i % 2 else x))
    assert result.confusion == bs.evaluate(model, TEST).confusion
    assert 'The label " YES" was read as the class "yes".' in result.notices


def test_rows_of_an_unknown_class_or_none_are_left_out_and_reported(model):
    table = relabelled(TEST, lambda i, label: "maybe" if i < 30 else None if i < 50 else label)
    result = bs.evaluate(model, table)
    assert result.confusion == bs.evaluate(model, TEST[50:]).confusion
    assert 'In 30 of 2,980 labelled rows, "churn" holds "maybe"' in printed(result)
    assert "20 rows had no label" in printed(result)


def test_the_training_weight_is_used_if_it_is_there():
    table = TEST.append_column("w", [np.arange(len(TEST)) % 3])
    model = bs.train(table, label="churn", weight="w", classifier="naive")
    assert bs.evaluate(model, table).rows == 2000
    assert bs.evaluate(model, table, weight="").rows == 3000
    assert "lacks the weight" in bs.evaluate(model, TEST).notices[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TEST[:0], {}, "no rows"),
        (TEST.drop_columns("churn"), {}, "--label"),
        (relabelled(TEST, lambda *_: None), {}, "None of the 3,000 rows"),
        (TEST, {"positive": "yess"}, 'Did you mean "yes"'),
        (TEST, {"by": "id"}, "--by makes at least 3,000 groups"),
        (TEST, {"weight": "plan"}, "expected integer"),
    ],
)
def test_refusals(model, table, options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.evaluate(model, table, **options)


def test_cost_is_that_of_the_decisions_that_score_makes(model):
    costs = {
        "keep": {"yes": {"column": "spend", "plus": 1}},
        "call": {"yes": 6, "no": 6},
        "refund": {"no": 30},
    }
    result = bs.evaluate(model, TEST, costs=costs, by="plan")
    rows = bs.score(model, TEST, costs=costs).to_pandas().dropna(subset="spend")
    churned = (rows.churn == "yes").to_numpy()
    paid = {"keep": churned * (rows.spend + 1), "call": 6, "refund": ~churned * 30}
    assert result.cost == pytest.approx(sum((rows.decision == a) * paid[a] for a in paid).mean())
    assert sum(action.cost for action in result.actions) == pytest.approx(result.cost)
    assert result.cost < result.baseline.cost
    assert f"{TEST['spend'].null_count} rows lack an amount" in printed(result)

    curve = result.cost_curve
    assert (curve.below, curve.above) == ("keep", "refund")
    p = np.array([row["yes"] for row in rows.probabilities.map(dict)])
    for threshold, cost in list(zip(curve.thresholds, curve.costs, strict=True))[::20]:
        assert cost == pytest.approx(np.where(p >= threshold, paid["refund"], paid["keep"]).mean())


def test_the_baseline_cost_is_that_of_the_best_single_action(model):
    result = bs.evaluate(model, TEST, miss_cost={"yes": 10})
    assert result.baseline.cost == pytest.approx(np.mean(np.array(TEST["churn"]) == "no"))


def test_a_model_without_a_label_gives_the_log_likelihood():
    table = pa.table({"x": ["a"] * 6 + ["b"] * 2})
    model = bs.train(table, classifier="naive", smoothing="laplace")
    result = bs.evaluate(model, table, by="x")
    assert result.total_log_likelihood == pytest.approx(6 * np.log(0.7) + 2 * np.log(0.3))
    assert result.groups["x=b"].log_likelihood == pytest.approx(np.log(0.3))
    assert "Log-likelihood per row" in printed(result)


@pytest.mark.parametrize("classifier", ["naive", "auto"])
def test_true_priors_calibrate_a_model_of_sampled_negatives(classifier):
    def population(rows, seed):
        rng = np.random.default_rng(seed)
        y = rng.random(rows) < 0.02
        return pa.table({"y": y, "a": rng.normal(1.5 * y), "b": rng.random(rows) < 0.2 + 0.5 * y})

    table = population(100_000, 0)
    sampled = table.filter(np.array(table["y"]) | (np.arange(len(table)) % 50 == 0))
    model = bs.train(sampled, label="y", classifier=classifier, priors={True: 0.02})
    bins = bs.evaluate(model, population(100_000, 1)).calibration
    weights, predicted, observed = np.array([(b.weight, b.predicted, b.observed) for b in bins]).T
    assert weights @ predicted == pytest.approx(weights @ observed, rel=0.1)
    assert np.average(abs(predicted - observed), weights=weights) < 0.004


def test_the_command_on_spark_equals_the_run_in_process(spark, cli, model, tmp_path):
    bs.save(model, tmp_path / "model")
    lake = write_lake(TEST, tmp_path / "lake")
    arguments = ["--input", lake, "--model", tmp_path / "model", "--miss-cost", "yes=spend"]
    status, out, _ = cli("evaluate", *arguments, "--by", "dt", "--json")
    found, expected = json.loads(out), bs.evaluate(model, TEST, miss_cost="yes=spend", by="dt")
    assert status == 0 and list(found["groups"]) == list(expected.groups)
    for metric in ("accuracy", "log_loss", "auc", "cost"):
        assert found[metric] == pytest.approx(getattr(expected, metric), abs=1e-9)

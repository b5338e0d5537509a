import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import customers
from rich.console import Console
from sklearn import calibration, metrics

import bayes_spark as bs
from bayes_spark.cli.evaluate import render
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
        render(console, json.loads(json.dumps(result.to_dict(), allow_nan=False)))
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

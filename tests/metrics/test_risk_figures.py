"""KS, Gini, intervals and the flagged rows, each against an outside reference."""

import json

import numpy as np
import pytest
from made_up import customers
from rich.console import Console
from scipy import stats
from sklearn import metrics

import bayes_spark as bs
from bayes_spark.cli.measures import print_evaluation

TEST = customers(3000, seed=1, missing=0)
BAD = TEST["churn"].to_numpy() == "yes"


@pytest.fixture(scope="module", params=["gaussian", "naive"], ids=["no ties", "ties"])
def model(request):
    return bs.train(customers(), label="churn", classifier=request.param)


def test_ks_and_gini_match_scipy(model):
    result, scores = bs.evaluate(model, TEST), model.predict_proba(TEST)[:, 1]
    assert result.ks == pytest.approx(stats.ks_2samp(scores[BAD], scores[~BAD]).statistic)
    assert result.gini == pytest.approx(2 * metrics.roc_auc_score(BAD, scores) - 1)


def test_intervals_match_scipy(model):
    found, scores = bs.evaluate(model, TEST).intervals, model.predict_proba(TEST)[:, 1]
    own = np.where(BAD, *model.predict_proba(TEST).T[::-1]).clip(np.finfo(float).eps)
    losses = {"log_loss": -np.log(own), "brier": (scores - BAD) ** 2}
    for name, values in losses.items():
        assert found[name] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    right = stats.binomtest(int(((scores > 0.5) == BAD).sum()), len(BAD))
    assert found["accuracy"] == pytest.approx(right.proportion_ci(method="wilson"))
    wins = np.sign(scores[BAD][:, None] - scores[~BAD]) / 2 + 0.5
    error = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    assert found["auc"] == pytest.approx(stats.norm.interval(0.95, wins.mean(), error))


def test_the_scale_of_the_weights_does_not_narrow_an_interval(model):
    plain = bs.evaluate(model, TEST).intervals
    heavy = bs.evaluate(model, TEST.append_column("w", [[100.0] * len(TEST)]), weight="w").intervals
    assert heavy == {name: pytest.approx(interval) for name, interval in plain.items()}


def test_one_row_has_no_interval_that_needs_a_spread(model):
    result = bs.evaluate(model, TEST[:1])
    assert (list(result.intervals), result.ks, result.gini) == (["accuracy"], None, None)


def test_a_threshold_gives_each_groups_selection_rate_and_impact_ratio(model):
    scores, regions = model.predict_proba(TEST)[:, 1], TEST["region"].to_numpy()
    threshold = np.sort(scores)[2000]
    result, flagged = (
        bs.evaluate(model, TEST, threshold=threshold, by="region"),
        scores >= threshold,
    )
    assert result.flagged.precision == pytest.approx(metrics.precision_score(BAD, flagged))
    assert result.flagged.recall == pytest.approx(metrics.recall_score(BAD, flagged))
    rates = {f"region={name}": flagged[regions == name].mean() for name in set(regions)}
    for name, group in result.groups.items():
        assert group.flagged.selection_rate == pytest.approx(rates[name])
        assert group.flagged.adverse_impact_ratio == pytest.approx(
            (1 - rates[name]) / (1 - min(rates.values()))
        )
    console = Console(width=120, markup=False)
    with console.capture() as capture:
        print_evaluation(console, json.loads(json.dumps(result.to_dict(), allow_nan=False)))
    assert all(word in capture.get() for word in ("KS", "95% from", "Adverse-impact ratio"))


@pytest.mark.parametrize("top", [0.1, "10%", 300])
def test_a_budget_takes_the_highest_scores_and_ties_in_proportion(model, top):
    scores, regions = model.predict_proba(TEST)[:, 1], TEST["region"].to_numpy()
    cut = np.sort(scores)[-300]
    taken = (scores > cut) + (scores == cut) * (300 - (scores > cut).sum()) / (scores == cut).sum()
    result = bs.evaluate(model, TEST, top=top, by="region")
    assert result.flagged.threshold == pytest.approx(cut)
    assert result.flagged.precision == pytest.approx(taken @ BAD / 300)
    assert result.flagged.recall == pytest.approx(taken @ BAD / BAD.sum())
    east = result.groups["region=east"].flagged
    assert east.selection_rate == pytest.approx(taken[regions == "east"].mean())


def test_a_budget_beyond_the_rows_or_a_threshold_beyond_the_scores(model):
    assert bs.evaluate(model, TEST, top=10**6).flagged.recall == pytest.approx(1)
    none = bs.evaluate(model, TEST[:50], threshold=1, by="plan")
    assert (none.flagged.precision, none.flagged.recall) == (None, 0)
    assert none.groups["plan=pro"].flagged.adverse_impact_ratio == 1


def test_a_flag_that_could_mean_two_things_is_refused(model):
    with pytest.raises(bs.BayesError, match="Give one"):
        bs.evaluate(model, TEST, threshold=0.5, top=0.1)
    three = bs.train(TEST, label="plan", classifier="naive")
    with pytest.raises(bs.BayesError, match="--positive"):
        bs.evaluate(three, TEST, top=0.1)

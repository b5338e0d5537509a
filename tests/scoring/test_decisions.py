"""Decisions under costs, and the density of a row."""

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs

COSTS = """
[approve]
fraud = { column = "amount", times = 0.5, plus = 15 }
[review]
fraud = 4
ok = 4
[decline]
ok = 10
"""


@pytest.fixture(scope="module")
def model():
    """P(fraud) is 0.1 at home and 0.8 abroad."""
    table = pa.table(
        {"place": ["home"] * 2 + ["abroad"] * 2, "y": ["ok", "fraud"] * 2, "n": [9, 1, 2, 8]}
    )
    return bs.train(table, label="y", weight="n", classifier="naive", smoothing="none")


def decide(model, places, amounts, **options):
    scores = bs.score(model, pa.table({"place": places, "amount": amounts}), **options)
    return scores["decision"].to_pylist(), scores["expected_cost"].to_pylist()


def test_the_decision_is_the_action_of_least_expected_cost(model, tmp_path):
    (tmp_path / "costs.toml").write_text(COSTS)
    found = decide(model, ["home", "home", "abroad"], [10, 1000, 10], costs=tmp_path / "costs.toml")
    assert found == (["approve", "review", "decline"], pytest.approx([2, 4, 2]))


def test_a_miss_cost_moves_the_threshold(model):
    assert decide(model, ["home"], [0], miss_cost="fraud=8") == (["ok"], pytest.approx([0.8]))
    assert decide(model, ["home"], [0], miss_cost={"fraud": 20}) == (
        ["fraud"],
        pytest.approx([0.9]),
    )


def test_a_row_without_its_amount_has_no_decision(model):
    decisions, costs = decide(model, ["home"] * 3, [5.0, None, 50.0], miss_cost="fraud=amount")
    assert decisions == ["ok", None, "fraud"]
    assert costs[1] is None


def test_priors_at_scoring_reach_the_decision(model):
    assert decide(model, ["home"], [0], miss_cost="fraud=1", priors="fraud=0.99")[0] == ["fraud"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"miss_cost": "frad=3"}, 'Did you mean "fraud"'),
        ({"miss_cost": "fraud=nan"}, "expected a finite number"),
        ({"miss_cost": "fraud=amont"}, 'Did you mean "amount"'),
        ({"miss_cost": "fraud=place"}, "expected a number"),
        ({"costs": {"approve": {"fraud": 1}}}, "two or more actions"),
        ({"costs": {"a": {"ok": {"column": "amount", "time": 2}}, "b": {}}}, "times = 1"),
        ({"costs": "no-such-file.toml"}, "cannot be read"),
        ({"costs": {"a": {}, "b": {}}, "miss_cost": "ok=1"}, "Give one of them"),
    ],
)
def test_bad_costs_are_refused(model, options, message):
    with pytest.raises(bs.BayesError, match=message):
        decide(model, ["home"], [1], **options)


def test_an_unseen_value_is_an_anomaly_and_a_blank_is_not(model):
    scores = bs.score(model, pa.table({"place": ["home", None, "moon"]}), density=True)
    np.testing.assert_allclose(np.exp(scores["log_density"]), [0.5, 1, 0.5 / 21])


def test_a_model_that_backs_off_has_no_density():
    table = pa.table({"a": list("ppqq"), "y": list("xxyy")})
    with pytest.raises(bs.BayesError, match="no probability of a row"):
        bs.score(bs.train(table, label="y", classifier="kdb"), table, density=True)

"""A rival given as a column, the rows that would swap, and what a promotion must keep."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv
import pytest
from made_up import customers

import bayes_spark as bs

TRAIN, TEST = customers(), customers(3000, seed=1)
BAD = TEST["churn"].to_numpy() == "yes"


def train(**options):
    return bs.train(TRAIN, **{"label": "churn", "classifier": "naive"} | options)


@pytest.fixture(scope="module")
def pair():
    return train(features="autopay,plan"), train(gaussian="age")


def with_scores(model, name="old_p", side=1):
    return TEST.append_column(name, [model.predict_proba(TEST)[:, side]])


@pytest.mark.parametrize(("positive", "side"), [(None, 1), ("no", 0)])
def test_a_column_of_probabilities_is_judged_as_its_model_is(pair, positive, side):
    options = {"positive": positive, "top": 0.2}
    found = bs.compare(pair[1], with_scores(pair[0], side=side), score_columns="old_p", **options)
    expected = bs.compare(pair, TEST, **options)
    assert found.winner == pair[1].version and found.standings[1].version == "old_p"
    assert found.standings[1].auc == pytest.approx(expected.standings[1].auc)
    for ours, theirs in zip(found.differences, expected.differences, strict=True):
        assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high))
    (swap,) = found.swaps
    assert swap.newly_flagged == pytest.approx(swap.newly_cleared)
    assert swap.newly_flagged_rate == pytest.approx(expected.swaps[0].newly_flagged_rate)


def test_the_swaps_are_the_rows_on_which_the_two_disagree(pair, cli, tmp_path):
    old, new = (model.predict_proba(TEST)[:, 1] >= 0.4 for model in pair)
    csv.write_csv(with_scores(pair[0]), tmp_path / "rows.csv")
    bs.save(pair[1], tmp_path / "model")
    given = ["--input", tmp_path / "rows.csv", "--models", tmp_path / "model", "--engine", "local"]
    given += ["--score-columns", "old_p", "--threshold", "0.4"]
    assert json.loads(cli("compare", *given, "--json")[1])["swaps"] == [
        {
            "version": pair[1].version,
            "against": "old_p",
            "newly_flagged": (new & ~old).sum(),
            "newly_flagged_rate": pytest.approx(BAD[new & ~old].mean()),
            "newly_cleared": (old & ~new).sum(),
            "newly_cleared_rate": pytest.approx(BAD[old & ~new].mean()),
        }
    ]
    assert "Newly cleared" in cli("compare", *given)[1]


def test_equal_scores_swap_no_row_even_where_they_tie_at_the_budget(pair):
    (swap,) = bs.compare([pair[0]], with_scores(pair[0]), score_columns="old_p", top=100).swaps
    assert (swap.newly_flagged, swap.newly_cleared, swap.newly_cleared_rate) == (0, 0, None)


def test_a_column_that_wins_promotes_nothing_and_rows_without_a_score_are_left_out(pair, tmp_path):
    bs.save(pair[0], tmp_path)
    scores = pa.array(pair[1].predict_proba(TEST)[:, 1], mask=np.arange(len(TEST)) < 7)
    result = bs.compare(
        str(tmp_path), TEST.append_column("p", scores), score_columns="p", promote=True
    )
    assert (result.winner, result.promoted, result.rows) == ("p", False, len(TEST) - 7)
    assert "7 rows lack a score" in result.notices[0]


@pytest.mark.parametrize(
    ("label", "column", "said"),
    [
        ("churn", "age", "probabilities from 0 to 1"),
        ("churn", "plan", "plan"),
        ("churn", "old_q", 'Did you mean "old_p"'),
        ("plan", "old_p", "two classes"),
    ],
)
def test_a_column_that_holds_no_such_probability_is_refused(pair, label, column, said):
    with pytest.raises(bs.BayesError, match=said):
        bs.compare([train(label=label)], with_scores(pair[0]), score_columns=column)


@pytest.mark.parametrize(
    ("champion", "guard"),
    [
        ({"protected": "age,spend"}, "protected-column"),
        (
            {"classifier": "auto", "features": "age", "monotone": "age=decreasing"},
            "dropped-constraint",
        ),
    ],
)
def test_a_winner_that_breaks_the_champions_rules_is_not_promoted(tmp_path, champion, guard):
    current, winner = train(model=tmp_path, **champion), train(model=tmp_path, no_promote=True)
    both = f"{tmp_path},{tmp_path}@latest"
    with pytest.raises(bs.GuardError, match=f"(?s)age.*--accept {guard}"):
        bs.compare(both, TEST, promote=True)
    assert bs.load(tmp_path).version == current.version
    assert bs.compare(both, TEST, promote=True, accept=guard).promoted
    assert bs.load(tmp_path).version == winner.version

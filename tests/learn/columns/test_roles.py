"""Options that only some classifiers take."""

import pytest
from made_up import customers

import bayes_spark as bs

ROWS = customers(200).select(["plan", "region", "churn"])


def ignored(result):
    return [notice for notice in result.notices if "was ignored" in notice]


@pytest.mark.parametrize(
    ("options", "takers"),
    [
        ({"root": "plan"}, "tan or multinet"),
        ({"search": "forward"}, "selective or semi-naive"),
        ({"parent_weights": "information"}, "aode"),
        ({"max_parents": 0}, "auto, kdb or network"),
        ({"order": "nope"}, "network"),
        ({"hidden": "nope"}, "network"),
    ],
)
def test_an_option_of_another_classifier_gets_a_notice(options, takers):
    (notice,) = ignored(bs.train(ROWS, label="churn", classifier="naive", **options))
    assert notice.endswith(f"it is for --classifier {takers}.")


def test_cross_validation_notes_only_an_option_that_no_candidate_takes():
    options = {"classifier": "naive,tan", "root": "plan", "search": "forward", "folds": 2}
    (notice,) = ignored(bs.cross_validate(ROWS, label="churn", **options))
    assert notice.startswith("--search")


def test_a_refusal_names_the_classifiers_that_take_the_option():
    with pytest.raises(bs.BayesError, match="Use --classifier tan, kdb, multinet or network"):
        bs.train(ROWS, label="churn", classifier="naive", structure="plan->region")

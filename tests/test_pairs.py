"""Every pair of features gives a model about as good as the worse of the two alone.

All runs learn from one seeded table, and are judged on its last days. A feature changes the
options, the table or the way in which the rows arrive, but never what can be learned from them.
"""

from functools import cache
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import bayes_spark as bs

FEATURES = (
    *("updates", "time", "text", "constraint", "weights", "priors"),
    *("stream", "csv", "cross-validation", "growing vocabulary"),
)
DAYS, DAILY = 12, 200
#: The days before this one are learned. An update adds two of them, and completes a third.
JUDGED = 8
#: In log loss, where the base rate alone has 0.6 and the models about 0.38.
MARGIN = 0.035


def loans(features):
    rng, rows = np.random.default_rng(0), DAYS * DAILY
    day, debt, plan = np.arange(rows) // DAILY, rng.normal(size=rows), rng.integers(0, 3, rows)
    is_bad = rng.logistic(size=rows) < 2 * debt + (plan - 1) - 1.5
    is_late = np.where(rng.random(rows) < 0.7, is_bad, ~is_bad)
    columns = {
        "status": np.where(is_bad, "bad", "good"),
        "debt": np.round(1000 + 200 * debt, 2),
        "plan": np.array(["basic", "plus", "pro"])[plan],
        "note": np.where(is_late, "late", "punctual"),
        "dt": np.datetime64("2026-01-01") + day,
        "period": np.where(day < JUDGED, day // 4, 2),
        "w": rng.choice([40.0, 50.0, 60.0], rows),
    }
    if "growing vocabulary" in features:  # past the 63 values that have groups of their own
        columns["shop"] = np.char.add("shop ", rng.integers(0, 20 + 8 * day).astype(str))
    return pa.table(columns), is_bad


def options_for(features, is_bad):
    given = {
        "updates": {"update_by": "dt"},
        "time": {"time_column": "dt"},
        "text": {"text": "note"},
        "constraint": {"monotone": "debt=increasing"},
        "weights": {"weight": "w"},
        "priors": {"priors": {"bad": is_bad.mean()}},
    }
    used = ["debt", "plan", "note", *["shop"] * ("growing vocabulary" in features)]
    return {"label": "status", "features": used} | {
        name: value for feature in features for name, value in given.get(feature, {}).items()
    }


def delivered(rows, features, folder):
    if "csv" in features:
        csv.write_csv(rows, file := Path(folder) / "rows.csv")
        return csv.open_csv(file) if "stream" in features else file
    return rows.to_reader(500) if "stream" in features else rows


@cache
def log_loss(classifier, *features):
    table, is_bad = loans(features)
    options = options_for(features, is_bad) | {"classifier": classifier}
    with TemporaryDirectory() as folder:

        def days(first, end):
            return delivered(table[first * DAILY : int(end * DAILY)], features, folder)

        if "cross-validation" in features:  # Its last fold has the same past and the same days.
            folds = {"folds": 2} if "time" in features else {"fold_column": "period"}
            result = bs.cross_validate(days(0, DAYS), **options, **folds)
            assert (result.positive, result.folds[-1].rows) == ("bad", (DAYS - JUDGED) * DAILY)
            return result.results[0].folds[-1].log_loss
        model = bs.train(days(0, JUDGED - 2.5 * ("updates" in features)), **options)
        if "updates" in features:
            model = bs.update(model, days(JUDGED - 3, JUDGED))
        assert (model.positive, model.rows) == ("bad", JUDGED * DAILY)
        return bs.evaluate(model, days(JUDGED, DAYS)).log_loss


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("classifier", ["auto", "tan"])
def test_a_feature_alone(classifier, feature):
    if (classifier, feature) == ("tan", "constraint"):
        with pytest.raises(bs.BayesError, match="--monotone is not for the tan classifier"):
            log_loss(classifier, feature)
    else:
        assert log_loss(classifier, feature) < log_loss(classifier) + MARGIN < 0.47


@pytest.mark.parametrize(
    ("classifier", "first", "second"),
    [
        (classifier, *pair)
        for classifier in ("auto", "tan")
        for pair in combinations(FEATURES, 2)
        if classifier == "auto" or "constraint" not in pair
    ],
)
def test_two_features_together(classifier, first, second):
    alone = max(log_loss(classifier, first), log_loss(classifier, second))
    assert log_loss(classifier, first, second) < alone + MARGIN

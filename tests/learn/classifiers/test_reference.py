"""Agreement with results from pyAgrum, pgmpy, Weka and the literature."""

import json

import numpy as np
import pytest
from public_data import uci
from pyarrow import csv

import bayes_spark as bs


@pytest.mark.parametrize("name", ["car", "vote"])
@pytest.mark.parametrize(("classifier", "suffix"), [("naive", "nb"), ("tan", "tan")])
def test_posteriors_match_the_reference(shared, name, classifier, suffix):
    table = uci(name)
    model = bs.train(table.drop_null(), label="class", classifier=classifier, smoothing="laplace")
    reference = csv.read_csv(shared / "reference" / "posteriors" / f"{name}_{suffix}.csv")
    expected = np.column_stack([reference[f"p_{c}"] for c in model.classes])
    np.testing.assert_allclose(model.predict_proba(table), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["iris", "pima"])
def test_cut_points_match_wekas(shared, name):
    expected = json.loads((shared / "reference" / "mdl_cut_points.json").read_text())
    model = bs.train(uci(name), label="class", classifier="naive")
    found = {margin.feature.column: list(margin.feature.cuts) for margin in model.margins}
    cut = {column: cuts for column, cuts in expected["cut_points"][name].items() if cuts}
    assert found == {column: pytest.approx(cuts) for column, cuts in cut.items()}


def accuracy(train, test, **options):
    model = bs.train(train, label="class", **options)
    return np.mean(model.predict(test) == test["class"].to_numpy())


def test_naive_bayes_errs_on_adult_as_published(shared):
    train, test = uci("adult-train").drop_null(), uci("adult-test").drop_null()
    error = 1 - accuracy(train, test, classifier="naive", smoothing="laplace")
    assert error == pytest.approx(0.1612, abs=0.003)


def test_tan_is_more_accurate_on_adult(shared):
    assert accuracy(uci("adult-train"), uci("adult-test"), classifier="tan") >= 0.858

import numpy as np
import pandas as pd
import pytest
from made_up import customers
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bayes_spark as bs

pytest.importorskip("sklearn", minversion="1.6")

from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from bayes_spark.sklearn import BayesClassifier


@parametrize_with_checks([BayesClassifier(), BayesClassifier(classifier="tan")])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_feature_names_are_checked():
    check_dataframe_column_names_consistency("BayesClassifier", BayesClassifier(classifier="naive"))


@pytest.fixture(scope="module")
def frame():
    return customers(600).drop(["id", "dt"]).to_pandas()


def split(frame):
    return frame.drop(columns="churn"), frame["churn"]


@pytest.mark.parametrize("classifier", ["auto", "tan"])
def test_a_raw_frame_gives_the_probabilities_of_train(frame, classifier):
    X, y = split(frame)
    fitted = BayesClassifier(classifier=classifier).fit(X, y)
    batch = frame.assign(**{"(batch)": 0})
    model = bs.train(batch, label="churn", classifier=classifier, update_by="(batch)")
    assert list(fitted.feature_names_in_) == list(X) and list(fitted.classes_) == list(
        model.classes
    )
    new = pd.concat([X, pd.DataFrame({"plan": ["unseen", None]})])
    np.testing.assert_allclose(fitted.predict_proba(new), model.predict_proba(new), atol=1e-9)


def test_a_grid_search_over_a_pipeline_finds_the_classifier_that_sees_an_interaction():
    a, b = np.random.default_rng(0).choice(["u", "v"], (2, 300))
    X, y = pd.DataFrame({"a": a, "b": b, "leak": a == b}), a == b
    steps = FunctionTransformer(lambda X: X.drop(columns="leak")), BayesClassifier()
    grid = {"bayesclassifier__classifier": ["naive", "tan"]}
    search = GridSearchCV(make_pipeline(*steps), grid, scoring="neg_log_loss", cv=3).fit(X, y)
    assert search.best_params_ == {"bayesclassifier__classifier": "tan"}
    assert (search.predict(X) == y).all()


def test_batches_and_weights_add_up_to_one_fit():
    rng = np.random.default_rng(0)
    X, y = rng.choice(list("abc"), (300, 3)), np.append(rng.integers(1, 3, 200), [0] * 100)
    weights, options = rng.integers(1, 4, 300), {"classifier": "naive", "smoothing": "laplace"}
    growing = BayesClassifier(**options)
    for rows in np.split(np.arange(300), 3):
        growing.partial_fit(X[rows], y[rows], classes=[0, 1, 2], sample_weight=weights[rows])
        assert growing.predict_proba(X)[:, 0].any() == (0 in y[rows])
    whole = BayesClassifier(**options).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(growing.predict_proba(X), whole.predict_proba(X), atol=1e-9)


def test_a_list_keeps_its_numbers_beside_strings():
    X, y = [["a", i / 7] for i in range(60)], [i < 30 for i in range(60)]
    fitted = BayesClassifier(classifier="naive").fit(X, y)
    assert fitted.predict([["a", 0.01], ["b", 99.0]]).tolist() == [True, False]


def test_mistakes_are_the_errors_that_scikit_learn_expects(frame):
    with pytest.raises(TypeError, match="no parameter clasifier"):
        BayesClassifier(clasifier="tan")
    with pytest.raises(ValueError, match="tann"):
        BayesClassifier(classifier="tann").fit(*split(frame))

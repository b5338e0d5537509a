import unicodedata

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs

CITIES = ["São Paulo", "New York", "Oslo"]


def table(cities=CITIES, labels=("yes", "no", "no"), day=1):
    return pa.table({"city": cities * 5, "label": list(labels) * 5, "day": [day] * 15})


@pytest.fixture(scope="module")
def model():
    return bs.train(table(), label="label", classifier="naive", update_by=["day"])


@pytest.mark.parametrize(
    "respell",
    [
        str.upper,
        lambda city: f" {city}\t".replace(" ", "\u00a0 "),
        lambda city: unicodedata.normalize("NFD", city),
    ],
)
def test_another_spelling_scores_alike_and_is_kept_as_written(model, respell):
    written = table([respell(city) for city in CITIES])
    np.testing.assert_array_equal(model.predict_proba(written), model.predict_proba(table()))
    scores = bs.score(model, written, max_unseen=0)
    assert scores["prediction"].equals(table()["label"])
    assert scores["city"].equals(written["city"])


def test_an_update_adds_other_spellings_to_the_known_values_and_classes(model):
    respelt = bs.update(
        model, table(["SÃO PAULO", "new york", "Oslo"], ("YES", "no", " No"), day=2)
    )
    assert respelt.version == bs.update(model, table(day=2)).version


def test_values_that_training_told_apart_stay_apart_and_are_reported():
    model = bs.train(table(["Ab", "aB", "c"]), label="label", classifier="naive")
    assert any('"Ab" and "aB"' in notice for notice in model.notices)
    scores = model.predict_proba(pa.table({"city": ["Ab", "aB", "AB", None]}))
    assert scores[0, 1] > scores[1, 1]
    np.testing.assert_array_equal(scores[2], scores[3])


@pytest.mark.parametrize("twin", ["Yes", "yes.", "yes ", "\uff59es"])
def test_classes_that_look_like_spellings_of_one_are_reported(twin):
    model = bs.train(table(labels=("yes", twin, "no")), label="label", classifier="naive")
    assert any('Column "label"' in notice and f'"{twin}"' in notice for notice in model.notices)

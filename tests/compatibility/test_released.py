"""A released name keeps working, and a released model keeps opening. See docs/development.md."""

import json

import numpy as np
import pytest
from released import FOLDER, KINDS, NAMES, public_names, read_rows

import bayes_spark as bs
from bayes_spark.model.file_format import FORMAT

SAVED = sorted(file.parent for file in FOLDER.glob("format-*/*/_expected.json"))


def test_the_public_names_are_those_listed():
    listed, offered = set(NAMES.read_text().splitlines()), public_names()
    assert not listed - offered, "a released name is gone"
    assert not offered - listed, "list new names with: python tests/support/released.py"


def test_every_kind_of_model_is_saved_in_the_present_format():
    assert {folder.name for folder in SAVED if folder.parent.name == f"format-{FORMAT}"} >= {*KINDS}


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_saved_model_scores_as_it_did_and_takes_an_update(folder):
    model, rows = bs.load(folder), read_rows(folder.parent)
    expected = json.loads((folder / "_expected.json").read_text())
    np.testing.assert_allclose(model.predict_proba(rows.slice(0, 20))[:, 1], expected, atol=1e-9)
    assert bs.show(model)["rows"] == len(rows) // 2
    assert bs.update(model, rows, partition={"dt": "2026-01-02"}).rows == len(rows)

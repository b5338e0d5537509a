"""A released name keeps working, and a released model keeps opening. See docs/development.md."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tomli
from released import FOLDER, KINDS, LISTS, read_rows

import bayes_spark as bs
from bayes_spark.model.file_format import FORMAT

SAVED = sorted(file.parent for file in FOLDER.glob("format-*/*/_expected.json"))


@pytest.mark.parametrize("file", LISTS, ids=lambda file: file.stem)
def test_the_names_and_stored_defaults_are_those_listed(file):
    listed, offered = set(file.read_text().splitlines()), LISTS[file]()
    assert not listed - offered, "a released name is gone, or a stored default has changed"
    assert not offered - listed, "list new names with: python tests/support/released.py"


def test_the_version_is_the_package_s():
    project = tomli.loads((FOLDER.parents[1] / "pyproject.toml").read_text())["project"]
    assert bs.__version__ == project["version"]


def test_every_kind_of_model_is_saved_in_the_present_format():
    assert {folder.name for folder in SAVED if folder.parent.name == f"format-{FORMAT}"} >= {*KINDS}


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_saved_model_scores_as_it_did_and_takes_an_update(folder):
    model, rows = bs.load(folder), read_rows(folder.parent)
    expected = json.loads((folder / "_expected.json").read_text())
    np.testing.assert_allclose(model.predict_proba(rows.slice(0, 20))[:, 1], expected, atol=1e-9)
    assert bs.show(model)["rows"] == len(rows) // 2
    assert bs.update(model, rows, partition={"dt": "2026-01-02"}).rows == len(rows)


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_saved_model_opens_whole_in_a_process_that_has_imported_nothing(folder):
    program = (
        "import sys, bayes_spark as bs; [p.statistics() for p in bs.load(sys.argv[1]).history]"
    )
    subprocess.run([sys.executable, "-c", program, folder], check=True, cwd=FOLDER.parents[1])


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_an_update_finds_what_a_saved_model_settled(folder):
    """A renamed key would be settled afresh, and so appear beside the stored one."""
    model = bs.load(folder)
    updated = bs.update(model, read_rows(folder.parent), partition={"dt": "2026-01-02"})
    assert updated.settled.keys() == model.settled.keys()

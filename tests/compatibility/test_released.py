"""A released name keeps working, and a released model keeps opening. See docs/development.md."""

import json
import re
import subprocess
import sys
from datetime import date
from importlib.util import find_spec

import numpy as np
import pyarrow.compute as pc
import pytest
import tomli
from released import ADAPTERS, FIXTURES, FOLDER, LISTS, first_chances, read_rows, with_past

import bayes_spark as bs
from bayes_spark import codec

SAVED = sorted(file.parent for file in FOLDER.glob("format-*/*/_expected.json"))


def second_day(rows):
    return rows.filter(pc.field("dt") == date(2026, 1, 2))


@pytest.mark.parametrize("file", LISTS, ids=lambda file: file.stem)
def test_the_names_and_stored_defaults_are_those_listed(file):
    listed, offered = set(file.read_text().splitlines()), LISTS[file]()
    absent = tuple(f"bayes_spark.{extra}." for extra in ADAPTERS if not find_spec(extra))
    listed = {name for name in listed if not name.startswith(absent)}
    assert not listed - offered, "a released name is gone, or a stored default has changed"
    assert not offered - listed, "list new names with: python tests/support/released.py"


def test_the_version_is_the_package_s():
    project = tomli.loads((FOLDER.parents[1] / "pyproject.toml").read_text())["project"]
    assert bs.__version__ == project["version"]


def test_every_kind_of_model_is_saved_in_the_present_format():
    wanted = {folder / kind for folder, (_, kinds, _) in FIXTURES.items() for kind in kinds}
    assert wanted <= set(SAVED)


def test_every_stored_class_is_in_some_saved_model():
    saved = "".join(file.read_text() for file in FOLDER.rglob("*.json"))
    assert set(codec.CLASSES) - set(re.findall(r'"\$": ?"(\w+)"', saved)) == set()


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_saved_model_scores_as_it_did_and_takes_an_update(folder):
    model, rows = bs.load(folder), read_rows(folder.parent)
    expected = json.loads((folder / "_expected.json").read_text())
    np.testing.assert_allclose(first_chances(model, rows), expected, 0, 1e-12)
    assert bs.show(model)["rows"] == len(rows) // 2
    assert bs.update(model, second_day(rows), **with_past(model, rows)).rows == len(rows)


OPEN_EACH_AFRESH = """
import sys
for folder in sys.argv[1:]:
    print(folder, flush=True)
    import bayes_spark as bs
    assert [partition.statistics() for partition in bs.load(folder).history]
    for name in [name for name in sys.modules if name.startswith("bayes_spark")]:
        del sys.modules[name]
"""


def test_each_saved_model_opens_whole_with_nothing_of_the_package_imported():
    command = [sys.executable, "-c", OPEN_EACH_AFRESH, *SAVED]
    subprocess.run(command, check=True, cwd=FOLDER.parents[1])

"""The reference, `help` and an editor all show the options as they are declared."""

import inspect
import pydoc
import runpy
from pathlib import Path

import pytest

import bayes_spark as bs
from bayes_spark.cli.commands import COMMANDS
from bayes_spark.options.declare import declared_in

FILES = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "docs.py"))["FILES"]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_what_is_generated_is_up_to_date(file):
    is_current = file.read_text("utf-8") == FILES[file]()
    assert is_current, "write it again with: scripts/docs"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_function_names_each_option_of_its_command(name):
    declared = {option.name for option in declared_in(*COMMANDS[name].groups)}
    missed = declared - inspect.signature(getattr(bs, name.replace("-", "_"))).parameters.keys()
    assert not missed, "give the function @takes(its groups)"


def test_help_shows_an_options_default_and_meaning():
    shown = pydoc.render_doc(bs.train, renderer=pydoc.plaintext)
    assert "max_values: int | None = 100000" in shown
    assert "label: The column to predict." in shown

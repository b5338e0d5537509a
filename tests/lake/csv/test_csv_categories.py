"""What the options, a network and a model say of a column governs how its values are read."""

import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.api import networks
from bayes_spark.api.inputs import open_input
from bayes_spark.api.train import training_hints, with_sources_read
from bayes_spark.model.binding import hints_for
from bayes_spark.options.declare import build
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training


def column(*values):
    return "x,y\n" + "".join(f'"{value}",a\n' for value in values)


def trained_on(values, **options):
    rows = pa.table({"x": values * 10, "y": [str(value) for value in values] * 10})
    return bs.train(rows, label="y", classifier="naive", **options)


def for_training(**options):
    return training_hints(build(Training, with_sources_read(options)))


def for_scoring(model):
    return hints_for(model, model.features)


@pytest.mark.parametrize("neighbour", ["Good", "TA", "NA"])
def test_na_stays_missing_where_the_model_had_it_so_whatever_the_day_holds(read, neighbour):
    model = trained_on(["Good", "TA", None], missing="value")
    assert read(column("NA", neighbour), hints=for_scoring(model)).columns["x"][0] is None


def test_a_column_of_nothing_but_na_is_missing(read):
    assert read(column("NA", "NA")).columns["x"] == [None, None]


@pytest.mark.parametrize("options", [{}, {"null_values": ("N/A", "NULL")}])
def test_a_value_that_the_model_knows_is_never_missing(read, options):
    hints = for_scoring(trained_on(["N/A", "?", "low"]))
    found = read(column("N/A", "?", "NULL", ""), hints=hints, **options)
    assert found.columns["x"] == ["N/A", "?", None, None]


def test_a_class_is_never_missing_under_another_name_for_the_label(read):
    hints = hints_for(trained_on(["N/A", "low"]), {"truth": "string"})
    assert read("truth,n\nN/A,1\n", hints=hints).columns["truth"] == ["N/A"]


@pytest.mark.parametrize(
    "states", [["None", "NA", "N/A", "low"], ["1", "2", "NA"], ["true", "?"], ["1.1", "1.10"]]
)
def test_a_declared_state_is_never_missing(read, states):
    network = {"X": {"states": states}, "y": {"parents": ["X"]}}
    found = read(column(*states, "NULL"), hints=for_training(network=network))
    assert found.columns["x"] == [*states, None]


@pytest.mark.parametrize(
    ("states", "written", "meant"),
    [
        (["0", "1"], ["1.0", "None"], [1, None]),
        (["0.5", "1"], ["0.50", "1.0"], [0.5, 1.0]),
        (["yes", "no"], ["TRUE", "NA"], [True, None]),
    ],
)
def test_states_that_are_numbers_or_truths_match_any_spelling(read, states, written, meant):
    hints = for_training(network={"x": {"states": states}})
    assert read(column(*written), hints=hints).columns["x"] == meant


def test_a_network_scores_a_csv_file_as_it_scores_the_table(read, monkeypatch):
    x = {
        "states": ["1", "NA", "N/A"],
        "parents": ["y"],
        "table": [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]],
    }
    network = bs.Network({"y": {"states": ["a", "b"], "table": [0.5, 0.5]}, "x": x})

    def open_text(text, reading, hints):
        return open_input(read(text, hints=hints).table, reading)

    monkeypatch.setattr(networks, "open_input", open_text)
    day = column(*x["states"])
    model = networks.model_to_score(network, "y", day, Reading())
    found = model.predict_proba(read(day, hints=for_scoring(model)).table)
    assert found[:, 0] == pytest.approx([6 / 7, 3 / 5, 1 / 8])

"""What the options, a network and a model say of a column governs how its values are read."""

import datetime as dt

import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.api import networks
from bayes_spark.api.inputs import open_input
from bayes_spark.api.train import training_hints, with_sources_read
from bayes_spark.model.model import hints_for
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


@pytest.mark.parametrize("neighbour", ["US", "other", "NA"])
def test_na_is_a_new_value_among_a_models_codes_whatever_the_day_holds(read, neighbour):
    hints = for_scoring(trained_on(["US", "DE", "NO"]))
    assert read(column("NA", neighbour), hints=hints).columns["x"][0] == "NA"


@pytest.mark.parametrize("role", ["ignore", "categorical"])
def test_a_category_need_not_follow_the_decimal_mark(read, role):
    found = read("x;v\n1,5;1.2\n2,5;2.1\n", decimal="comma", hints=for_training(**{role: ["v"]}))
    assert found.columns == {"x": [1.5, 2.5], "v": ["1.2", "2.1"]}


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

    def open_text(text, reading, hints, is_main):
        return open_input(read(text, hints=hints).table, reading)

    monkeypatch.setattr(networks, "open_input", open_text)
    day = column(*x["states"])
    model = networks.model_to_score(network, "y", day, Reading())
    found = model.predict_proba(read(day, hints=for_scoring(model)).table)
    assert found[:, 0] == pytest.approx([6 / 7, 3 / 5, 1 / 8])


@pytest.mark.parametrize("role", [{"label": "X"}, {"categorical": ["x"]}], ids=str)
@pytest.mark.parametrize(
    "written",
    [
        ["1.1", "1.10", "1.2"],
        ["250.0", "250.00"],
        ["1E5", "100000"],
        ["1-", "2"],
        ["(123)", "5%"],
    ],
    ids=" ".join,
)
def test_labels_that_only_look_like_numbers_stay_as_written(read, role, written):
    assert read(*map(column, written), hints=for_training(**role)).columns["x"] == written


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["0", "1", "-10", "NA"], [0, 1, -10, None]),
        (["1.0", "0.0", ""], [1, 0, None]),
        (["+1", "-1"], [1, -1]),
        (["0.5", "1.0", "2.05", "10.25"], [0.5, 1.0, 2.05, 10.25]),
        (["1", "1.5"], [1.0, 1.5]),
        (["1.10", "1.25", "2.00"], [1.1, 1.25, 2.0]),
        (["True", "False"], [True, False]),
        (["2026-01-30", "2026-11-01"], [dt.date(2026, 1, 30), dt.date(2026, 11, 1)]),
    ],
    ids=str,
)
def test_plain_labels_have_the_type_that_they_would_have_in_parquet(read, written, meant):
    found = read(column(*written), hints=for_training(label="x"))
    assert found.table["x"].equals(pa.chunked_array([meant]))
    assert "count as one" not in found.notices


@pytest.mark.parametrize(
    "written",
    [
        ["1", "1.0"],
        ["1e+05", "100000"],
        ["1.5", "1,5"],
        ["true", "TRUE"],
        ["2026-01-31", "1/31/26"],
    ],
    ids=" ".join,
)
def test_two_spellings_of_one_label_merge_with_a_notice(read, written):
    found = read(*map(column, written), hints=for_training(label="x"))
    assert len(set(found.columns["x"])) == 1
    assert "count as one" in found.notices


@pytest.mark.parametrize("mark", ["-", ".", "None"])
def test_a_dash_among_numbers_is_no_class_unless_other_markers_are_named(read, mark):
    content, hints = column("0", "1", mark), for_training(label="x")
    assert read(content, hints=hints).columns["x"] == [0, 1, None]
    assert read(content, hints=hints, null_values=("NULL",)).columns["x"] == ["0", "1", mark]


@pytest.mark.parametrize("role", ["text", "sequence"])
def test_text_and_sequences_of_digits_train(read, role):
    options = {"label": "y", "classifier": "naive", role: ["x"]}
    rows = read("x,y\n" + "123,a\n321,b\n" * 20, hints=for_training(**options)).table
    assert bs.train(rows, **options).features == {"x": "string"}


def test_a_word_among_a_models_numbered_categories_is_a_bad_row(read):
    model = trained_on([10115, 20095], categorical=["x"])
    with pytest.raises(bs.BayesError, match='"SW1A" in column "x" is not a whole number'):
        read(column("10115", "SW1A"), hints=for_scoring(model))

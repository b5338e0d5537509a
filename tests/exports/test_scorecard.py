import csv
import io
import re

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs

TABLE = customers(1500).drop_columns(["id", "dt"])


def card(model, **options):
    return list(csv.DictReader(io.StringIO(bs.export(model, to="scorecard", **options))))


def holds(words, value):
    """Whether a bin, as a person would read its words, holds a category or a whole number."""
    if not isinstance(value, int) or isinstance(value, bool):
        return words == ("missing" if value is None else str(value).lower())
    found = re.fullmatch(r"under (\d+)|(\d+) or more|(\d+)(?: to (\d+))?", words)
    below, least, low, high = found.groups() if found else (0, None, None, None)
    if below is not None:
        return value < int(below)
    return value >= int(least) if least else int(low) <= value <= int(high or low)


def total(lines, row):
    """A row's score, by the card alone."""
    tables = {}
    for line in lines[1:]:
        tables.setdefault(line["column"], {})[tuple(line["bin"].split(" & "))] = line["points"]
    points = float(lines[0]["points"])
    for name, cells in tables.items():
        cell = [
            next((key[i] for key in cells if holds(key[i], row[column])), "(unknown)")
            for i, column in enumerate(name.split(" & "))
        ]
        points += float(cells[tuple(cell)])
    return points


def with_an_interaction():
    table = TABLE.drop_columns("spend")
    flips = (table["plan"].to_numpy() == "pro") & (table["autopay"].to_numpy() == True)  # noqa: E712
    churn = (table["churn"].to_numpy() == "yes") ^ flips
    return table.drop_columns("churn").append_column("churn", [np.where(churn, "yes", "no")])


@pytest.mark.parametrize(
    "options",
    [
        {"classifier": "naive"},
        {"classifier": "naive", "calibrate": True, "missing": "value"},
        {"classifier": "kdb"},
        {"classifier": "auto"},
    ],
    ids=str,
)
def test_the_points_add_up_to_the_score(options):
    table = with_an_interaction()
    model = bs.train(table, label="churn", **options)
    rows = [*table[:60].to_pylist(), dict.fromkeys(table.column_names) | {"plan": "gold"}]
    no, yes = model.predict_proba(pa.Table.from_pylist(rows, table.schema)).T
    lines = card(model, positive="yes", base_points=500, base_odds=20, double_odds=40)
    expected = 500 + 40 * np.log2(no / yes / 20)
    np.testing.assert_allclose([total(lines, row) for row in rows], expected, atol=1e-4)
    assert any(" & " in line["column"] for line in lines) == (options["classifier"] != "naive")


@pytest.mark.parametrize("classifier", ["naive", "auto"])
def test_a_bin_has_its_rows_rate_and_weight_of_evidence(classifier):
    model = bs.train(TABLE, label="churn", classifier=classifier, cuts={"spend": [15, 30.5]})
    (line,) = (x for x in card(model) if (x["column"], x["from"]) == ("spend", "15.0"))
    spend, bad = TABLE["spend"].to_numpy(), TABLE["churn"].to_numpy() == "yes"
    within = (spend >= 15) & (spend < 30.5)
    assert (line["bin"], line["to"], int(line["rows"])) == (
        "15 to under 30.5",
        "30.5",
        within.sum(),
    )
    assert float(line["observed_rate"]) == pytest.approx(bad[within].mean(), abs=1e-6)
    weight = np.log(within[~bad].mean() / within[bad].mean())
    assert float(line["weight_of_evidence"]) == pytest.approx(weight, abs=1e-6)


def test_a_value_that_looks_like_a_formula_stays_text():
    table = pa.table({"=x": ["=1+1", 'a,"b"'] * 20, "bad": [0, 1] * 20})
    lines = card(bs.train(table, label="bad", classifier="naive"))
    assert [(x["column"], x["bin"]) for x in lines[1:3]] == [("'=x", "'=1+1"), ("'=x", 'a,"b"')]


@pytest.mark.parametrize(
    ("training", "options", "said"),
    [
        ({"label": "region"}, {}, "has 4 classes"),
        ({"classifier": "tan"}, {}, "is no such table"),
        ({"gaussian": "spend"}, {}, "evidence from spend"),
        ({"smoothing": "none", "categorical": "age"}, {}, '"age" rules a class out'),
        ({}, {"base_odds": 0}, "--base-odds"),
    ],
)
def test_what_has_no_exact_scorecard_is_refused(training, options, said):
    model = bs.train(TABLE, **{"label": "churn", "classifier": "naive"} | training)
    with pytest.raises(bs.BayesError, match=said):
        card(model, **options)


@pytest.mark.parametrize("classifier", ["naive", "auto", "kdb"])
def test_values_that_are_spelt_like_our_own_names_have_lines_of_their_own(classifier):
    kinds = ["missing", None, "(unknown)", "other values"] * 400 + [f"k{i}" for i in range(80)] * 10
    bad = [kind in ("missing", "k1") for kind in kinds]
    table = pa.table({"kind": kinds, "side": ["l", "r"] * (len(kinds) // 2), "bad": bad})
    lines = card(bs.train(table, label="bad", classifier=classifier, missing="value"))
    assert len({(line["column"], line["bin"]) for line in lines}) == len(lines)
    rates = {x["bin"]: x["observed_rate"] for x in lines if x["column"] == "kind"}
    assert [rates[x] for x in ("missing", "(missing)", "(unknown)", "((unknown))")] == [
        *("1", "0", "0", "")
    ]


def test_lines_that_cannot_be_told_apart_are_refused():
    table = pa.table({"x": ["=1", "'=1"] * 20, "bad": [0, 1] * 20})
    with pytest.raises(bs.BayesError, match='two lines "\'=1" under "x"'):
        card(bs.train(table, label="bad", classifier="naive"))

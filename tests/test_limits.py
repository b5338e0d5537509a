"""Each limit is enforced. Those of CSV, TOML and network files are tested with their readers."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark import limits
from bayes_spark.learn.estimate import pairs
from bayes_spark.learn.network.scores import MAX_SCOPE_CELLS
from bayes_spark.options.training import Training


def test_too_many_columns():
    column = pa.array(["a", "b"])
    table = pa.table({f"c{n}": column for n in range(limits.MAX_COLUMNS + 1)})
    with pytest.raises(bs.BayesError, match=r"10,001 columns .* limit is 10,000.*--features"):
        bs.train(table, label="c0")


def test_too_many_classes():
    values = np.arange(limits.MAX_CLASSES + 1)
    with pytest.raises(bs.BayesError, match=r"limit is 1,000 classes.*--label"):
        bs.train(pa.table({"x": values, "y": values}), label="y")


def test_too_many_counts_for_one_column():
    rows = np.arange(limits.MAX_COLUMN_CELLS // 1000 + 1)
    table = pa.table({"x": pa.array(rows).cast(pa.string()), "y": rows % 1000})
    with pytest.raises(bs.BayesError, match=r'Column "x" has at least 100,001 values.*--ignore'):
        bs.train(table, label="y", classifier="naive")


def test_past_the_most_values_the_commonest_are_kept():
    table = pa.table({"x": ["a"] * 50 + ["b"] * 40 + ["c"] * 10, "y": [0] * 50 + [1] * 50})
    model = bs.train(table, label="y", classifier="naive", max_values=2)
    assert model.margins[0].feature.values.to_pylist() == ["a", "b"]


@pytest.mark.parametrize(("budget", "size"), [("MAX_PAIRS", 7), ("MAX_PAIR_CELLS", 100)])
def test_past_the_pair_budget_the_most_informative_columns_are_the_parents(
    monkeypatch, budget, size
):
    monkeypatch.setattr(pairs, budget, size)
    rng = np.random.default_rng(0)
    label = rng.random(2000) < 0.5
    signal = label ^ (rng.random(2000) < 0.2)
    echo = signal ^ (rng.random(2000) < 0.2)
    # With no budget, these would take the echo as their parent.
    columns = {f"copy{n}": echo ^ (rng.random(2000) < 0.1) for n in range(4)}
    columns |= {"signal": signal, "echo": echo}
    model = bs.train(pa.table({**columns, "y": label}), label="y", classifier="tan", root="signal")
    assert {parent for parent, _ in model.arcs} == {"signal"}
    assert any("pair budget" in notice for notice in model.notices)


def test_where_no_parent_fits_the_pair_budget_aode_is_naive_bayes(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIR_CELLS", 1)
    rows = customers(300)
    aode, naive = (bs.train(rows, label="churn", classifier=name) for name in ("aode", "naive"))
    np.testing.assert_array_equal(aode.predict_proba(rows), naive.predict_proba(rows))


#: The start of each row of the page, and the limits whose figures it gives, in order.
ROWS = {
    "Columns that a model reads": "COLUMNS",
    "Columns of a CSV file": "COLUMNS",
    "One CSV field": "FIELD_BYTES",
    "Classes |": "CLASSES",
    "Classes times distinct": "COLUMN_CELLS",
    "Gaussian columns": "CORRELATED_COLUMNS",
    "Groups in": "EVALUATED_GROUPS",
    "Folds in": "FOLDS",
    "Periods of a": "PERIODS",
    "Combinations of values": "COMBINATIONS COMBINATION_CELLS",
    "Hidden states": "HIDDEN_STATES",
    "A config or cost file": "TOML_BYTES",
    "A network file": "NETWORK_BYTES TABLE_ENTRIES",
    "One table of a network": "TABLE_ENTRIES TABLE_PARENTS",
    "Joint states": "QUERY_STATES",
    "Variables whose": "LEARNED_VARIABLES",
    "Exact inference": "INFERENCE_ENTRIES",
    "A model exported as SQL": "SQL_CORRELATED_COLUMNS SQL_COMBINATIONS",
    "Values of one column |": "VALUES",
    "Values of one column in a pair": "OWN_GROUPS",
    "Tables of one sequence": "SEQUENCE_CELLS",
    "A candidate family": "SCOPE_CELLS",
    "The pair budget": "PAIRS PAIR_CELLS",
}


def test_each_row_of_the_page_of_limits_states_its_own_figures():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
    known = {name[4:]: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert set(" ".join(ROWS.values()).split()) >= known.keys()
    known |= {"VALUES": Training().max_values, "SCOPE_CELLS": MAX_SCOPE_CELLS}
    rows = [line for line in page.splitlines() if re.match(r"\| (?!What )", line)]
    assert len(rows) == len(ROWS)
    for start, names in ROWS.items():
        (row,) = (row for row in rows if row.startswith(f"| {start}"))
        figures = re.findall(r"(\d[\d,]*)( MiB)?", row.split("|")[2])
        stated = [int(digits.replace(",", "")) << (20 if unit else 0) for digits, unit in figures]
        assert stated == [known[name] for name in names.split()], row

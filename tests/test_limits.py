"""Each limit is enforced. Those of CSV, TOML and network files are tested with their readers."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark import limits
from bayes_spark.learn.estimate import pairs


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


def test_the_page_of_limits_states_each_figure():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f"{value >> 20} MiB" if name.endswith("BYTES") else f"{value:,}") in page, name

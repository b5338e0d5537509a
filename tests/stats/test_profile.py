import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from measuring import CountingSource, measure, measure_in_parts, run_plan

from bayes_spark.features.encoding import Bins
from bayes_spark.learn.columns.profile import profile_by
from bayes_spark.stats.histogram import MAX_KEYS
from bayes_spark.stats.profile import ProfileColumns

ROWS = 30_000
SHAPES = {
    "normal": lambda rng: rng.normal(size=ROWS),
    "log-normal": lambda rng: rng.lognormal(5, 3, ROWS),
    "epoch": lambda rng: 1.7e9 + rng.integers(0, 10**7, ROWS),
    "close, with gaps": lambda rng: np.where(rng.random(ROWS) < 0.3, np.nan, rng.random(ROWS) - 3),
    "outliers": lambda rng: np.append(rng.random(ROWS - 4), [1e300, -1e300, np.inf, np.nan]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_histogram_ignores_order_and_partitioning(shape):
    rng = np.random.default_rng(0)
    table = pa.table({"x": SHAPES[shape](rng), "y": rng.integers(0, 3, ROWS)})
    request = ProfileColumns(numeric=("x",))
    whole = measure(request, table).columns["x"]
    parts = measure_in_parts(request, table.sort_by("x"), [1, 50, 9000, 20_000]).columns["x"]
    assert MAX_KEYS / 4 < len(whole.keys) <= MAX_KEYS
    assert whole.shift == parts.shift
    np.testing.assert_array_equal(whole.keys, parts.keys)
    np.testing.assert_array_equal(whole.counts, parts.counts)


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_fall_in_the_bins_that_the_histogram_counted_them_in(shape):
    numbers = SHAPES[shape](np.random.default_rng(1)).astype(float)
    table = pa.table({"x": numbers, "y": np.zeros(ROWS, int)})
    histogram = measure(ProfileColumns(numeric=("x",)), table).columns["x"]
    bins = Bins("x", histogram.cuts(range(1, len(histogram.keys), 7)))
    np.testing.assert_array_equal(histogram.by_code(bins)[0], np.bincount(bins.lookup(numbers)))


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=30))
def test_a_cut_parts_any_two_neighbouring_doubles(numbers):
    finite = np.unique(np.clip(numbers, -1e308, 1e308))
    table = pa.table({"x": finite, "y": np.zeros(len(finite), int)})
    histogram = measure(ProfileColumns(numeric=("x",)), table).columns["x"]
    bins = Bins("x", histogram.cuts(range(1, len(finite))))
    assert bins.lookup(finite).tolist() == list(range(1, len(finite) + 1))


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", "", None]), st.sampled_from([1, 5, 9, None]))),
    st.lists(st.integers(0, 5), max_size=3),
)
def test_value_counts_merge_by_value_and_class(rows, edges):
    rows = [*rows, *[("a", 1)] * 5]
    table = pa.table({"x": [x for x, _ in rows], "y": [y for _, y in rows]})
    profile = measure_in_parts(ProfileColumns(categorical=("x",)), table, edges)
    column = profile.columns["x"]
    for c, label in enumerate(profile.classes):
        assert column.missing[c] == rows.count((None, label))
        assert column.counts[c].tolist() == [
            rows.count((value, label)) for value in column.values.to_pylist()
        ]
    assert profile.unlabelled == sum(y is None for _, y in rows)


def test_past_the_limit_the_common_values_have_exact_counts_in_any_order():
    rng = np.random.default_rng(0)
    values = rng.zipf(1.2, 20_000).astype(str)
    table = pa.table({"x": values, "y": rng.integers(0, 2, len(values))})
    names, counts = np.unique(values, return_counts=True)
    expected = {name: n for name, n in zip(names, counts, strict=True) if n > 2 * len(values) / 200}
    for rows in (table, table.sort_by("x")):
        request = ProfileColumns(categorical=("x",), limit=200)
        column = run_plan(profile_by(request, ()), rows)[()].columns["x"]
        assert dict(zip(column.values.to_pylist(), column.totals, strict=True)) == expected


def test_a_unique_column_past_the_limit_needs_no_second_pass():
    table = pa.table({"x": np.arange(5000).astype(str), "y": np.arange(5000) % 2})
    source = CountingSource(table)
    plan = profile_by(ProfileColumns(categorical=("x",), limit=100), ())
    assert len(run_plan(plan, table, source=source)[()].columns["x"].values) == 0
    assert len(source.passes) == 1


def test_many_columns_and_classes_share_a_bounded_number_of_cells(monkeypatch):
    monkeypatch.setattr("bayes_spark.stats.profile._HISTOGRAM_CELLS", 2 * 200 * 100)
    rng = np.random.default_rng(0)
    numbers = {"x": rng.normal(size=ROWS), "z": rng.lognormal(size=ROWS)}
    table = pa.table(numbers | {"y": rng.integers(0, 200, ROWS)})
    request = ProfileColumns(numeric=("x", "z"))
    whole = measure(request, table)
    by_class = measure_in_parts(request, table.sort_by("y"), [1, 300, 9000, 20_000])
    for name, histogram in whole.columns.items():
        assert 25 < len(histogram.keys) <= 100
        np.testing.assert_array_equal(histogram.keys, by_class.columns[name].keys)
        np.testing.assert_array_equal(histogram.counts, by_class.columns[name].counts)

import numpy as np
import pyarrow as pa
import pytest
from base_table import base

import bayes_spark as bs
from bayes_spark.features.encoding import Bins
from bayes_spark.features.values import distinct


@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize("missing_is_value", [False, True])
def test_few_rows_and_many_fall_in_the_same_bins(copies, missing_is_value):
    bins = Bins("x", (-1.0, 0.0, 2.5), missing_is_value=missing_is_value)
    numbers = np.tile([-np.inf, -1, -0.0, 2.4, 2.5, np.inf, np.nan], copies)
    assert bins.lookup(numbers).tolist() == [1, 2, 3, 3, 4, 4, 5 * missing_is_value] * copies


@pytest.mark.parametrize("count", [0, 24, 25, 254, 255, 256, 3000])
@pytest.mark.parametrize(
    "written",
    [
        lambda x: x,
        lambda x: np.round(x * 1024) / 1024,
        lambda x: np.round(x, 3),
        lambda x: 1.7e9 + x * 1e6,
        lambda x: np.where(x > 0, 1 + x * 1e-12, x * 1e307),
    ],
    ids=["any", "few bits", "decimals", "times", "crowded"],
)
def test_many_cuts_give_the_bins_of_a_binary_search(count, written):
    numbers = written(np.random.default_rng(0).normal(size=40_000))
    cuts = np.unique(numbers[:count])
    beside = [np.nextafter(cuts, way) for way in (-np.inf, np.inf)]
    numbers = np.hstack([numbers, *beside, [-np.inf, -0.0, 0.0, np.inf, np.nan, -np.nan]])
    expected = (np.searchsorted(cuts, numbers, "right") + 1) * ~np.isnan(numbers)
    np.testing.assert_array_equal(Bins("x", tuple(cuts.tolist())).lookup(numbers), expected)


@pytest.mark.parametrize("size", [0, 3, 127, 255, 256])
@pytest.mark.parametrize("narrow", [False, True])
def test_distinct_values_of_any_slice_give_it_back(size, narrow):
    words = [f"w{i}" for i in range(size)] + [None]
    column = pa.array(words * 9, pa.string()).dictionary_encode()
    column = column.cast(pa.dictionary(pa.int8() if size < 128 else pa.uint16(), pa.string()))
    for part in (column, column[3:], column[8:-1], column[:0], column.dictionary_decode()[5:]):
        values, indices = distinct(part, narrow)
        assert [[*values.to_pylist(), None][i] for i in indices] == part.to_pylist()


@pytest.mark.parametrize("classifier", ["naive", "auto"])
@pytest.mark.parametrize("rows", [600, 6000])
def test_the_range_in_a_reason_holds_the_rows_own_value(classifier, rows):
    table = base(rows, x=lambda x: x + 24_980.005 + np.arange(rows) / 1e6).select(["x", "y"])
    scored = bs.score(bs.train(table, label="y", classifier=classifier), table, reasons=1)
    quoted = [
        (x, r[0]["value"])
        for x, r in zip(*scored.select(["x", "reasons"]).to_pydict().values(), strict=True)
        if r
    ]
    assert len(quoted) > rows / 2
    for x, words in quoted:
        written = words.replace("under", "-inf to").replace("or more", "to inf")
        low, high = map(float, written.split(" to "))
        assert low <= x <= high

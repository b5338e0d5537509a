import numpy as np
import pytest
from base_table import base

import bayes_spark as bs
from bayes_spark.features.encoding import Bins


@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize("missing_is_value", [False, True])
def test_few_rows_and_many_fall_in_the_same_bins(copies, missing_is_value):
    bins = Bins("x", (-1.0, 0.0, 2.5), missing_is_value=missing_is_value)
    numbers = np.tile([-np.inf, -1, -0.0, 2.4, 2.5, np.inf, np.nan], copies)
    assert bins.lookup(numbers).tolist() == [1, 2, 3, 3, 4, 4, 5 * missing_is_value] * copies


@pytest.mark.parametrize("count", [40, 41, 47, 48, 127, 248, 249])
def test_many_cuts_give_the_bins_of_a_binary_search(count):
    numbers = np.append(np.random.default_rng(0).normal(size=30_000), [-np.inf, np.inf, np.nan])
    cuts = np.sort(numbers[:count])
    expected = (np.searchsorted(cuts, numbers, "right") + 1) * ~np.isnan(numbers)
    np.testing.assert_array_equal(Bins("x", tuple(cuts.tolist())).lookup(numbers), expected)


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

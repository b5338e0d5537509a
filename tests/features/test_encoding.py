import numpy as np
import pytest

from bayes_spark.features.encoding import Bins


@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize("missing_is_value", [False, True])
def test_few_rows_and_many_fall_in_the_same_bins(copies, missing_is_value):
    bins = Bins("x", (-1.0, 0.0, 2.5), missing_is_value=missing_is_value)
    numbers = np.tile([-np.inf, -1, -0.0, 2.4, 2.5, np.inf, np.nan], copies)
    assert bins.lookup(numbers).tolist() == [1, 2, 3, 3, 4, 4, 5 * missing_is_value] * copies

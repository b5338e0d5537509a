"""One value from Python, NumPy or pandas, as a column of one row."""

from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.tables import is_pandas


def as_column(name: str, value: Any) -> pa.Array:
    """None, NaN, NA and NaT all give the null type, which a column of any kind can be read from."""
    if isinstance(value, np.datetime64):  # Arrow takes only some of its units
        value = (value if value.dtype == "datetime64[D]" else value.astype("datetime64[us]")).item()
    elif is_pandas(value, "Interval"):
        value = str(value)
    try:
        wide = isinstance(value, int) and not -(2**63) <= value < 2**63
        array = pa.array([float(value) if wide else value], from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise BayesError(
            f'The value of "{name}" cannot be read: {error}. Give it as a table would hold it.'
        ) from None
    return pa.nulls(1) if array.is_null(nan_is_null=True)[0].as_py() else array

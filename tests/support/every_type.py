"""A column of every Arrow type and of every pandas dtype, each of which tells the label."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

PAIRS = 30
LABEL = [False, True] * PAIRS
#: Two values of each, by the names of the types that hold them. Old releases lack some types.
_WHOLE = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_TEXT = [
    f"{a}{b}{c}" for b in ("string", "binary") for a, c in (("", ""), ("large_", ""), ("", "_view"))
]
_UNITS = ("s", "ms", "us", "ns")
_TIMES = [datetime(2020, 1, 1), datetime(2026, 1, 1, 5)]


def _arrow_makers():
    def typed(values, name, *arguments):
        return lambda: pa.array(values * PAIRS, getattr(pa, name)(*arguments))

    def encoded(name):
        indices = pa.array([0, 1] * PAIRS, pa.int8())
        return lambda: pa.DictionaryArray.from_arrays(indices, makers[name]()[:2])

    def extension(name, storage, *arguments):
        return lambda: pa.ExtensionArray.from_storage(getattr(pa, name)(*arguments), storage())

    makers = {name: typed([1, 9], name) for name in (*_WHOLE, "float32", "float64")}
    makers |= {name: typed(["a", "é"], name) for name in _TEXT}
    makers |= {
        f"decimal{n}": typed([Decimal("1.5"), 9], f"decimal{n}", 5, 2) for n in (32, 64, 128, 256)
    }
    makers |= {
        name: typed([date(2020, 1, 1), date(2026, 1, 1)], name) for name in ("date32", "date64")
    }
    for unit in _UNITS:
        clock = "time32" if unit in ("s", "ms") else "time64"
        makers[f"timestamp_{unit}"] = typed(_TIMES, "timestamp", unit)
        makers[f"zoned_{unit}"] = typed(_TIMES, "timestamp", unit, "Europe/Oslo")
        makers[f"duration_{unit}"] = typed([timedelta(1), timedelta(9)], "duration", unit)
        makers[f"time_{unit}"] = typed([time(1), time(9)], clock, unit)
    makers |= {
        "bool": typed([False, True], "bool_"),
        "float16": lambda: pa.array(np.array([1, 9] * PAIRS, np.float16)),
        "huge_uint64": typed([7, 2**63 + 5], "uint64"),
        "fixed_binary": typed([b"\xff" * 16, b"\xfe" * 16], "binary", 16),
        "long_binary": typed([b"\xff" * 99, b"\xfe" * 99], "binary"),
        "run_ends": lambda: pa.RunEndEncodedArray.from_arrays(range(1, 2 * PAIRS + 1), LABEL),
        "struct": lambda: pa.array([{"a": 1}, {"a": 9}] * PAIRS),
        "interval": typed([(1, 0, 0), (9, 0, 0)], "month_day_nano_interval"),
        "uuid": extension("uuid", lambda: makers["fixed_binary"]()),
        "json": extension("json_", typed(["{}", "[]"], "string")),
        "bool8": extension("bool8", typed([0, 1], "int8")),
    }
    for name in ("string", "string_view", "binary", "int64", "float64", "date32", "duration_s"):
        makers[f"dictionary_{name}"] = encoded(name)
    lists = ("list_", "large_list", "list_view", "large_list_view")
    unlearned = {name: typed([[1], [9]], name, pa.int8()) for name in lists}
    unlearned |= {
        "fixed_list": typed([[1], [9]], "list_", pa.int8(), 1),
        "map": typed([[("a", 1)], [("a", 9)]], "map_", pa.string(), pa.int8()),
        "union": lambda: pa.UnionArray.from_sparse(
            pa.array([0] * 2 * PAIRS, pa.int8()), [pa.array(LABEL)]
        ),
        "tensor": extension(
            "fixed_shape_tensor", typed([[1], [9]], "list_", pa.int8(), 1), pa.int8(), [1]
        ),
    }
    return makers, unlearned


def _made(makers):
    arrays = {}
    for name, make in makers.items():
        with suppress(AttributeError):
            arrays[name] = make()
    return arrays


def _series(values, dtype=None):
    return pd.Series(list(values) * PAIRS, dtype=dtype)


ARROW, ARROW_LEFT_OUT = map(_made, _arrow_makers())
_NULLABLE = [name.capitalize().replace("Ui", "UI") for name in (*_WHOLE, "float32", "float64")]
_NUMBERS = (
    *_WHOLE,
    *_NULLABLE,
    "float16",
    "float32",
    "float64",
    "category",
    "int64[pyarrow]",
    "object",
)
PANDAS = {
    **{f"number{i}_{dtype}": _series([1, 9], dtype) for i, dtype in enumerate(_NUMBERS)},
    **{f"text_{d}": _series("ab", d) for d in ("object", "string", "string[pyarrow]", "category")},
    **{dtype: _series([False, True], dtype) for dtype in ("bool", "boolean")},
    **{f"datetime_{unit}": _series(_TIMES, f"datetime64[{unit}]") for unit in _UNITS},
    "zoned": _series(_TIMES, "datetime64[ns]").dt.tz_localize("Asia/Tokyo"),
    "timedelta": _series([timedelta(1), timedelta(9)], "timedelta64[ns]"),
    "period": _series(_TIMES).dt.to_period("M"),
    "ordered": _series([1, 9], pd.CategoricalDtype([1, 9], ordered=True)),
    "sparse": _series([0, 9], "Sparse[int]"),
    "interval": _series([pd.Interval(0, 1), pd.Interval(1, 2)]),
    "cut": pd.cut(_series([1, 9]), 2),
    "bytes": _series([b"a", b"b"]),
    "dates": _series([date(2020, 1, 1), date(2026, 1, 1)]),
    "times": _series([time(1), time(9)]),
    "decimals": _series([Decimal("1.5"), Decimal("9.5")]),
    "uuids": _series([UUID("a1" * 16), UUID("f9" * 16)]),
    "long_integers": _series([1, 2**70]),
    "mixed": _series([1, "a"]),
    "dicts": _series([{"a": 1}, {"a": 9}]),
}
PANDAS_LEFT_OUT = {
    "complex": _series([1j, 9j]),
    "objects": _series([object(), object()]),
    "lists": _series([[1], [9]]),
}

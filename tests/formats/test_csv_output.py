import csv
import io
import json
from datetime import date

import pyarrow as pa
import pytest

from bayes_spark.formats.csv_output import flattened, lines


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([[1.0, None], [], None, [float("-inf")]], None, [[1.0, None], [], None, ["-Infinity"]]),
        ([{"a": None}, None, {"a": 'say "é",\n'}], None, [{}, None, {"a": 'say "é",\n'}]),
        ([{"on": [date(2026, 1, 2)], "is": True}], None, [{"on": ["2026-01-02"], "is": True}]),
        ([[(1, None)], None, []], pa.map_(pa.int8(), pa.string()), [{"1": None}, None, {}]),
    ],
)
def test_a_nested_column_is_written_as_json(values, dtype, expected):
    sliced = pa.array([*values, *values], dtype)[len(values) :]
    flat = flattened(pa.record_batch([sliced, pa.nulls(len(sliced))], ["x", "y"]), ["a"])
    rows = csv.reader(io.StringIO(lines(flat.columns).to_pybytes().decode()))
    assert [json.loads(cell) if cell else None for cell, _ in rows] == expected


def test_formulas_become_text_and_negative_numbers_stay():
    formulas = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=A1"]
    plain = ["-5", "-1.5e-3", "-1.234,50", "-", "a=b", "+49"]
    flat = flattened(pa.RecordBatch.from_pydict({"a.b": formulas + plain, "=n": [-1] * 11}))
    assert flat.to_pydict() == {"a.b": [*("'" + f for f in formulas), *plain], "'=n": [-1] * 11}

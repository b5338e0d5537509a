import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from bayes_spark.spark.inputs import plan_frame
from bayes_spark.spark.read.packing import Packing

VALUES = ["", None, "é漢", "a\x00b", " ", "x" * 300, "\x1f"]
NAMES = [f"s.{i} `" for i in range(len(VALUES))]
ROWS = [VALUES[i:] + VALUES[:i] for i in range(len(VALUES))]
ROWS += [[None] * len(NAMES), [""] * len(NAMES)]


@pytest.mark.parametrize("dtype", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("start", [0, 3, len(ROWS) - 2, len(ROWS)])
def test_joined_strings_come_apart_as_they_were(dtype, start):
    joined = pa.array(["".join(filter(None, row)) for row in ROWS], dtype)
    lengths = [[None if value is None else len(value.encode()) for value in row] for row in ROWS]
    sent = pa.record_batch([joined, pa.array(lengths, pa.list_(pa.int32()))], ["c0", "c1"])
    received = Packing((), tuple(NAMES)).receive(sent[start:])
    assert received.to_pylist() == [dict(zip(NAMES, row, strict=True)) for row in ROWS[start:]]


def test_tasks_receive_a_frames_strings_byte_for_byte(spark):
    frame = spark.createDataFrame([(i, *row) for i, row in enumerate(ROWS)], ["n", *NAMES])
    frame = frame.withColumn("not_utf8", F.unhex(F.lit("ff61")).cast("string")).coalesce(1)
    names = frame.columns
    assert len(Packing.of(frame, names).strings) == len(names) - 1

    def as_bytes(batches):
        for batch in batches:
            columns = [batch[name].cast(pa.binary()) for name in names[1:]]
            yield pa.record_batch([batch["n"], *columns], [f"c{i}" for i in range(len(names))])

    result = ", ".join(["c0 long", *(f"c{i} binary" for i in range(1, len(names)))])
    found = plan_frame(frame).map(names, as_bytes, result).collect()
    encoded = [[None if value is None else value.encode() for value in row] for row in ROWS]
    assert [list(row) for row in found] == [[i, *row, b"\xffa"] for i, row in enumerate(encoded)]


def test_tasks_receive_a_frames_numbers_in_their_own_types(spark):
    values = {"double": [0.1, None, float("-inf")], "long": [2**63 - 1, None, -1], "int": [1, 2, 3]}
    columns = {f"{t}_{i}": (v * 3)[i : i + 3] for t, v in values.items() for i in range(6)}
    schema = ", ".join(f"{name} {name.split('_')[0]}" for name in columns)
    frame = spark.createDataFrame(list(zip(*columns.values(), strict=True)), schema).coalesce(1)
    names = list(columns)
    assert not Packing.of(frame, names).plain

    def in_order(batches):
        return (batch.select(names) for batch in batches)

    found = plan_frame(frame).map(names, in_order, schema)
    assert found.collect() == frame.collect()

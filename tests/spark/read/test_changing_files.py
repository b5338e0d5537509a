"""A table whose folders and files differ from day to day."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import reading
from pyarrow import orc

import bayes_spark as bs
from bayes_spark.features.schema import Schema
from bayes_spark.spark.failures import plain_errors


def put(folder, write=pq.write_table, **columns):
    folder.mkdir(parents=True)
    write(pa.table(columns or {"x": [1]}), folder / "part-0")


def put_json(folder, *lines):
    folder.mkdir()
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    (folder / "a.json").write_text(text)


def read(spark, root, expected=None, **partition):
    return reading.read(root, expected, partition=partition).rows


@pytest.mark.parametrize(
    "values",
    [("1.10", "1.1"), ("1E3", "1000"), ("2026-03-08 02:30:00", "2026-03-08 03:30:00")],
)
def test_folders_that_a_type_would_merge_stay_apart(spark, tmp_path, values):
    for value in values:
        put(tmp_path / f"k={value.replace(':', '%3A')}")
    assert read(spark, tmp_path, k=values[0]) == [{"x": 1, "k": values[0]}]


def test_a_key_is_read_as_the_model_has_it(spark, tmp_path):
    put(tmp_path / "month=12")
    assert read(spark, tmp_path, {"month": "string"}) == [{"x": 1, "month": "12"}]
    put(tmp_path / "month=01", x=[0.5])
    assert read(spark, tmp_path, {"month": "integer"}, month="01") == [{"x": 0.5, "month": 1}]
    put(tmp_path / "month=1")
    with pytest.raises(bs.BayesError, match="month=01 and month=1 would be one"):
        read(spark, tmp_path, {"month": "integer"})


def test_a_folder_above_the_table_does_not_retype_a_column(spark, tmp_path):
    put(tmp_path / "x=01")
    assert read(spark, tmp_path / "x=01") == [{"x": 1}]


def test_parquet_types_are_those_of_the_chosen_partition(spark, tmp_path):
    put(tmp_path / "dt=1", x=[1], n=pa.array([1], pa.int32()), s=[None])
    put(tmp_path / "dt=2", x=[0.5], n=[2**40], s=["a"])
    second = [{"x": 0.5, "n": 2**40, "s": "a", "dt": 2}]
    assert read(spark, tmp_path, dt=2) == second
    first = reading.read(tmp_path, {"s": "string"}, partition={"dt": 1})
    assert first.schema.field("s").type == pa.string()
    with pytest.raises(bs.BayesError, match=r'Column "x" .*DOUBLE.*dt=2.*--partition'):
        reading.read(tmp_path, only=["x"])  # Spark 3.5 would refuse "n" as well.
    spark.conf.set("spark.sql.parquet.mergeSchema", "true")
    try:
        assert read(spark, tmp_path, dt=2) == second
        with pytest.raises(bs.BayesError, match="mergeSchema cannot"), plain_errors():
            spark.read.parquet(str(tmp_path))
    finally:
        spark.conf.unset("spark.sql.parquet.mergeSchema")


def test_orc_types_are_those_of_the_chosen_partition(spark, tmp_path):
    days = {1: 1, 2: 0.5}
    for day, x in days.items():
        put(tmp_path / f"dt={day}", orc.write_table, x=[x])
    assert [repr(read(spark, tmp_path, dt=day)[0]["x"]) for day in days] == ["1", "0.5"]


def test_a_bad_day_of_json_is_named_and_blocks_no_other(spark, tmp_path):
    put_json(tmp_path / "dt=1", {"x": 1})
    put_json(tmp_path / "dt=2", {"x": 1, "s": "a"}, '{"x": 2')
    put_json(tmp_path / "dt=3", {"x": "n/a"})
    assert read(spark, tmp_path, dt=1) == [{"x": 1, "dt": 1}]
    assert read(spark, tmp_path, {"s": "string"}, dt=1) == [{"x": 1, "s": None, "dt": 1}]
    with pytest.raises(bs.BayesError, match=r'dt=2/a.json has a line .*\{"x": 2'):
        read(spark, tmp_path, dt=2)
    assert read(spark, tmp_path, {"x": "float"}, dt=3) == [{"x": "n/a", "dt": 3}]


def test_a_day_of_json_that_hides_a_type_is_read_as_the_model_has_it(spark, tmp_path):
    put_json(tmp_path / "dt=1", {"code": 7, "home": None, "car": {"age": None}})
    put_json(tmp_path / "dt=2", {"code": "a", "home": {"rooms": 2}, "car": {"age": 3}})
    expected = {"code": "string", "home.rooms": "integer", "car.age": "integer"}
    fields = Schema(reading.read(tmp_path, expected, partition={"dt": 1}).schema).fields
    assert [str(fields[name].type) for name in expected] == ["string", "int64", "double"]

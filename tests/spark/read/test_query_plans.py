"""Wherever pyarrow and Spark can disagree, the direct source equals Spark or declines."""

from datetime import datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import bayes_spark as bs
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.spark.inputs import plan_frame


def source_of(frame):
    opened = plan_frame(frame)
    opened.select(frame.columns)
    return opened.origin["source"]


def as_the_model_sees(frame, reader):
    opened = plan_frame(frame, reader)
    binding = Binding.of(opened.schema)

    def read(batch, name):
        return batch.instants(name) if binding.kinds[name] == "timestamp" else batch.column(name)

    def show(_, batches):
        columns = (
            [read(Batch(b, binding), n).to_pylist() for n in binding.fields] for b in batches
        )
        return [repr(row) for own in columns for row in zip(*own, strict=True)]

    shares = opened.select(frame.columns).gather(frame.columns, show)
    return sorted(row for share in shares for row in share)


def read_alike(frame):
    assert source_of(frame) == "direct"
    rows = as_the_model_sees(frame, "auto")
    assert rows == as_the_model_sees(frame, "spark")
    return rows


def write(folder, name="a", options=None, **columns):
    folder.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), folder / f"{name}.parquet", **options or {})
    return str(folder)


def test_an_int96_timestamp_of_the_year_9999(spark, tmp_path):
    options = {"use_deprecated_int96_timestamps": True}
    folder = write(tmp_path, options=options, at=[datetime(9999, 12, 30)])
    assert read_alike(spark.read.parquet(folder)) == [repr((datetime(9999, 12, 30),))]


def test_time_zones_decimals_and_invalid_utf8(spark, tmp_path):
    noon = datetime(2026, 6, 1, 12, tzinfo=timezone.utc)
    folder = write(
        tmp_path,
        zoned=pa.array([noon], pa.timestamp("ms", "Asia/Tokyo")),
        naive=pa.array([noon], pa.timestamp("us")),
        price=pa.array([Decimal("1234.57")], pa.decimal128(20, 4)),
        text=pa.array([b"caf\xe9"]).view(pa.string()),
    )
    utc = noon.replace(tzinfo=None)
    assert read_alike(spark.read.parquet(folder)) == [repr((utc, utc, 1234.57, "caf\ufffd"))]


def test_a_partition_column_that_is_also_in_the_file_has_the_folders_value(spark, tmp_path):
    write(tmp_path / "k=1", k=[7], x=["a"])
    write(tmp_path / "k=__HIVE_DEFAULT_PARTITION__", k=[8], x=["b"])
    write(tmp_path / "k=3", k=[9], x=["c"])
    frame = spark.read.parquet(str(tmp_path)).where("k is null or k < 3")
    assert read_alike(frame) == ["(1, 'a')", "(None, 'b')"]


def test_dictionaries_that_differ_between_row_groups_and_hold_unused_values(spark, tmp_path):
    for name, values in [("a", ["p", "unused", "q"]), ("b", ["q", "unused", "p"])]:
        x = pa.DictionaryArray.from_arrays([0, 0, 0, 2] * 50, values)
        write(tmp_path, name, {"row_group_size": 100}, x=x, y=x)
    model = bs.train(tmp_path, label="y", classifier="naive")
    assert (model.trained_on["source"], model.classes) == ("direct", ("p", "q"))
    assert model.margins[0].counts.tolist() == [[0, 200, 0], [0, 0, 200]]


def test_the_legacy_calendar_is_declined(spark, tmp_path):
    table = pa.table({"day": pa.array([-200_000], pa.date32()), "x": [1]})
    marked = table.replace_schema_metadata({"org.apache.spark.legacyDateTime": ""})
    pq.write_table(marked, tmp_path / "a.parquet")
    frame = spark.read.parquet(str(tmp_path))
    assert (source_of(frame), source_of(frame.select("x"))) == ("DataFrame", "direct")


def test_names_that_differ_by_case_are_one_column(spark, tmp_path):
    write(tmp_path, "a", age=[1])
    assert read_alike(spark.read.parquet(write(tmp_path, "b", Age=[2]))) == ["(1,)", "(2,)"]


def test_a_column_added_with_a_default_is_declined(spark, tmp_path):
    spark.sql(f"CREATE TABLE grown (x BIGINT) USING parquet LOCATION '{write(tmp_path, x=[1])}'")
    spark.sql("ALTER TABLE grown ADD COLUMN added INT DEFAULT 7")
    assert source_of(spark.table("grown")) == "DataFrame"
    spark.sql("DROP TABLE grown")


def test_unsigned_integers_are_widened(spark, tmp_path):
    frame = spark.read.parquet(write(tmp_path, x=pa.array([2**32 - 1], pa.uint32())))
    assert read_alike(frame) == [f"({2**32 - 1},)"]


def test_a_delta_folder_is_never_read_as_plain_parquet(spark, tmp_path):
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(bs.BayesError, match="in delta format"):
        bs.train(write(tmp_path, x=[1], y=[1]), label="y", format="parquet")


def test_anything_but_a_filtered_scan_is_declined(spark, tmp_path):
    frame = spark.read.parquet(write(tmp_path, x=[1, 2], y=[3, 4]))
    for other in (
        frame.limit(1),
        frame.sample(0.5),
        frame.union(frame),
        frame.select(F.col("x").alias("y")),
        frame.withColumn("x", F.col("x") + 1),
    ):
        assert source_of(other) == "DataFrame"
    assert read_alike(frame.where("x > 1").select("y")) == ["(4,)"]

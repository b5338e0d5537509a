"""A rerun leaves each row there once, however its key is typed and spelled."""

from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.features.keys import given_value
from bayes_spark.formats.destination import Request
from bayes_spark.formats.folder_scores import FolderScores
from bayes_spark.spark.write.scoring import rows_of
from bayes_spark.storage.files import LocalFolder


@pytest.fixture(scope="module")
def model():
    return bs.train(customers(100), label="churn", features=["age"], classifier="naive")


def rows(spark, columns):
    return spark.sql(f"SELECT id, 30 + id AS age, {columns} FROM range(0, 4, 1, 1)")


def test_folders_keep_their_rows_and_names_when_a_keys_type_changes(spark, model, tmp_path):
    lake, output = str(tmp_path / "lake"), tmp_path / "out"
    rows(spark, "'01' AS k").write.partitionBy("k").parquet(lake)
    bs.score(model, lake, output=output)
    as_numbers = spark.read.parquet(lake)
    with pytest.raises(bs.BayesError, match="k=01 may or may not be k=1"):
        bs.score(model, as_numbers, output=output, partition={"k": "01"})
    bs.score(model, as_numbers, output=output, partition={"id": 0})
    scores = spark.read.schema("id long, k string").parquet(str(output))
    assert sorted(map(tuple, scores.collect())) == [(0, "1"), (1, "01"), (2, "01"), (3, "01")]


def test_a_char_key_replaces_its_padded_folder(spark, model, tmp_path):
    spark.sql("CREATE TABLE chars (id long, age long, r char(4)) USING parquet PARTITIONED BY (r)")
    rows(spark, "'n'").write.insertInto("chars")
    for _ in range(2):
        bs.score(model, "table:chars", output=tmp_path / "out", partition={"r": "n"})
    bs.save(model, tmp_path / "model")
    again = {"output": tmp_path / "out", "partition": {"r": "n"}, "same_version": True}
    with pytest.raises(bs.BayesError, match='as stored: "r=n   "'):
        bs.score(tmp_path / "model", "table:chars", **again)
    spark.sql("DROP TABLE chars")
    assert spark.read.parquet(str(tmp_path / "out")).count() == 4


def test_scores_outside_the_partition_are_not_published(spark, tmp_path):
    new = rows_of(rows(spark, "'N' AS r"), ["r"])
    new.source.scope = {"r": "n"}
    scores = FolderScores(LocalFolder(tmp_path), new.engine, Request(None, {"r": "n"}, True))
    with pytest.raises(bs.BayesError, match="belong in 'r=N'"):
        scores.stage(new)
    assert not (tmp_path / "r=N").exists()


def test_csv_keeps_microseconds_and_empty_strings_in_keys_and_carried_rows(spark, model, tmp_path):
    time = "2026-12-01 10:00:00.123456"
    frame = rows(spark, f"timestamp'{time}' AS loaded, if(id % 2 = 0, '', NULL) AS e")

    def lines():
        return sorted(line for f in tmp_path.glob("*.csv") for line in f.read_text().split()[1:])

    bs.score(model, frame, output=tmp_path, output_format="csv")
    for file in tmp_path.glob("*.csv"):  # As the last release spelled it, in the session's zone.
        file.write_text(file.read_text().replace("15:00:00.123456Z", "10:00:00.123456-05:00", 1))
        file.with_name(f".{file.name}.crc").unlink(missing_ok=True)
    before = [line.replace("10:00:00.123456-05:00", "15:00:00.123456Z") for line in lines()]
    for key in ("", None):
        bs.score(model, frame, output=tmp_path, partition={"loaded": time, "e": key})
        assert lines() == before
    assert "T15:00:00.123456Z" in before[0]
    with pytest.raises(bs.BayesError, match='"id" would change'):
        bs.score(model, frame.withColumn("id", frame.id / 1), output=tmp_path, partition={"id": 1})


def test_a_key_that_csv_cannot_hold_is_refused(spark, model, tmp_path):
    with pytest.raises(bs.BayesError, match="CSV does not hold"):
        frame = rows(spark, "binary('a') AS raw")
        bs.score(model, frame, output=tmp_path / "out.csv", partition={"raw": "a"})


def test_an_output_whose_name_looks_like_a_pattern_can_be_rerun(spark, model, tmp_path):
    output = tmp_path / "o[1]"
    bs.save(model, tmp_path / "model")
    for _ in range(2):
        options = {"partition": {"id": 1}, "same_version": True}
        bs.score(tmp_path / "model", rows(spark, "1 AS k"), output=output, **options)
    assert sum(pq.read_metadata(file).num_rows for file in output.glob("*.parquet")) == 1


def test_a_date_key_takes_a_whole_date_and_nothing_more():
    for value in ("2026-12-01", "2026-1-2", date(2026, 12, 1), datetime(2026, 12, 1), None):
        given_value("dt", pa.date32(), value, "UTC")
    given_value("dt", pa.timestamp("us"), "2026-12-01T10:30:00+00:00", "UTC")
    for value in ("2026", "2026-12", "2026-12-01T99garbage", "2026-12-01 10:30:00"):
        with pytest.raises(bs.BayesError, match="whole date"):
            given_value("dt", pa.date32(), value, "UTC")
    with pytest.raises(bs.BayesError, match="whole date"):
        given_value("dt", pa.timestamp("us"), "2026-12", "UTC")

"""Files that tasks write themselves read as those that Spark writes."""

import json
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from made_up import customers, write_lake
from pyarrow import fs

import bayes_spark as bs
from bayes_spark.formats.file_writer import WRITES_NOTES, FileWriter, holds_int96
from bayes_spark.spark.write.scoring import TIMESTAMPS
from bayes_spark.storage.committer import Committer

by_tasks = pytest.mark.skipif(not WRITES_NOTES, reason="before pyarrow 17, Spark writes all files")


def folders(output):
    return sorted(file.parent.relative_to(output) for file in output.rglob("scores-*"))


@by_tasks
def test_folders_types_and_values_are_sparks(spark, tmp_path):
    places = ["a/b=c", "50% off", None, "x:y#[1]"]
    table = pa.table(
        {
            "id": range(4),
            "x": ["p", "q", None, "q"],
            "y": [True, False] * 2,
            "old": [date(1500, 1, 1)] * 4,
            "at": [datetime(2026, 1, 1, tzinfo=timezone.utc)] * 4,
            "price": [Decimal("1.25")] * 4,
            "tags": [["a"], [], None, ["b", None]],
            "place": places,
        }
    )
    lake = write_lake(table, tmp_path / "lake", by=["place"])
    model = bs.train(table, label="y", features=["x"], classifier="naive")
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED")
    try:
        for reader in ("auto", "spark"):
            bs.score(model, lake, output=tmp_path / reader, reader=reader)
    finally:
        spark.conf.unset("spark.sql.parquet.datetimeRebaseModeInRead")
        spark.conf.unset("spark.sql.parquet.datetimeRebaseModeInWrite")
    assert "arrow" in pq.read_metadata(next((tmp_path / "auto").rglob("scores-*"))).created_by
    assert folders(tmp_path / "auto") == folders(tmp_path / "spark")
    own, sparks = (spark.read.parquet(str(tmp_path / r)).orderBy("id") for r in ("auto", "spark"))
    assert_df_equality(own, sparks)
    assert [row.place for row in own.collect()] == places


@by_tasks
def test_a_file_of_a_failed_attempt_is_not_published(spark, tmp_path, monkeypatch):
    table, staged = customers(100), Committer.staged

    def after_a_retry(committer, part, files):
        folder, first = committer.folder, f"{committer.staging}/{part}/{files[0]}"
        folder.write(first.replace("part-", "part-lost"), folder.read(first))
        return staged(committer, part, files)

    monkeypatch.setattr(Committer, "staged", after_a_retry)
    model = bs.train(table, label="churn", classifier="naive")
    bs.score(model, write_lake(table, tmp_path / "lake"), output=tmp_path / "scores")
    assert sorted(pq.read_table(tmp_path / "scores")["id"].to_pylist()) == list(range(100))


def test_a_filter_on_the_scores_finds_rows_with_nan(spark, tmp_path):
    batch = pa.record_batch([pa.array([1.0, float("nan"), 2.0])], ["x"])
    FileWriter(fs.LocalFileSystem(), str(tmp_path), ()).write([batch])
    assert spark.read.parquet(str(tmp_path)).where("x > 100").count() == 1


def test_a_later_batch_may_have_more_strings_than_the_firsts_dictionary_can_index(tmp_path):
    names = [f"n{i}" for i in range(300)]
    narrow = pa.array(["n0"]).dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string()))
    batches = [pa.record_batch([array], ["name"]) for array in (narrow, pa.array(names))]
    (file,) = FileWriter(fs.LocalFileSystem(), str(tmp_path), ()).write(batches)
    assert pq.read_table(tmp_path / file)["name"].to_pylist() == ["n0", *names]


def test_a_damaged_page_of_scores_is_noticed(tmp_path):
    writer = FileWriter(fs.LocalFileSystem(), str(tmp_path), (), codec="none")
    (name,) = writer.write(pa.table({"p": [i / 7 for i in range(2000)]}).to_batches())
    content = bytearray((tmp_path / name).read_bytes())
    content[4096:8192] = bytes(4096)
    with pytest.raises(OSError, match="checksum"):
        pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()


@pytest.mark.parametrize("was_int96", [False, True])
def test_one_folder_has_one_form_of_timestamp(spark, tmp_path, was_int96):
    at = datetime(2026, 1, 1, tzinfo=timezone.utc)
    table = customers(40, days=2).append_column("at", [[at] * 40])
    lake, output = write_lake(table, tmp_path / "lake"), tmp_path / "scores"
    model = bs.train(table, label="churn", features=["age"], classifier="naive")
    bs.score(model, lake, output=output, partition={"dt": "2026-01-01"}, reader="spark")
    if was_int96:  # As Spark's writer left it, under a log that does not say so.
        (file,), (log,) = output.rglob("scores-*"), output.rglob("log/*.json")
        pq.write_table(pq.ParquetFile(file).read(), file, use_deprecated_int96_timestamps=True)
        entry = json.loads(log.read_text())
        log.write_text(json.dumps({key: entry[key] for key in entry.keys() - {"int96"}}))
    for reader in ("auto", "spark"):
        bs.score(model, lake, output=output, partition={"dt": "2026-01-02"}, reader=reader)
        assert {holds_int96(file.read_bytes()) for file in output.rglob("scores-*")} == {was_int96}
    assert spark.conf.get(TIMESTAMPS) == "INT96"

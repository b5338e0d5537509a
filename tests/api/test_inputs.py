"""A damaged or incomplete day stops the job by name, and both engines give one result."""

import logging
import os
import subprocess
import sys
from contextlib import ExitStack
from unittest.mock import MagicMock

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from made_up import customers, write_lake
from pyarrow import csv
from reading import read

import bayes_spark as bs
from bayes_spark.api import engines
from bayes_spark.api.inputs import open_input
from bayes_spark.features.schema import Hints
from bayes_spark.formats import local
from bayes_spark.options.reading import Reading

TABLE = customers(900, days=3)
OPTIONS = {"label": "churn", "classifier": "tan", "ignore": ["id", "dt"]}
DAY = "2026-01-02"


@pytest.fixture(params=["local", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@pytest.fixture(scope="module")
def model():
    return bs.train(TABLE, **OPTIONS)


@pytest.fixture
def lake(tmp_path):
    write_lake(TABLE, tmp_path / "lake")
    return tmp_path / "lake"


def file_of(lake):
    (file,) = (lake / f"dt={DAY}").iterdir()
    return file


def test_a_damaged_page_is_found_by_its_checksum(engine, tmp_path):
    file = tmp_path / "damaged.parquet"
    table = pa.table({"x": np.arange(4000.0)})
    pq.write_table(table, file, compression="none", use_dictionary=False, write_page_checksum=True)
    content = file.read_bytes()
    file.write_bytes(content[:8000] + bytes(4096) + content[12096:])
    for reader in ("auto", "spark") if engine == "spark" else ("auto",):
        with pytest.raises(bs.BayesError, match=r"damaged\.parquet") as raised:
            read(file, engine=engine, reader=reader)
        assert "Traceback" not in str(raised.value)


@pytest.mark.parametrize("content", [b"", b"PAR1 and no more"])
def test_an_empty_or_cut_file_is_named_and_blocks_no_other_day(engine, lake, content):
    file_of(lake).write_bytes(content)
    with pytest.raises(bs.BayesError, match=f"dt={DAY}/{file_of(lake).name}"):
        read(lake, engine=engine)
    assert len(read(lake, engine=engine, partition={"dt": "2026-01-03"}).rows) == 300


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_link_whose_target_is_gone_is_named_and_blocks_no_other_day(lake, tmp_path, is_folder):
    link = file_of(lake).parent if is_folder else file_of(lake)
    link.symlink_to(link.rename(tmp_path / "target"))
    assert len(read(lake, engine="local").rows) == 900
    (tmp_path / "target").rename(tmp_path / "moved")
    with pytest.raises(bs.BayesError, match=f"{link.name} is a link to nothing"):
        read(lake, engine="local")
    assert len(read(lake, engine="local", partition={"dt": "2026-01-03"}).rows) == 300


def test_an_empty_file_is_found_behind_a_dataframe_and_by_the_bytes_route(spark, lake):
    file_of(lake).write_bytes(b"")
    frame = spark.read.parquet(str(lake))
    for data in (frame, f"{lake}/{{dt={DAY},dt=2026-01-03}}"):
        with pytest.raises(bs.BayesError, match=f"dt={DAY}/.* is empty"):
            read(data, format="parquet")
    assert len(read(frame.where(f"dt != '{DAY}'")).rows) == 600


def test_a_day_that_lacks_a_column_is_refused_unless_allowed(engine, lake, model, tmp_path, caplog):
    pq.write_table(pq.ParquetFile(file_of(lake)).read().drop(["plan"]), file_of(lake))
    day = {"engine": engine, "partition": {"dt": DAY}}
    with pytest.raises(bs.BayesError, match=f'"plan".*dt={DAY}.*--allow-missing plan'):
        bs.score(model, lake, output=tmp_path / "scores", **day)
    assert not list((tmp_path / "scores").rglob("*.parquet"))

    summary = bs.score(model, lake, output=tmp_path / "scores", allow_missing="plan", **day)
    assert (summary["rows"], summary["input"]["absent_columns"]) == (300, ["plan"])
    with caplog.at_level(logging.WARNING, "bayes_spark"):
        bs.evaluate(model, lake, engine=engine)
    assert 'Column "plan" is not in 1 of the 3 files read' in " ".join(caplog.messages)


def test_an_allowed_column_is_unknown_wherever_the_input_lacks_it(model, tmp_path):
    without = TABLE.drop(["plan"])
    with pytest.raises(bs.BayesError, match='"plan"'):
        bs.score(model, without)
    csv.write_csv(without, tmp_path / "day.csv")
    scores = [
        bs.score(model, data, allow_missing=["plan"], engine="local")["probabilities"].to_pylist()
        for data in (without, without.to_reader(), tmp_path / "day.csv")
    ]
    assert (
        scores[0] == scores[1] == scores[2] != bs.score(model, TABLE)["probabilities"].to_pylist()
    )


def test_csv_files_that_lack_a_column_are_counted_in_a_warning(model, tmp_path, caplog):
    csv.write_csv(TABLE[:600], tmp_path / "a.csv")
    csv.write_csv(TABLE[600:].drop(["plan"]), tmp_path / "b.csv")
    scores = bs.score(model, tmp_path, engine="local")
    assert f'"plan" is not in 1 of the 2 files read, such as {tmp_path}/b.csv' in caplog.text
    assert scores["plan"].to_pylist() == TABLE["plan"].to_pylist()[:600] + [None] * 300


def test_a_field_that_one_day_lacks_within_a_struct_is_refused(tmp_path):
    homes = [{"city": "Oslo", "rooms": 2}, {"city": "Rome"}]
    for day, home in enumerate(homes):
        write_lake(pa.table({"home": [home], "dt": [day]}), tmp_path)
    day = {"expected": {"home.rooms": "integer"}, "partition": {"dt": 1}, "engine": "local"}
    with pytest.raises(bs.BayesError, match=r'"home\.rooms"'):
        read(tmp_path, **day)
    found = read(tmp_path, allow_missing=("home.rooms",), **day)
    assert found.tuples == [({"city": "Rome", "rooms": None}, 1)]


def test_both_engines_give_one_model_from_parquet_and_from_csv(engine, lake, model, tmp_path):
    csv.write_csv(TABLE, tmp_path / "all.csv")
    trained = bs.train(lake, engine=engine, **OPTIONS)
    assert trained.trained_on["engine"] == engine
    assert (
        trained.version
        == bs.train(
            pq.read_table(lake).drop(["dt"]).append_column("dt", TABLE.sort_by("dt")["dt"]),
            **OPTIONS,
        ).version
    )
    from_text = bs.train(tmp_path / "all.csv", engine=engine, **OPTIONS)
    np.testing.assert_allclose(from_text.predict_proba(TABLE), model.predict_proba(TABLE))


def test_the_number_of_threads_changes_nothing(lake, monkeypatch):
    versions = set()
    for count in (1, 3):
        monkeypatch.setattr(local, "threads", lambda count=count: count)
        assert read(lake, engine="local").tasks == count
        versions.add(bs.train(lake, engine="local", **OPTIONS).version)
    assert len(versions) == 1


def test_a_partition_of_an_ordinary_column_is_read_locally(tmp_path):
    csv.write_csv(TABLE, tmp_path / "all.csv")
    found = read(tmp_path / "all.csv", engine="local", partition={"DT": "2026-1-2"})
    assert (len(found.rows), found.origin["partition"]) == (300, {"dt": DAY})


def test_auto_says_which_engine_and_why(lake, monkeypatch, caplog):
    def chosen(data=lake, why="", **options):
        planned = engines.plan(data, Reading(**options), Hints(), lambda _: why, ExitStack())
        return getattr(planned.input, "engine", "spark"), planned.reason

    monkeypatch.setattr(engines, "asks_for_spark", lambda: "")
    monkeypatch.setattr(engines, "session", MagicMock)
    monkeypatch.setattr("bayes_spark.spark.inputs.plan_on_spark", lambda *_: None)
    assert chosen() == ("local", "the files are small and local")
    with caplog.at_level(logging.INFO, "bayes_spark"):
        read(lake)
    assert "the local engine, with no JVM, because the files are small" in caplog.text
    assert chosen(where="age > 1") == ("spark", "--where is Spark SQL")
    assert chosen("table:t") == ("spark", "the input is a catalog table or a query")
    assert chosen(why="the output is a table") == ("spark", "the output is a table")
    with pytest.raises(bs.BayesError, match=r"--where is Spark SQL\. Use --engine spark"):
        chosen(where="age > 1", engine="local")
    monkeypatch.setattr(local, "MOST_LOCAL_BYTES", 100)
    assert chosen() == ("spark", "the files hold more than 1 GiB")
    assert chosen(engine="local") == ("local", "--engine is local")


def test_an_active_session_keeps_the_work_on_spark(spark, lake):
    assert read(lake).origin["engine"] == "spark"


def test_the_commands_train_and_score_with_no_java(lake, tmp_path):
    bare = {"PATH": "", "PYTHONPATH": os.pathsep.join(sys.path)}
    shared = ["--input", lake, "--model", tmp_path / "model"]
    for command in (
        ["train", "--label", "churn", "--classifier", "naive"],
        ["score", "--output", tmp_path / "scores"],
    ):
        subprocess.run(
            [sys.executable, "-m", "bayes_spark", *command, *shared], env=bare, check=True
        )
    assert pq.read_table(tmp_path / "scores").num_rows == len(TABLE)


def test_streams_give_the_model_that_their_table_does(model, tmp_path):
    pq.write_table(TABLE, tmp_path / "all.parquet", row_group_size=100)
    dataset = ds.dataset(tmp_path / "all.parquet")
    for data in (dataset, dataset.scanner(), TABLE.to_reader(100)):
        trained = bs.train(data, **OPTIONS)
        assert (trained.version, trained.trained_on["passes"]) == (model.version, 2)


def test_a_stream_is_never_held_whole(tmp_path):
    most = []

    def batches():
        rng, before = np.random.default_rng(0), pa.total_allocated_bytes()
        for _ in range(24):
            most.append(pa.total_allocated_bytes() - before)
            x = rng.integers(9, size=200_000)
            yield pa.record_batch([pa.array(x % 4).cast("double"), x % 2], names=["x", "y"])

    schema = pa.schema({"x": pa.float64(), "y": pa.int64()})
    streams = [pa.RecordBatchReader.from_batches(schema, batches()) for _ in range(2)]
    model = bs.train(streams[0], label="y", classifier="naive")
    assert model.rows == 24 * 200_000
    assert max(most) < 6 * 200_000 * 8
    assert bs.score(model, streams[1], output=tmp_path / "scores")["rows"] == model.rows
    assert max(most) < 24 * 200_000 * 8  # a fifth of the scores


def test_a_streams_scores_are_written_and_rerun_as_those_of_a_path_are(model, lake, tmp_path):
    output, rows = tmp_path / "scores", ds.dataset(lake, partitioning="hive")
    assert bs.score(model, rows, output=output, top=9)["flagged"] == 9
    other = bs.train(TABLE, **OPTIONS | {"classifier": "naive"})
    bs.score(other, rows, output=output, partition={"dt": DAY}, threshold=0.5)
    scores = pq.read_table(output).sort_by("id")
    expected = [(other if day == DAY else model).version for day in scores["dt"].to_pylist()]
    assert (len(scores), scores["model_version"].to_pylist()) == (900, expected)
    for data, place, said in [
        (rows, lake, "holds or lies within the input"),
        (rows, "table:scores", "since the output is not a local path"),
        (TABLE, output, "since it is a table in memory"),
    ]:
        with pytest.raises(bs.BayesError, match=said):
            bs.score(model, data, output=place, overwrite=True)


def test_a_refused_run_or_a_rerun_leaves_duckdbs_connection_free(model, tmp_path):
    rows = pytest.importorskip("duckdb").connect().from_arrow(TABLE)
    with pytest.raises(bs.BayesError, match="lable") as _kept_as_by_a_notebook:
        bs.train(rows, label="lable")
    bs.save(model, tmp_path / "model")
    bs.score(model, rows, output=tmp_path / "scores")
    bs.save(bs.train(rows, **OPTIONS | {"classifier": "naive"}), tmp_path / "model")
    again = {"output": tmp_path / "scores", "same_version": True, "overwrite": True}
    summary = bs.score(tmp_path / "model", rows, **again)
    assert (summary["rows"], summary["model_version"]) == (900, model.version)


def test_a_lazy_polars_frames_batches_are_scored_to_files(model, tmp_path):
    pl = pytest.importorskip("polars", "1.34")
    rows = pl.from_arrow(TABLE).lazy().cast({"plan": pl.Categorical})
    bs.score(model, rows.collect_batches(), output=tmp_path / "scores")
    scores = pq.read_table(tmp_path / "scores").sort_by("id")
    assert scores["plan"] == TABLE["plan"]
    assert scores["prediction"].to_pylist() == model.predict(TABLE).tolist()


def test_a_file_that_is_rewritten_during_a_run_is_named(lake):
    with open_input(lake, Reading(engine="local")) as opened:
        pq.write_table(TABLE.slice(0, 5), file_of(lake))
        with pytest.raises(bs.BayesError, match=f"dt={DAY}/.* changed while it was being read"):
            list(opened.gather(["age"], lambda _, batches: list(batches)))

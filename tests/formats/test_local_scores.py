"""Scores that are written without a JVM, and their reruns by either engine."""

import json
import resource
from contextlib import ExitStack
from datetime import datetime, time, timezone
from decimal import Decimal
from unittest.mock import MagicMock

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from every_type import ARROW, ARROW_LEFT_OUT
from made_up import customers, write_lake
from pyarrow import csv, dataset

import bayes_spark as bs
from bayes_spark.api import outputs
from bayes_spark.options.reading import Reading
from bayes_spark.options.writing import Replacing

DAY_1, DAY_2 = {"dt": "2026-01-01"}, {"dt": "2026-01-02"}
FORMATS = ["parquet", "csv", "orc"]
NOTES = ['say "hi", then\nleave', "", None, "=1+1", "-5", "naïve"]
TABLE = (
    customers(60, days=2)
    .append_column("note", pa.array(NOTES * 10))
    .append_column("price", pa.array([Decimal("1.50")] * 60))
    .append_column("whole", pa.array([1.0, float("inf"), None] * 20))
    .append_column("tags", pa.array([[{"a": 1, "b": None}], [], None, [{"a": 2, "b": "x"}]] * 15))
)
TIMED = TABLE.append_column("at", [[datetime(2026, 1, 1, 9, 30, 0, 12, timezone.utc)] * 60])


@pytest.fixture(scope="module")
def models():
    options = {"label": "churn", "features": ["plan", "region", "age"]}
    return [bs.train(TABLE, **options, classifier=name) for name in ("naive", "tan")]


def lake_for(format, tmp_path):
    return write_lake(TABLE if format == "orc" else TIMED, tmp_path / "lake")


def stored(output, format):
    if format == "csv":
        convert = csv.ConvertOptions(
            column_types=TABLE.drop(["tags"]).append_column("tags", TABLE["note"]).schema,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        format = dataset.CsvFileFormat(csv.ParseOptions(newlines_in_values=True), None, convert)
    return dataset.dataset(output, format=format, partitioning="hive").to_table().sort_by("id")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", FORMATS)
def test_a_rerun_replaces_its_rows_alone_and_carries_the_others_unchanged(models, tmp_path, format):
    lake, output = lake_for(format, tmp_path), tmp_path / "scores"
    bs.score(models[0], lake, output=output, output_format=format, engine="local")
    before = stored(output, format)
    for scope in (DAY_2, DAY_1 | {"note": "-5"}, {"note": "=1+1"}):
        bs.score(models[1], lake, output=output, partition=scope, engine="local")
    after = stored(output, format)
    is_new = [i % 2 == 1 or i % 6 == 4 for i in range(60)]
    assert after["model_version"].to_pylist() == [models[new].version for new in is_new]
    is_old = [not new for new in is_new]
    assert after.filter(is_old) == before.filter(is_old)
    assert (output / "_SUCCESS").exists()


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_with_none_of_the_rows_is_left_alone(models, tmp_path, format):
    pq.write_table(TABLE, flat := tmp_path / "flat.parquet")
    options = {"output": tmp_path / "out", "output_format": format, "engine": "local"}
    bs.score(models[0], flat, partition=DAY_1, **options)
    (first,) = (tmp_path / "out").glob("scores-*")
    for model in models:
        bs.score(model, flat, partition=DAY_2, **options)
    assert first.exists()
    versions = stored(tmp_path / "out", format)["model_version"].to_pylist()
    assert versions == [models[i % 2].version for i in range(60)]


def test_rows_that_were_stored_without_the_key_are_not_doubled(models, tmp_path):
    lake, options = lake_for("orc", tmp_path), {"output": tmp_path / "out", "engine": "local"}
    bs.score(models[0], lake, keep_columns=["id"], **options)
    bs.score(models[0], lake, keep_columns=["id", "plan"], partition=DAY_2, **options)
    with pytest.raises(bs.BayesError, match="do not fit"):
        bs.score(models[0], lake, keep_columns="id", partition=DAY_1 | {"plan": "pro"}, **options)


def test_a_folder_that_loses_some_of_its_files_stays_marked_whole(models, tmp_path):
    lake, options = lake_for("orc", tmp_path), {"output": tmp_path / "out", "engine": "local"}
    for plan in ("pro", "basic"):
        bs.score(models[0], lake, partition={"plan": plan}, **options)
    second_day = write_lake(TABLE[1::2], tmp_path / "second")
    bs.score(models[0], second_day, partition={"plan": "pro"}, **options)
    assert set(pq.read_table(tmp_path / "out/dt=2026-01-01")["plan"].to_pylist()) == {"basic"}
    assert (tmp_path / "out/dt=2026-01-01/_SUCCESS").exists()


def test_csv_is_flat_and_holds_no_formula(models, tmp_path):
    output = tmp_path / "scores.csv"
    bs.score(models[0], lake_for("csv", tmp_path), output=output, reasons=1, engine="local")
    scores = stored(output, "csv")
    assert scores["note"].to_pylist()[:6] == [*NOTES[:3], "'=1+1", *NOTES[4:]]
    assert scores["p_yes"].to_pylist() == pytest.approx(models[0].predict_proba(TABLE)[:, 1])
    assert json.loads(scores["tags"][0].as_py()) == [{"a": 1}]
    named = {key for row in scores["reasons"] for r in json.loads(row.as_py()) for key in r}
    assert named == {"feature", "value", "evidence", "own_value"}
    assert scores["at"].cast(TIMED["at"].type) == TIMED["at"]


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("one", "other"),
    [({"DT": "2026-1-1"}, DAY_2), ({"note": "=1+1"}, {"note": None}), ({"id": "01"}, {"id": 2})],
)
def test_same_version_finds_the_version_of_those_rows(models, tmp_path, format, one, other):
    pq.write_table(TABLE, tmp_path / "flat.parquet")
    options = {"output": tmp_path / "out", "output_format": format, "same_version": True}

    def version_used(day):
        flat = tmp_path / "flat.parquet"
        return bs.score(tmp_path / "model", flat, partition=day, engine="local", **options)

    used = []
    for model, days in zip(models, ([one], [other, one]), strict=True):
        bs.save(model, tmp_path / "model")
        used += [version_used(day)["model_version"] for day in days]
    assert used == [models[0].version, models[1].version, models[0].version]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "has scores already"),
        ({"partition": DAY_1, "min_rows": 31}, "30 rows"),
        ({"partition": DAY_1, "max_score_drift": 0}, "scores have drifted"),
        ({"partition": {"dt": "2030-01-01"}}, "no rows"),
        ({"partition": {"plan": "pro"}, "keep_columns": ["id"]}, "do not fit"),
        ({"overwrite": True, "output_format": "orc"}, "Use --engine spark"),
        ({"overwrite": True, "output_format": "delta"}, "delta format"),
    ],
)
def test_a_refused_run_changes_nothing(models, tmp_path, options, message):
    lake, output = lake_for("parquet", tmp_path), tmp_path / "scores"
    bs.score(models[0], lake, output=output, engine="local")
    before = contents(output)
    with pytest.raises(bs.BayesError, match=message):
        bs.score(models[1], lake, output=output, engine="local", **options)
    assert contents(output) == before


def test_an_output_within_a_file_and_a_time_of_day_in_orc_are_refused(models, tmp_path):
    pq.write_table(TABLE.append_column("at", [[time(9)] * 60]), file := tmp_path / "rows.parquet")
    (tmp_path / "notes").touch()
    for output, said in (("notes/scores", "notes, a file"), ("scores.orc", '"at" is time')):
        with pytest.raises(bs.BayesError, match=said):
            bs.score(models[0], file, output=tmp_path / output, engine="local")


@pytest.mark.parametrize(
    "name", [n for n in ("duration_s", "list_view") if n in ARROW | ARROW_LEFT_OUT]
)
def test_durations_and_list_views_are_kept_and_carried(models, tmp_path, name):
    column, output = (ARROW | ARROW_LEFT_OUT)[name], tmp_path / "scores"
    table = TABLE.append_column("kept", column)
    bs.score(models[0], table.to_reader(), output=output)
    before = stored(output, "parquet")["kept"]
    bs.score(models[1], table.to_reader(), output=output, partition=DAY_2)
    assert stored(output, "parquet")["kept"] == before and before.null_count == 0


@pytest.mark.parametrize(
    "column",
    [
        pc.run_end_encode(pa.array([1] * 60)),
        pa.UnionArray.from_sparse(pa.array([0] * 60, pa.int8()), [pa.array([1] * 60)]),
        pa.array([[pa.MonthDayNano([1, 1, 1])]] * 60),
    ],
    ids=["run_end", "union", "list_of_intervals"],
)
def test_a_column_that_no_file_can_hold_is_named_and_can_be_left_out(models, tmp_path, column):
    table, output = TABLE.append_column("odd", column), tmp_path / "scores"
    with pytest.raises(bs.BayesError, match=r'"odd" .* --keep-columns'):
        bs.score(models[0], table.to_reader(), output=output)
    bs.score(models[0], table.to_reader(), output=output, keep_columns=["id"])
    assert len(pq.read_table(output)) == 60


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_is_named_and_what_was_staged_is_removed(models, tmp_path, format):
    lake, output = write_lake(customers(6000, days=2), tmp_path / "lake"), tmp_path / "scores"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(bs.BayesError, match="no room to write"), ExitStack() as restoring:
        restoring.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, limits[1]))
        bs.score(models[0], lake, output=output, output_format=format, engine="local")
    assert not contents(output)


def test_the_input_is_not_written_over(models, tmp_path):
    lake = lake_for("parquet", tmp_path)
    with pytest.raises(bs.BayesError, match="within the input"):
        bs.score(models[0], lake, output=f"{lake}/scores", engine="local")


@pytest.mark.parametrize("format", FORMATS)
def test_either_engine_reruns_the_others_output(spark, models, tmp_path, format):
    lake, found = lake_for(format, tmp_path), []
    for first, second in [("local", "spark"), ("spark", "local")]:
        options = {"output": tmp_path / first, "output_format": format}
        bs.score(models[0], lake, engine=first, **options)
        bs.score(models[1], lake, engine=second, partition=DAY_2 | {"plan": "basic"}, **options)
        as_csv = {"header": True, "multiLine": True, "escape": '"', "inferSchema": True}
        scores = spark.read.load(str(tmp_path / first), format, **as_csv)
        found.append((scores.dtypes, sorted(scores.collect())))
    assert found[0] == found[1]
    assert [row.id for row in found[0][1]] == list(range(60))
    assert {row.model_version for row in found[0][1]} == {model.version for model in models}


@pytest.mark.parametrize(("data", "where"), [("table:t", None), ("hdfs:/t", None), ("t", "x > 1")])
def test_spark_finds_the_output_of_what_only_it_reads(monkeypatch, tmp_path, data, where):
    """A path without a scheme is on its default file system, which only a session knows."""
    monkeypatch.setattr(outputs, "asks_for_spark", lambda: "")
    monkeypatch.setattr(outputs, "session", MagicMock)
    monkeypatch.setattr("bayes_spark.spark.write.outputs.open_destination", opener := MagicMock())
    with outputs.open_output(str(tmp_path), data, Reading(where=where), Replacing()) as found:
        assert found is opener.return_value

"""What `score` replaces in a folder of files."""

import shutil
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from made_up import customers, write_lake
from pyarrow import csv, dataset

import bayes_spark as bs
from bayes_spark.storage.files import LocalFolder

TABLE = customers(300, days=3, missing=0)
DAY_1, DAY_2 = {"dt": "2026-01-01"}, {"dt": "2026-01-02"}


@pytest.fixture(scope="module")
def models():
    return [bs.train(TABLE, label="churn", classifier=name) for name in ("naive", "tan")]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(TABLE, tmp_path_factory.mktemp("lake"), by=["dt", "region"])


@pytest.fixture(scope="module")
def first_run(spark, models, lake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first") / "scores"
    for day in (DAY_1, DAY_2):
        bs.score(models[0], lake, output=folder, partition=day)
    return folder


@pytest.fixture
def output(first_run, tmp_path):
    """Days 1 and 2, scored by the first model."""
    return Path(shutil.copytree(first_run, tmp_path / "scores"))


def versions_by_id(folder, format="parquet"):
    scores = dataset.dataset(folder, format=format, partitioning="hive").to_table()
    found = dict(zip(scores["id"].to_pylist(), scores["model_version"].to_pylist(), strict=True))
    assert len(found) == len(scores), "a row is there twice"
    return found


def expected(*model_of_day, table=TABLE):
    rows = zip(table["id"].to_pylist(), table["dt"].to_pylist(), strict=True)
    return {i: model_of_day[d.day - 1].version for i, d in rows if d.day <= len(model_of_day)}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_rerun_replaces_its_day_alone_even_where_a_region_has_vanished(models, output, tmp_path):
    gone = pc.and_(pc.equal(TABLE["region"], "east"), pc.equal(TABLE["dt"], date(2026, 1, 2)))
    table = TABLE.filter(pc.invert(gone))
    lake = write_lake(table, tmp_path / "lake", by=["dt", "region"])
    summary = bs.score(models[1], lake, output=output, partition={"DT": "2026-1-2"})
    assert versions_by_id(output) == expected(*models, table=table)
    assert not (output / "dt=2026-01-02" / "region=east").exists()
    assert (output / "_SUCCESS").exists()
    assert summary["rows"] == 100 - pc.sum(gone).as_py()
    stored = output / "_bayes_spark" / "summaries" / "dt=2026-01-02,region=west.json"
    assert models[1].version in stored.read_text()


def test_replacing_everything_needs_overwrite(models, lake, output):
    before = contents(output)
    for options in ({}, {"partition": DAY_1, "where": "age > 30"}):
        with pytest.raises(bs.BayesError, match="--overwrite"):
            bs.score(models[1], lake, output=output, **options)
    assert contents(output) == before
    bs.score(models[1], lake, output=output, overwrite=True, output_format="orc")
    assert versions_by_id(output, "orc") == expected(*[models[1]] * 3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"partition": {"dt": "2026-03-01"}}, bs.BayesError, "no rows"),
        ({"partition": {"dt": "soon"}}, bs.BayesError, "is date"),
        ({"partition": {"dt": "2026-01"}}, bs.BayesError, "whole date"),
        ({"partition": DAY_1, "min_rows": 101}, bs.GuardError, "100 rows"),
        ({"partition": DAY_1, "output_format": "orc"}, bs.BayesError, "do not fit"),
    ],
)
def test_a_refused_run_changes_nothing(models, lake, output, options, error, message):
    before = contents(output)
    with pytest.raises(error, match=message):
        bs.score(models[1], lake, output=output, **options)
    assert contents(output) == before


def test_a_place_that_holds_other_data_or_the_input_is_refused(spark, models, lake, tmp_path):
    other = write_lake(TABLE, tmp_path / "other")
    before = contents(other) | contents(lake)
    with pytest.raises(bs.BayesError, match="something other than"):
        bs.score(models[0], lake, output=other, overwrite=True)
    for data in (lake, spark.read.parquet(lake)):
        for place in (lake, Path(lake).parent):
            with pytest.raises(bs.BayesError, match="the input"):
                bs.score(models[0], data, output=place, overwrite=True)
    assert contents(other) | contents(lake) == before


@pytest.mark.parametrize("step", ["create", "delete", "move", "write"])
def test_a_run_that_dies_is_undone_or_finished_by_the_next(models, lake, output, monkeypatch, step):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalFolder, step, die)
        bs.score(models[1], lake, output=output, partition=DAY_2)
    if (output / "_SUCCESS").exists():
        assert versions_by_id(output) == expected(models[0], models[0])
    with pytest.raises(bs.BayesError, match="--overwrite"):
        bs.score(models[1], lake, output=output)
    assert versions_by_id(output) == expected(models[0], models[step != "create"])
    assert (output / "_SUCCESS").exists()


def test_a_key_that_names_no_folder_replaces_only_its_rows(spark, models, tmp_path):
    pq.write_table(TABLE, tmp_path / "flat.parquet")
    for model, day in [(models[0], DAY_1), (models[0], DAY_2), (models[1], DAY_2)]:
        options = {"partition": day, "keep_columns": ["id"]}
        bs.score(model, tmp_path / "flat.parquet", output=tmp_path / "out", **options)
    assert versions_by_id(tmp_path / "out") == expected(*models)


def test_csv_has_a_column_for_each_class_and_folders_keep_their_spelling(spark, models, tmp_path):
    table = TABLE.append_column("zip", pa.array(["00123", "00456", None] * 100))
    lake = write_lake(table, tmp_path / "lake", by=["zip"])
    summary = bs.score(models[0], lake, output=tmp_path / "out", output_format="csv")
    assert summary["partitions"] == ["zip=00123", "zip=00456", "zip=null"]
    (file,) = (tmp_path / "out" / "zip=00123").glob("*.csv")
    scores = csv.read_csv(file).sort_by("id")
    assert scores["p_yes"].to_pylist() == pytest.approx(models[0].predict_proba(TABLE)[::3, 1])


def test_carried_rows_never_lose_a_column(models, lake, output):
    bs.score(models[0], lake, output=output, partition=DAY_2, keep_columns=["id", "plan"])
    before, part = contents(output), DAY_1 | {"plan": "pro"}
    with pytest.raises(bs.BayesError, match=r"do not fit.*spend"):
        bs.score(models[1], lake, output=output, partition=part, keep_columns=["id"])
    assert contents(output) == before


def test_keys_that_look_like_formulas_replace_their_rows_in_csv(spark, models, tmp_path):
    table = TABLE.slice(0, 6).append_column("channel", [["@web"] * 6])
    table = table.append_column("tz", [["-05:00", "Z"] * 3])
    lake, output = write_lake(table, tmp_path / "lake", by=["channel"]), tmp_path / "out.csv"
    bs.score(models[0], lake, output=output)
    bs.score(models[1], lake, output=output, partition={"channel": "@web", "tz": "-05:00"})
    assert versions_by_id(output, "csv") == {i: models[1 - i % 2].version for i in range(6)}
    assert (output / "channel=@web").is_dir()


def test_a_day_lists_the_other_days_once(models, lake, output, monkeypatch):
    children, listed = LocalFolder.children, []

    def counted(folder, path=""):
        listed.append(folder.root / path)
        return children(folder, path)

    monkeypatch.setattr(LocalFolder, "children", counted)
    bs.score(models[1], lake, output=output, partition=DAY_2)
    assert listed.count(output / "dt=2026-01-01") == 1


@pytest.mark.parametrize("place", ["new/dt=2026-01-02", "scores/dt=2026-01-02", "scores/a/b"])
def test_an_output_that_would_be_part_of_a_table_is_refused(models, lake, output, place):
    before = contents(output.parent)
    with pytest.raises(bs.BayesError, match=f"table's root, .*/{place.partition('/')[0]},"):
        bs.score(models[1], lake, output=output.parent / place, partition=DAY_2)
    assert contents(output.parent) == before


def test_compressed_csv_is_named_for_its_codec(spark, models, tmp_path):
    prefix = "mapreduce.output.fileoutputformat.compress"
    settings = {prefix: "true", f"{prefix}.codec": "org.apache.hadoop.io.compress.GzipCodec"}
    pq.write_table(TABLE, tmp_path / "flat.parquet")
    try:
        for key, value in settings.items():
            spark.conf.set(key, value)
        bs.score(models[0], tmp_path / "flat.parquet", output=tmp_path / "out.csv")
    finally:
        for key in settings:
            spark.conf.unset(key)
    (file,) = (tmp_path / "out.csv").glob("scores-*")
    assert file.name.endswith(".csv.gz")
    assert len(csv.read_csv(file)) == len(TABLE)

"""Every route of both engines gives the rows that were written, and filters as Spark does."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lakes import INSTANTS, comparable, write_seeded_lake
from pyarrow import orc
from pyspark.sql import functions as F
from reading import assert_read_as_spark_does, own_storage, read, settings

import bayes_spark as bs
from bayes_spark.features.predicates import conjuncts
from bayes_spark.spark import runner
from bayes_spark.spark.read import routes

ROUTES = {"auto": "direct", "bytes": "bytes", "spark": "DataFrame"}
LEFT_TO_SPARK = ["DataFrame"] * 3


@pytest.mark.parametrize("format", ["parquet", "orc"])
@pytest.mark.parametrize("seed", range(25))
def test_the_local_engine_reads_what_was_written(tmp_path, seed, format):
    rows = write_seeded_lake(tmp_path, seed, format)
    assert comparable(read(tmp_path, engine="local").rows) == rows
    key = rows[-1]["k"]
    found = read(tmp_path, engine="local", partition={"K": key}, only=["id"])
    assert comparable(found.rows) == [{"id": row["id"]} for row in rows if row["k"] == key]


@pytest.mark.parametrize(("seed", "format"), [(0, "parquet"), (3, "parquet"), (4, "orc")])
def test_every_route_on_spark_reads_what_was_written(spark, tmp_path, monkeypatch, seed, format):
    rows = write_seeded_lake(tmp_path, seed, format)
    monkeypatch.setattr(routes, "FEW_FILES", seed)  # With 0, tasks read the footers.
    if seed:  # These come to the bytes route as large files do.
        monkeypatch.setattr(routes, "LARGEST_WHOLE_BYTES", 100)
    schema = read(tmp_path, engine="local").schema
    for reader, source in ROUTES.items():
        found = read(tmp_path, reader=reader)
        assert (found.origin["source"], found.schema) == (source, schema)
        assert comparable(found.rows) == rows


def test_every_route_refuses_a_column_whose_types_do_not_fit(spark, tmp_path):
    write_seeded_lake(tmp_path, 0)
    pq.write_table(pa.table({"id": [-1], "ratio": ["half"]}), tmp_path / "k=1/late.parquet")
    for options in ({"engine": "local"}, *({"reader": reader} for reader in ROUTES)):
        with pytest.raises(bs.BayesError, match='"ratio"'):
            read(tmp_path, only=["ratio"], **options)


def test_a_large_file_that_spark_fetches_in_many_splits_is_put_together(
    spark, tmp_path, monkeypatch
):
    rng = np.random.default_rng(0)
    table = pa.table({"id": range(20_000), "noise": rng.integers(2**63, size=20_000)})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=7000)
    monkeypatch.setattr(routes, "LARGEST_WHOLE_BYTES", 100)
    with settings(spark, {"spark.sql.files.maxPartitionBytes": "30001"}):
        assert read(tmp_path, reader="bytes").rows == table.to_pylist()
    monkeypatch.setattr(routes, "MOST_LARGE_FILES", 0)
    assert read(tmp_path, reader="bytes", only=["id"]).origin["source"] == "DataFrame"


def test_large_files_that_spark_fetches_each_have_a_task(spark, tmp_path, monkeypatch):
    for number in range(3):
        pq.write_table(pa.table({"id": [number]}), tmp_path / f"{number}.parquet")
    monkeypatch.setattr(routes, "LARGEST_WHOLE_BYTES", 100)
    found = read(tmp_path, reader="bytes")
    assert (found.origin["source"], found.tasks, found.tuples) == ("bytes", 3, [(0,), (1,), (2,)])


def test_orc_columns_are_matched_by_position_where_spark_is_told_to(spark, tmp_path):
    for day, names in enumerate(["ab", "ba"]):
        (tmp_path / f"day={day}").mkdir()
        orc.write_table(pa.table([[1], [2]], list(names)), tmp_path / f"day={day}/rows.orc")
    positional, path = {"orc.force.positional.evolution": "true"}, str(tmp_path)
    frame = spark.read.options(**positional).orc(path)
    rows = assert_read_as_spark_does(frame, frame, LEFT_TO_SPARK)
    assert rows == [(1, 2, 0), (1, 2, 1)]
    with settings(spark, positional):
        frame = spark.read.orc(path)
        for data in (frame, path):
            assert read(data, only=frame.columns).tuples == rows
        for day in (0, 1):
            assert read(path, only=frame.columns, partition={"day": day}).tuples == [rows[day]]


def test_parquet_columns_are_matched_by_id_where_spark_is_told_to(spark, tmp_path):
    for names in ("ab", "ba"):
        columns = [F.lit(n).alias(names[n - 1], metadata={"parquet.field.id": n}) for n in (1, 2)]
        spark.range(1, numPartitions=1).select(columns).write.parquet(str(tmp_path), "append")
    with settings(spark, {"spark.sql.parquet.fieldId.read.enabled": "true"}):
        frame = spark.read.parquet(str(tmp_path))
        for data in (frame, tmp_path):
            assert read(data, only=frame.columns).tuples == [(1, 2), (1, 2)]


def test_files_that_the_sessions_path_filter_rejects_are_not_read(spark, tmp_path):
    for number, name in enumerate(["kept", "_version=1"]):
        pq.write_table(pa.table({"id": [number]}), tmp_path / f"{name}.parquet")
    assert read(tmp_path).tuples == [(0,), (1,)]
    hidden = "org.apache.parquet.hadoop.util.HiddenFileFilter"
    with settings(spark, {"mapreduce.input.pathFilter.class": hidden}):
        assert assert_read_as_spark_does(tmp_path, spark.read.parquet(str(tmp_path))) == [(0,)]


def test_a_setting_that_retypes_a_column_leaves_only_that_one_to_spark(spark, tmp_path):
    pq.write_table(pa.table({"id": [1], "raw": [b"a"]}), tmp_path / "a.parquet", store_schema=False)
    with settings(spark, {"spark.sql.parquet.binaryAsString": "true"}):
        assert read(tmp_path).tuples == [(1, "a")]
        assert read(tmp_path, only=["id"]).origin["source"] == "direct"


def test_every_reader_of_a_frame_refuses_a_page_that_fails_its_checksum(spark, tmp_path):
    file, before = tmp_path / "a.parquet", spark.sql("SET").collect()
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"word": ["intact"]}), file, use_dictionary=False, **options)
    file.write_bytes(file.read_bytes().replace(b"intact", b"broken"))
    for reader in ROUTES:
        with pytest.raises(bs.BayesError, match=r"a\.parquet"):
            read(spark.read.parquet(str(file)), reader=reader)
    assert spark.sql("SET").collect() == before


def test_storage_that_only_a_tables_own_settings_reach_is_read_by_spark(spark, tmp_path):
    (tmp_path / "t/at=2026-01-01 10%3A00%3A00").mkdir(parents=True)
    pq.write_table(pa.table({"id": [1, 2]}), tmp_path / "t/at=2026-01-01 10%3A00%3A00/a.parquet")
    frame = spark.read.options(**own_storage("own", tmp_path)).parquet("viewfs://own/data/t")
    assert assert_read_as_spark_does(frame, frame.select("id"), LEFT_TO_SPARK) == [(1,), (2,)]


def test_folders_that_only_spark_lists_are_read_as_it_reads_them(spark, tmp_path):
    for number, folder in enumerate(["dt=1", "DT=2", "."]):
        (tmp_path / folder).mkdir(exist_ok=True)
        pq.write_table(pa.table({"id": [number]}), tmp_path / folder / "a.parquet")
    expected = sorted(map(tuple, spark.read.parquet(str(tmp_path)).collect()))
    assert read(tmp_path).tuples == expected == [(0, 1), (1, 2)]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    root = tmp_path_factory.mktemp("a lake 100%")
    for day in (1, 2, 3):
        ids = range(1000 * day, 1000 * day + 300)
        table = {
            "id": ids,
            "x": [(0.5, None, float("nan"), -1.0, 2.0)[i % 5] for i in ids],
            "Word": [("a", "A", None, "b")[i % 4] for i in ids],
            "at": [INSTANTS[i % 3] for i in ids],
            "telling": [i % 4 / 2 for i in ids],
        }
        (root / f"day={day}").mkdir()
        pq.write_table(pa.table(table), root / f"day={day}/a.parquet", row_group_size=70)
    return str(root)


@pytest.mark.parametrize(
    ("where", "reader"),
    [
        ("x > 1 AND day != 2 AND WORD != 'a'", "auto"),
        ("NOT (WORD = 'a') AND x > 1 OR day = 3 AND to_date(at) = '2026-05-31'", "bytes"),
        ("to_date(at) = '2026-05-31' AND id % 1000 > 150", "auto"),
        ("day > 1 AND day < 3", "auto"),
        ("id < 0", "auto"),
    ],
)
def test_a_filter_keeps_the_route_and_has_sparks_meaning(spark, awkward, where, reader):
    expected = sorted(spark.read.parquet(awkward).where(where).select("id").collect())
    found = read(awkward, where=where, reader=reader, only=["id"])
    assert found.origin["source"] == ROUTES[reader]
    assert sorted(found.tuples) == list(map(tuple, expected))
    assert bool(expected) == (where != "id < 0")


@pytest.mark.parametrize(
    "where",
    [
        "x > 0.5 AND WORD != 'a' AND id <= 3100",
        "x != 2 AND at >= '2026-05-31 22:00:00.005' AND word IS NULL",
        "NOT (day = 1 OR x >= 0.5) AND Word < 'b' AND telling = 0",
    ],
)
def test_a_plain_comparison_has_sparks_meaning_without_a_job(spark, awkward, monkeypatch, where):
    monkeypatch.delattr(runner, "masked")
    frame = spark.read.parquet(awkward).where(where)
    expected = sorted((row.id,) for row in frame.collect())
    assert expected
    for found in (read(awkward, where=where, only=["id"]), read(frame, only=["id"])):
        assert (found.origin["source"], found.tuples) == ("direct", expected)


def test_a_random_filter_gives_every_pass_the_same_rows(spark, awkward):
    model = bs.train(
        awkward, label="Word", features=["x", "telling"], classifier="tan", where="rand() < 0.5"
    )
    assert (model.trained_on["source"], model.trained_on["passes"]) == ("direct", 2)
    assert 250 < model.rows == model.margins[0].counts.sum() < 425


def test_files_that_differ_in_timestamp_unit_are_read_alike_or_refused_alike(spark, tmp_path):
    for number, unit in enumerate(["us", "ns"]):
        at = pa.array(INSTANTS[:1], pa.timestamp(unit, "UTC"))
        pq.write_table(pa.table({"id": [number], "at": at}), tmp_path / f"{number}.parquet")
    for reader in ("auto", "spark"):
        found = read(tmp_path, reader=reader, where="year(at) = 2026")
        assert found.tuples == [(0, INSTANTS[0]), (1, INSTANTS[0])]
        with pytest.raises(bs.BayesError, match=r"1\.parquet|NANOS"):
            read(spark.read.parquet(str(tmp_path)), reader=reader)


@pytest.mark.parametrize(
    ("predicate", "terms"),
    [
        ("a = 1 AND (b = 2 or c = 3)", ["a = 1", "(b = 2 or c = 3)"]),
        ("a between 1 and 2 and b = 'x and y'", ["a between 1 and 2", "b = 'x and y'"]),
        ("a = 1 and b = 2 or c = 3", ["a = 1 and b = 2 or c = 3"]),
    ],
)
def test_only_terms_that_must_hold_prune_partitions(predicate, terms):
    assert conjuncts(predicate) == terms

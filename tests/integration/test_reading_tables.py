"""Delta and Iceberg tables as input."""

import os
import sys
from dataclasses import replace

import pytest
from pyspark.sql import functions as F
from reading import assert_read_as_spark_does, own_storage, read, settings

import bayes_spark as bs
from bayes_spark.features.schema import Hints
from bayes_spark.options.reading import Reading
from bayes_spark.spark import runner
from bayes_spark.spark.failures import plain_errors
from bayes_spark.spark.inputs import plan_on_spark
from bayes_spark.spark.read import plan_filters
from tests.integration.cases import DAY_1, TRAINING
from tests.integration.servers import ROOT, run

pytestmark = pytest.mark.integration

DELETED = "id % 7 = 0"


def create(lake, plain, name, format, **properties):
    writer = lake.read.parquet(plain).writeTo(name).using(format).partitionedBy(F.col("dt"))
    for key, value in properties.items():
        writer = writer.tableProperty(key, value)
    writer.create()


def location(lake, name):
    details = lake.sql(f"DESCRIBE TABLE EXTENDED {name}")
    return details.where("col_name = 'Location'").first()[1]


def as_parquet(rows, folder):
    rows.write.partitionBy("dt").parquet(str(folder))
    return bs.train(folder, **TRAINING)


def test_delta_is_read_directly_with_and_without_deletion_vectors(
    lake, plain, tmp_path, monkeypatch
):
    create(lake, plain, "vectors", "delta", **{"delta.enableDeletionVectors": "true"})
    path = location(lake, "vectors")
    whole = bs.train(path, **TRAINING)
    assert whole.version == bs.train(plain, **TRAINING).version
    assert (whole.trained_on["source"], whole.trained_on["snapshot"]) == ("direct", "0")

    lake.sql(f"DELETE FROM vectors WHERE {DELETED}")
    expected = as_parquet(lake.read.parquet(plain).where(f"NOT {DELETED}"), tmp_path / "left")
    with monkeypatch.context() as patch:  # The driver loads a few vectors, and Spark applies more.
        patch.delattr(runner, "masked")
        models = [bs.train(path, **TRAINING)]
        older = lake.table("vectors").where("age > 30").select("id")
        assert_read_as_spark_does("table:vectors", older, where="age > 30")
    monkeypatch.setattr(plan_filters, "MOST_VECTORS", 0)
    for model in (*models, bs.train("table:vectors", **TRAINING)):
        assert model.version == expected.version != whole.version
        assert (model.trained_on["source"], model.trained_on["snapshot"]) == ("direct", "1")


def test_the_direct_source_leaves_out_files_that_delta_has_removed(lake, plain):
    create(lake, plain, "rewritten", "delta")
    lake.sql(f"DELETE FROM rewritten WHERE {DELETED}")

    model = bs.train("table:rewritten", **TRAINING, partition={"dt": DAY_1})

    assert model.trained_on["source"] == "direct"
    assert model.rows == lake.read.parquet(plain).where(f"NOT {DELETED} AND dt = '{DAY_1}'").count()


def test_delta_with_two_columns_renamed_to_each_other_is_read_directly(lake, plain, tmp_path):
    create(lake, plain, "mapped", "delta")
    lake.sql("ALTER TABLE mapped SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')")
    rows = lake.read.parquet(plain)
    for old, new in (("plan", "spare"), ("region", "plan"), ("spare", "region")):
        lake.sql(f"ALTER TABLE mapped RENAME COLUMN {old} TO {new}")
        rows = rows.withColumnRenamed(old, new)

    model = bs.train("table:mapped", **TRAINING)

    assert model.trained_on["source"] == "direct"
    assert model.version == as_parquet(rows, tmp_path / "swapped").version


def test_iceberg_with_deletes_and_a_renamed_column_trains_as_its_rows_do(lake, plain, tmp_path):
    create(lake, plain, "ice.db.renamed", "iceberg", **{"write.delete.mode": "merge-on-read"})
    lake.sql(f"DELETE FROM ice.db.renamed WHERE {DELETED}")
    lake.sql("ALTER TABLE ice.db.renamed RENAME COLUMN plan TO tariff")
    assert lake.table("ice.db.renamed.delete_files").count() > 0
    snapshot = lake.table("ice.db.renamed.refs").first().snapshot_id

    rows = lake.read.parquet(plain).where(f"NOT {DELETED}").withColumnRenamed("plan", "tariff")
    expected = as_parquet(rows, tmp_path / "left")
    for address in ("table:ice.db.renamed", location(lake, "ice.db.renamed")):
        model = bs.train(address, **TRAINING)
        assert model.version == expected.version
        assert model.trained_on["snapshot"] == str(snapshot)
        assert model.trained_on["source"] == "direct"


def test_iceberg_follows_field_ids_hidden_partitions_and_filters(lake):
    name, columns = "ice.db.evolved", "(id INT, a STRING, at TIMESTAMP)"
    lake.sql(f"CREATE TABLE {name} {columns} USING iceberg PARTITIONED BY (days(at))")
    lake.sql(
        f"INSERT INTO {name} VALUES (1, 'old', TIMESTAMP '2026-01-01 10:00'), (2, 'old', NULL)"
    )
    lake.sql(f"ALTER TABLE {name} DROP COLUMN a")
    lake.sql(f"ALTER TABLE {name} ADD COLUMN a STRING")
    lake.sql(f"INSERT INTO {name} VALUES (3, TIMESTAMP '2026-01-02 10:00', 'new')")

    rows = {None: [(1, None), (2, None), (3, "new")], "at < '2026-01-01 11:00'": [(1, None)]}
    for where, expected in rows.items():
        found = read(f"table:{name}", only=["id", "a"], where=where)
        assert (found.origin["source"], found.tuples) == ("direct", expected)
    with pytest.raises(bs.BayesError, match="--allow-missing a"):
        read(f"table:{name}", {"a": "string"}, where="at < '2026-01-02'")
    found = read(f"sql:SELECT operation FROM {name}.snapshots")
    assert (found.origin["source"], found.tuples) == ("DataFrame", [("append",)] * 2)


def test_an_iceberg_table_has_todays_columns_before_its_next_commit(lake):
    name = "ice.db.altered"
    lake.sql(f"CREATE TABLE {name} (id INT, a STRING) USING iceberg")
    lake.sql(f"INSERT INTO {name} VALUES (1, 'old')")
    lake.sql(f"ALTER TABLE {name} DROP COLUMN a")
    lake.sql(f"ALTER TABLE {name} ADD COLUMN a STRING")
    assert assert_read_as_spark_does(f"table:{name}", lake.table(name)) == [(1, None)]
    lake.sql("USE ice.db")
    try:
        assert read("table:altered").tuples == [(1, None)]
    finally:
        lake.sql("USE spark_catalog.default")

    opened = plan_on_spark(lake, f"table:{name}", Reading(), Hints())
    lake.sql(f"INSERT INTO {name} VALUES (2, 'new')")
    for source in (opened, replace(opened, declined="the test asks")):
        with pytest.raises(bs.ConflictError, match=r"altered changed .* again\.$"), plain_errors():
            list(source.select(["id"]).gather(["id"], lambda _, rows: list(rows)))


def test_storage_that_only_a_catalogs_own_settings_reach_is_read_by_spark(lake, tmp_path):
    own = {f"hadoop.{key}": value for key, value in own_storage("own", tmp_path).items()}
    own |= {"type": "hadoop", "warehouse": "viewfs://own/data/warehouse"}
    catalog = {f"spark.sql.catalog.own.{key}": value for key, value in own.items()}
    with settings(
        lake, catalog | {"spark.sql.catalog.own": lake.conf.get("spark.sql.catalog.ice")}
    ):
        lake.sql("CREATE TABLE own.db.t USING iceberg AS SELECT 1 AS id")
        rows = assert_read_as_spark_does(
            "table:own.db.t", lake.table("own.db.t"), ["DataFrame"] * 3
        )
    assert rows == [(1,)]


@pytest.mark.parametrize(("name", "format"), [("growing", "delta"), ("ice.db.growing", "iceberg")])
def test_a_commit_after_opening_is_not_read_and_files_are_not_read_around_the_log(
    lake, plain, name, format
):
    create(lake, plain, name, format)
    path = location(lake, name)
    opened = [
        plan_on_spark(lake, address, Reading(), Hints()) for address in (f"table:{name}", path)
    ]

    lake.read.parquet(plain).writeTo(name).append()

    for table in opened:
        assert table.schema.partition_columns == ("dt",)
        for source in (table, replace(table, declined="the test asks")):
            counts = source.select(["id"]).gather(["id"], lambda _, rows: sum(map(len, rows)))
            assert sum(counts) == 600
    assert len(read(path, only=["id"]).rows) == 1200
    assert lake.sql("SET").where("key LIKE '%bayes_spark%'").isEmpty()
    folder = f"{path}/dt={DAY_1}" if format == "delta" else f"{path}/data/dt={DAY_1}"
    with pytest.raises(bs.BayesError, match=f"part of a table in {format} format"):
        bs.train(folder, **TRAINING)
    with pytest.raises(bs.BayesError, match="deleted rows"):
        bs.train(path, **TRAINING, format="parquet")


def test_a_hive_site_file_on_the_classpath_brings_hives_catalog(tmp_path):
    (tmp_path / "hive-site.xml").write_text("<configuration/>")
    program = (
        "from bayes_spark.spark.session import session;"
        "print(session().conf.get('spark.sql.catalogImplementation'))"
    )
    variables = os.environ | {"HADOOP_CONF_DIR": str(tmp_path)}
    assert run([sys.executable, "-c", program], cwd=ROOT, env=variables).split()[-1] == "hive"

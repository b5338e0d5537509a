"""Delta, Iceberg and catalog tables as output."""

import json
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from made_up import customers, write_lake
from pyspark.sql import functions as F

import bayes_spark as bs
from bayes_spark.errors import ConflictError, GuardError
from bayes_spark.spark.catalog import delta, iceberg
from bayes_spark.spark.catalog.connectors import CONNECTORS
from bayes_spark.spark.catalog.metadata import look_up
from tests.integration.cases import DAY_1, DAY_2, rows_of

pytestmark = pytest.mark.integration


@dataclass
class Output:
    lake: object
    address: str
    format: str
    name: str

    def rows(self):
        return rows_of(self.lake.table(self.name))

    def commits(self):
        if self.format == "delta":
            return self.lake.sql(f"DESCRIBE HISTORY {self.name}").count()
        return self.lake.table(f"{self.name}.snapshots").count()

    def summaries(self):
        root = Path(look_up(self.lake, self.name).location.removeprefix("file:"))
        files = (root / "_bayes_spark/summaries").iterdir()
        return {file.stem: json.loads(file.read_text()) for file in files}


@pytest.fixture
def output(request, lake, tmp_path):
    format, by = request.param.split(" by ")
    if by == "path":
        path = tmp_path / "scores"
        return Output(lake, str(path), format, CONNECTORS[format].name_of(lake, f"file:{path}"))
    name = ("ice.db." if format == "iceberg" else "") + tmp_path.name
    return Output(lake, f"table:{name}", format, name)


@contextmanager
def setting(lake, key, value):
    lake.conf.set(key, value)
    try:
        yield
    finally:
        lake.conf.unset(key)


def outputs(*kinds):
    return pytest.mark.parametrize("output", kinds, indirect=True)


@outputs("delta by path", "delta by name", "iceberg by path", "iceberg by name", "parquet by name")
def test_scoring_a_day_again_replaces_that_day_alone(lake, plain, models, output):
    old, new = models
    bs.score(old, plain, output=output.address, output_format=output.format)
    commits = output.format in CONNECTORS and output.commits()

    bs.score(new, plain, output=output.address, partition={"dt": DAY_2})

    others = bs.score(old, plain, where=f"dt != '{DAY_2}'")
    assert output.rows() == rows_of(others.union(bs.score(new, plain, partition={"dt": DAY_2})))
    assert not commits or output.commits() == commits + 1
    assert look_up(lake, output.name).partition_columns == ("dt",)
    versions = {name: summary["model_version"] for name, summary in output.summaries().items()}
    assert (versions[f"dt={DAY_1}"], versions[f"dt={DAY_2}"]) == (old.version, new.version)


@outputs("delta by path", "iceberg by name")
def test_a_refused_run_commits_nothing_and_overwrite_can_change_the_columns(plain, models, output):
    old, new = models
    bs.score(old, plain, output=output.address, output_format=output.format)
    commits, day = output.commits(), {"partition": {"dt": DAY_1}}
    refusals = [
        (GuardError, "rows", day | {"min_rows": 10_000}),
        (bs.BayesError, "no rows", {"partition": {"dt": "2030-01-01"}}),
        (bs.BayesError, "has scores already", {}),
        (bs.BayesError, "add --overwrite", day | {"where": "age > 40"}),
        (bs.BayesError, "do not fit", day | {"keep_columns": ["id"]}),
        (bs.BayesError, f"{output.format} format, not csv", day | {"output_format": "csv"}),
    ]
    for error, message, options in refusals:
        with pytest.raises(error, match=message):
            bs.score(new, plain, output=output.address, **options)
    assert output.commits() == commits

    bs.score(new, plain, output=output.address, keep_columns=["id"], overwrite=True)
    assert output.rows() == rows_of(bs.score(new, plain))
    bs.score(old, plain, output=output.address, keep_columns=["id"], **day)


@outputs("delta by name", "iceberg by path")
def test_keys_that_are_ordinary_columns_replace_just_their_rows(lake, plain, models, output):
    old, new = models
    rows = lake.read.parquet(plain).withColumn("net income", F.col("age"))
    bs.score(old, rows, output=output.address, output_format=output.format)

    bs.score(new, rows, output=output.address, partition={"dt": DAY_1, "plan": "pro"})

    chosen = F.expr(f"dt = '{DAY_1}' AND plan <=> 'pro'")
    expected = bs.score(old, rows.where(~chosen)).union(bs.score(new, rows.where(chosen)))
    assert output.rows() == rows_of(expected)


@outputs("iceberg by name")
def test_rows_that_iceberg_carries_over_never_undo_another_run(plain, models, output, monkeypatch):
    old, new = models
    bs.score(old, plain, output=output.address)
    read = iceberg.read

    def read_and_be_overtaken(*arguments):
        found = read(*arguments)
        bs.score(new, plain, output=output.address, overwrite=True)
        return found

    monkeypatch.setattr(iceberg, "read", read_and_be_overtaken)
    with pytest.raises(ConflictError):
        bs.score(old, plain, output=output.address, partition={"plan": "pro"})
    assert output.rows() == rows_of(bs.score(new, plain))


@outputs("delta by path")
def test_a_lost_race_in_delta_is_a_conflict(lake, plain, models, output, monkeypatch):
    bs.score(models[0], plain, output=output.address, output_format="delta")
    replace_rows, root = delta.replace_rows, output.address

    def overtake(batches):
        """Commits the same days again while the scores are being written."""
        log = Path(root, "_delta_log")
        (log / f"{2:020}.json").write_text((log / f"{1:020}.json").read_text())
        yield from batches

    def overtaken(table, rows, scope):
        replace_rows(table, rows.coalesce(1).mapInArrow(overtake, rows.schema), scope)

    monkeypatch.setattr(delta, "replace_rows", overtaken)
    with pytest.raises(ConflictError):
        bs.score(models[1], plain, output=output.address, partition={"dt": DAY_1})


@outputs("delta by path", "iceberg by name", "parquet by name")
def test_a_table_that_holds_anything_else_is_refused(lake, plain, models, output):
    lake.read.parquet(plain).writeTo(output.name).using(output.format).create()

    with pytest.raises(bs.BayesError, match="something other than bayes-spark's scores"):
        bs.score(models[0], plain, output=output.address, overwrite=True)
    with pytest.raises(bs.BayesError, match="within the input"):
        bs.score(models[0], output.address, output=output.address, overwrite=True)
    assert lake.table(output.name).count() == 600


@outputs("delta by path", "iceberg by name", "orc by name")
def test_same_version_scores_with_the_version_that_came_first(
    lake, plain, models, output, tmp_path
):
    store, rows = tmp_path / "model", lake.read.parquet(plain).localCheckpoint()
    options = {"output": output.address, "output_format": output.format, "same_version": True}
    used = []
    for model, days in zip(models, ([DAY_1], [DAY_2, DAY_1]), strict=True):
        bs.save(model, store)
        used += [bs.score(store, rows, partition={"dt": day}, **options) for day in days]

    old, new = (model.version for model in models)
    assert [summary["model_version"] for summary in used] == [old, new, old]
    assert lake.table(output.name).count() == 400
    with pytest.raises(bs.BayesError, match="cannot choose"):
        bs.score(store, rows, overwrite=True, **options)


@outputs("delta by path")
def test_overwrite_keeps_no_partition_in_a_dynamic_session(lake, plain, models, output):
    bs.score(models[0], plain, output=output.address, output_format="delta")
    with setting(lake, "spark.sql.sources.partitionOverwriteMode", "dynamic"):
        bs.score(models[1], plain, output=output.address, where=f"dt = '{DAY_1}'", overwrite=True)
    assert output.rows() == rows_of(bs.score(models[1], plain, partition={"dt": DAY_1}))


@outputs("iceberg by name")
def test_a_day_is_rerun_after_the_partitioning_has_evolved(lake, plain, models, output):
    old, new = models
    flat = lake.read.parquet(plain).coalesce(1).localCheckpoint()
    bs.score(old, flat, output=output.address)
    lake.sql(f"ALTER TABLE {output.name} ADD PARTITION FIELD dt")

    bs.score(new, plain, output=output.address, partition={"dt": DAY_2})

    others = bs.score(old, plain, where=f"dt != '{DAY_2}'")
    assert output.rows() == rows_of(others.union(bs.score(new, plain, partition={"dt": DAY_2})))


@outputs("iceberg by name")
def test_a_branch_is_written_and_read_apart_from_main(lake, plain, models, output):
    (old, new), audit = models, f"{output.name}.branch_audit"
    bs.score(old, plain, output=output.address, partition={"dt": DAY_1})
    lake.sql(f"ALTER TABLE {output.name} SET TBLPROPERTIES ('write.wap.enabled' = 'true')")
    lake.sql(f"ALTER TABLE {output.name} CREATE TAG first")
    main = output.rows()

    def rows_read(name):
        return bs.score(old, f"table:{name}", keep_columns=["id"]).count()

    with setting(lake, "spark.wap.branch", "audit"):
        bs.score(old, plain, output=output.address, partition={"dt": DAY_2})
        bs.score(new, plain, output=output.address, partition={"dt": DAY_2, "plan": "pro"})
        assert rows_read(output.name) == lake.table(output.name).count() == 400
        with pytest.raises(bs.BayesError, match="branches share columns"):
            bs.score(new, plain, output=output.address, keep_columns=["id"], overwrite=True)
    assert {row[-1] for row in rows_of(lake.table(audit))} == {old.version, new.version}
    bs.score(new, plain, output=f"table:{audit}", partition={"dt": "2026-01-03"})
    assert [rows_read(name) for name in (audit, f"{output.name}.tag_first")] == [600, 200]
    with pytest.raises(bs.BayesError, match="no branch"):
        bs.score(new, plain, output=f"table:{output.name}.branch_typo")
    assert output.rows() == main


@outputs("iceberg by name")
def test_a_delete_from_adopted_files_spares_the_rows_with_nan(lake, models, output, tmp_path):
    table = customers(30).append_column("x", [[1.0, 2.0, float("nan")] * 10])
    bs.score(models[0], write_lake(table, tmp_path / "lake"), output=output.address)
    (file, *_), *_ = lake.table(f"{output.name}.files").select("file_path").collect()
    assert "arrow" in pq.read_metadata(file.removeprefix("file:")).created_by

    lake.sql(f"DELETE FROM {output.name} WHERE x < 100")

    assert [row.id for row in lake.table(output.name).sort("id").collect()] == [*range(2, 30, 3)]


def test_storage_settings_of_a_catalog_or_table_work_or_are_named(lake, plain, models, tmp_path):
    catalog, mount = "spark.sql.catalog.mounted", "fs.viewfs.mounttable.own.link./lake"
    own = {mount: f"file:{tmp_path}", "fs.viewfs.impl.disable.cache": "true"}
    lake.conf.set(catalog, "org.apache.iceberg.spark.SparkCatalog")
    settings = {"type": "hadoop", "warehouse": "viewfs://own/lake/ice"}
    for key, value in (settings | {f"hadoop.{key}": value for key, value in own.items()}).items():
        lake.conf.set(f"{catalog}.{key}", value)
    for _ in range(2):
        bs.score(models[0], plain, output="table:mounted.db.scores", partition={"dt": DAY_1})
    assert lake.table("mounted.db.scores").count() == 200

    with ExitStack() as session_has_them:
        for key, value in own.items():
            session_has_them.enter_context(setting(lake, key, value))
        rows = bs.score(models[0], plain).limit(0).writeTo("mounted_files").using("parquet")
        rows = rows.options(**own, path="viewfs://own/lake/files").partitionedBy(F.col("dt"))
        rows.tableProperty("bayes_spark.scores", "true").create()
    with pytest.raises(bs.BayesError, match="storage settings do not open viewfs"):
        bs.score(models[0], plain, output="table:mounted_files", partition={"dt": DAY_1})


@outputs("iceberg by name")
def test_iceberg_adopts_the_files_that_tasks_wrote(lake, models, output, tmp_path):
    at = datetime(2026, 1, 1, tzinfo=timezone.utc)
    table = customers(30).drop(["dt"]).append_column("zone", pa.array(["a/b", None, "c d"] * 10))
    table = table.append_column("extra", pa.array([{"at": at, "price": Decimal("1.25")}] * 30))
    table = table.append_column("at", [[at] * 30]).append_column("price", [[Decimal("1.25")] * 30])
    source = write_lake(table, tmp_path / "lake", by=["zone"])

    for model, zone in [(models[0], {}), (models[1], {"zone": None}), (models[1], {"zone": "a/b"})]:
        bs.score(model, source, output=output.address, reasons=2, partition=zone)

    files = [row[0] for row in lake.table(f"{output.name}.files").select("file_path").collect()]
    assert ["arrow" in pq.read_metadata(f.removeprefix("file:")).created_by for f in files] == [
        True
    ] * 3
    expected = bs.score(models[0], source, reasons=2, partition={"zone": "c d"}).union(
        bs.score(models[1], source, reasons=2, where="NOT zone <=> 'c d'")
    )
    found, expected = lake.table(output.name).sort("id"), expected.sort("id")
    assert_df_equality(found, expected, ignore_nullable=True)
    # Without nested columns, Iceberg reads by other code.
    flat = (frame.drop("extra", "probabilities", "reasons") for frame in (found, expected))
    assert_df_equality(*flat, ignore_nullable=True)
    assert lake.table(output.name).where("id = 4 AND zone IS NULL").count() == 1

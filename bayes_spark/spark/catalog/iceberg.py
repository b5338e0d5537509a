"""Apache Iceberg tables, through their Spark connector."""

import hashlib
import re
from contextlib import suppress
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bayes_spark.errors import BayesError, ConflictError
from bayes_spark.spark.catalog.metadata import Described, look_up, properties
from bayes_spark.spark.failures import is_caused_by, spelled_out
from bayes_spark.spark.read.settings import is_classic
from bayes_spark.spark.sql import Scope, literal, matches, quoted
from bayes_spark.storage.files import redacted

_CATALOG = "org.apache.iceberg.spark.SparkCatalog"
_NOT_WHOLE_FILES = re.compile(r"Cannot delete file where some|Cannot (convert|translate) ")


def name_of(spark: SparkSession, uri: str) -> str:
    """The name by which SQL knows the table at an absolute path.

    Spark replaces rows only in named tables, so this opens the parent folder as a Hadoop catalog.
    Spark keeps a catalog once it is loaded, which lets the settings be taken back at once.
    """
    parent, _, folder = uri.rstrip("/").rpartition("/")
    catalog = "bayes_spark_" + hashlib.sha256(parent.encode()).hexdigest()[:12]
    name = f"{catalog}.{quoted(folder)}"
    prefix = f"spark.sql.catalog.{catalog}"
    settings = {
        prefix: _CATALOG,
        f"{prefix}.type": "hadoop",
        f"{prefix}.warehouse": parent,
        f"{prefix}.cache-enabled": "false",
    }
    try:
        for key, value in settings.items():
            spark.conf.set(key, value)
        spark.catalog.tableExists(name)
    except Exception as error:
        if not is_caused_by(error, "ClassNotFoundException"):
            raise
        raise BayesError(
            f"{redacted(uri)} needs Iceberg's connector, which this Spark session lacks. "
            "Start Spark with the package shown in conf/iceberg.conf."
        ) from None
    finally:
        for key in settings:
            spark.conf.unset(key)
    return name


def read(spark: SparkSession, table: Described) -> tuple[DataFrame, str | None]:
    """The rows that Spark would read, pinned against later commits, and their snapshot id."""
    current, (name, kind, ref) = spark.table(table.name), split_name(spark, table.name)
    if kind in ("tag", "snapshot_id", "at_timestamp"):
        snapshots = {"tag": _heads(spark, name).get(ref), "snapshot_id": ref}
        return current, snapshots.get(kind)
    heads, branch = _heads(spark, name), branch_of(spark, table.name)
    # A branch that has had no commit reads as main.
    if (snapshot := heads.get(branch := branch if branch in heads else "main")) is None:
        return current.limit(0), None
    if _has_todays_columns(spark, name, snapshot):
        return spark.read.option("versionAsOf", snapshot).table(name), snapshot
    # A snapshot is read with the columns of its time, and only the head with today's. So the
    # query reads the head, and fails if that has moved. The next commit ends this state.
    head = f"(SELECT max(snapshot_id) FROM {name}.refs WHERE name = {literal(branch)})"
    moved = ConflictError(f"{table.name} changed while it was being read. Run this again.")
    check = f"assert_true({head} = {snapshot}, {literal(spelled_out(moved))}) IS NULL"
    return current.where(check), snapshot


def _has_todays_columns(spark: SparkSession, name: str, snapshot: str) -> bool:
    """Names and types do not tell, since a column that is dropped and added again is another."""
    if is_classic(spark):
        jvm: Any = spark._jvm
        table = jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, name)
        return table.snapshot(int(snapshot)).schemaId() == table.schema().schemaId()
    # Spark Connect shows no ids, but it shows whether anything has changed since that commit.
    entries = spark.table(f"{name}.metadata_log_entries").select("latest_snapshot_id").collect()
    *earlier, last = (str(entry[0]) for entry in entries)
    return last == snapshot and snapshot not in earlier


def split_name(spark: SparkSession, name: str) -> tuple[str, str, str]:
    """`db.t.branch_audit` as ("db.t", "branch", "audit"), and a plain name as (name, "", "").

    A name of one part gains its catalog and database, so that `.refs` may follow it.
    """
    if re.fullmatch(r"`(?:[^`]|``)*`|\w+", name):
        place = quoted(spark.catalog.currentCatalog()), spark.catalog.currentDatabase()
        return ".".join(filter(None, [*place, name])), "", ""
    found = re.fullmatch(r"(.+\..+)\.`?(branch|tag|snapshot_id|at_timestamp)_([^`]+)`?", name)
    with suppress(AnalysisException):  # What precedes `tag_counts` may be a catalog's database.
        if found and (table := look_up(spark, found[1])) and table.provider == "iceberg":
            return found[1], found[2], found[3]
    return name, "", ""


def branch_of(spark: SparkSession, name: str) -> str | None:
    """The branch that this name reads and writes in this session, if that is not main."""
    table, kind, ref = split_name(spark, name)
    branch = ref if kind == "branch" else spark.conf.get("spark.wap.branch", None)
    if branch and not kind and properties(spark, table).get("write.wap.enabled") != "true":
        return None
    return None if branch == "main" else branch


def check_writable(spark: SparkSession, name: str) -> None:
    """A name within a table must be a branch that exists, or it would become a new table."""
    table, kind, ref = split_name(spark, name)
    if kind and (kind != "branch" or ref not in _heads(spark, table)):
        raise BayesError(
            f"table:{name} names no branch of {table}. Nothing was changed. Create the branch "
            "with ALTER TABLE, or choose another --output."
        )


def replace_rows(table: Described, rows: DataFrame, scope: Scope) -> None:
    """Replace the rows in the scope, in one commit.

    Iceberg overwrites whole files only. A file may hold other rows too, if the scope names an
    ordinary column or the file is older than the partitioning. Then a wider scope is written again
    with those rows, and the commit fails if they changed meanwhile.
    """
    partitions = {key: value for key, value in scope.items() if key in table.partition_columns}
    for wider in (scope, *([partitions] if partitions not in (scope, {}) else [])):
        try:
            return _overwrite(table, rows, scope, wider)
        except Exception as error:
            if not _NOT_WHOLE_FILES.search(str(error)):
                raise
    _overwrite(table, rows, scope, {})


def _overwrite(table: Described, rows: DataFrame, scope: Scope, wider: Scope) -> None:
    replaced, options = F.expr(matches(rows, wider)), {}
    if wider != scope:
        old, snapshot = read(rows.sparkSession, table)
        rows = rows.unionByName(old.where(replaced & ~F.expr(matches(old, scope))))
        options = {"isolation-level": "serializable"}
        if snapshot:
            options["validate-from-snapshot-id"] = snapshot
    rows.writeTo(table.name).options(**options).overwrite(replaced)


def _heads(spark: SparkSession, name: str) -> dict[str, str]:
    """The snapshot id of each branch and tag."""
    return {ref["name"]: str(ref["snapshot_id"]) for ref in spark.table(f"{name}.refs").collect()}


def owns_name(spark: SparkSession, name: str) -> bool:
    """Whether a new table of this name would be in an Iceberg catalog."""
    first = name.partition(".")[0].strip("`")
    classes = (
        spark.conf.get(f"spark.sql.catalog.{catalog}", None)
        for catalog in (first, spark.catalog.currentCatalog())
    )
    return next(filter(None, classes), None) == _CATALOG

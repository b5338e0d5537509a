"""Scores in a Delta or Iceberg table, or in a catalog's table of Parquet or ORC files.

The scores are staged on the executors' disks, or as files for Iceberg to adopt. A connector then
publishes them in one commit; a table of plain files is written as any folder is, and its catalog
told afterwards.
"""

import logging
import re
from collections.abc import Iterable, Mapping
from typing import Any, cast
from urllib.parse import unquote

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import fold
from bayes_spark.formats.destination import Destination, Outgoing, Request
from bayes_spark.formats.detect import logged_format
from bayes_spark.formats.folder_scores import FolderScores
from bayes_spark.scoring.scorer import TaskResult
from bayes_spark.spark.catalog import delta, iceberg
from bayes_spark.spark.catalog.connectors import CONNECTORS
from bayes_spark.spark.catalog.metadata import Described, look_up, properties
from bayes_spark.spark.failures import Cause, causes
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.sql import matches, quoted, scope_of
from bayes_spark.spark.write.adoption import Adoption
from bayes_spark.spark.write.scoring import TIMESTAMPS, SparkEngine, observed, rows_of
from bayes_spark.storage.committer import is_scores, remove_summaries, write_summaries
from bayes_spark.storage.files import Folder, data_files, is_within, redacted
from bayes_spark.storage.places import check_place, refuse_overlap
from bayes_spark.storage.replacement import Replacement, changes, not_ours, overtaken

log = logging.getLogger("bayes_spark")

MARK = "bayes_spark.scores"
_LOST_RACE = (
    *("DELTA_CONCURRENT", "DELTA_METADATA_CHANGED", "DELTA_PROTOCOL_CHANGED"),
    *("TABLE_OR_VIEW_ALREADY_EXISTS", "CommitFailedException"),
)


class TableScores(Destination):
    """`name` is the table's name in SQL, and `shown` is what the user called it.

    `table` is what exists of it, and `folder` its place if that was given as a path.
    """

    def __init__(
        self,
        spark: SparkSession,
        name: str,
        shown: str,
        request: Request,
        table: Described | None,
        folder: Folder | None = None,
    ) -> None:
        self.spark, self.name, self.shown, self.request = spark, name, shown, request
        self.format, self._table, self._folder = str(request.format), table, folder
        if table and self.format not in CONNECTORS:
            self._open(table)
        is_iceberg = table and self.format == "iceberg"
        self._branch = iceberg.branch_of(spark, name) if is_iceberg else None
        self._staged: DataFrame | None = None
        self._adoption: Adoption | None = None
        self._files: FolderScores | None = None

    def needs_spark(self, columns: pa.Schema) -> str:
        return "the output is a table"

    def versions(self) -> list[str]:
        if not self._table or "model_version" not in (rows := self._spelled_as(())).columns:
            return []
        known = set(map(fold, rows.columns))
        partition = {k: v for k, v in self.request.partition.items() if fold(k) in known}
        old = rows.where(matches(rows, scope_of(rows, partition)))
        return sorted(row[0] for row in old.select("model_version").distinct().collect())

    def stage(self, rows: Outgoing) -> list[TaskResult]:
        source, types = rows.source, rows.engine.types(rows.schema)
        keys, may_replace = source.schema.partition_columns, self.request.may_replace
        self._replacement = Replacement(self.shown, source.scope, may_replace, keys, types)
        if self._folder:
            check_place(
                self._folder.uri, source.locations, keys, SparkEngine(self.spark).open_folder
            )
        if self._table:
            refuse_overlap(self.shown, self._table.location, source.locations)
        elif self._folder:
            self._make_vacant(self._folder)
        self._alters = bool(self._table and self._checked_changes(self._table))
        if self._table and self.format not in CONNECTORS:
            self._files = self._as_folder(self._table)
            return self._files.stage(rows)
        schema = self._schema = cast(SparkEngine, rows.engine).struct(rows.schema)
        if self.format == "iceberg" and not self._alters:
            name = iceberg.split_name(self.spark, self.name)[0]
            self._adoption = Adoption.of(self.spark, name, rows, schema, not self._table)
        return self._adoption.stage(rows) if self._adoption else observed(rows, self._persist)

    def publish(self, summaries: dict[str, Any]) -> None:
        try:
            table = self._table or self._create()
            if self.format not in CONNECTORS:
                return self._publish_files(table, summaries)
            if not (self._adoption and self._adoption.commit(self._branch)):
                rows = self._adoption.rows() if self._adoption else self._staged
                assert rows is not None
                if self._alters:
                    self._writer(rows).replace()
                else:
                    CONNECTORS[self.format].replace_rows(table, rows, self._replacement.scope)
        except Exception as error:
            if not any(map(_lost_race, causes(error))):
                raise
            raise overtaken(self.shown) from None
        branch = {"branch": self._branch} if self._branch else {}
        try:
            remove_summaries(folder := self._open(table), self._replacement.scope)
            write_summaries(folder, {name: own | branch for name, own in summaries.items()})
        except Exception as error:
            # A governed catalog may give its connector alone access to the table's files.
            reason = str(error).partition("\n")[0]
            log.warning("The scores are published, but their summary was not stored: %s", reason)

    def discard(self) -> None:
        if self._staged is not None:
            self._staged.unpersist()
        if self._adoption:
            self._adoption.committer.discard()
        if self._files:
            self._files.discard()

    def _persist(self, frame: DataFrame) -> None:
        self._staged = frame.persist(StorageLevel.DISK_ONLY)
        self._staged.write.format("noop").mode("append").save()

    def _make_vacant(self, folder: Folder) -> None:
        """A folder for a new table may hold only the unfinished log of a run that was killed."""
        files = (file for file in data_files(folder) if not file.startswith("metadata/"))
        if file := next(files, None):
            raise not_ours(self.shown, f" in this format, such as {file}")
        existing = logged_format(folder)
        if folder.is_file() or existing == "iceberg" or any(data_files(folder, "_delta_log")):
            raise not_ours(self.shown)
        if existing == "delta":
            # With a log of no commits, Delta would neither read the table nor create it.
            folder.delete("_delta_log")

    def _checked_changes(self, table: Described) -> list[str]:
        """How the new rows would alter the table. Refuses whatever the run may not do to it."""
        own, is_plain = self._replacement, self.format not in CONNECTORS
        if properties(self.spark, self.name).get(MARK) != "true":
            raise not_ours(self.shown, f": it lacks the table property {MARK}=true")
        rows = self._spelled_as(own.types)
        if absent := [key for key in own.scope if key not in rows.columns]:
            raise own.misfit([f'it has no column "{absent[0]}"'])
        old = rows.where(matches(rows, own.scope))
        if is_plain and table.partition_columns:
            self._refuse_scattered(table, old)
        if not own.may_replace and not old.isEmpty():
            raise own.refusal()
        faults = changes(_widened(dict(rows.dtypes)), _widened(own.types))
        before, now = table.partition_columns, own.partition_columns
        if is_plain and [*map(fold, before)] != [*map(fold, now)]:
            faults.append(f"its partition columns {list(before)} would become {list(now)}")
        if faults and is_plain:
            raise own.misfit(faults, "drop the table and score everything again")
        if faults and self._branch:
            raise own.misfit(faults, "alter the table, whose branches share columns")
        if faults and own.scope:
            raise own.misfit(faults)
        return faults

    def _spelled_as(self, names: Iterable[str]) -> DataFrame:
        """The table's rows. Hive keeps their names in lower case."""
        rows = self.spark.table(self.name)
        spelled = {} if self.format in CONNECTORS else {fold(name): name for name in names}
        return rows.toDF(*(spelled.get(fold(name), name) for name in rows.columns))

    def _refuse_scattered(self, table: Described, old: DataFrame) -> None:
        """A partition that the catalog keeps elsewhere would go on showing its old rows."""
        root = table.location.replace(":///", ":/")
        for (file,) in old.select(F.input_file_name()).distinct().collect():
            if not is_within(unquote(file).replace(":///", ":/"), root):
                fault = f"it has a partition outside its own folder, with the file {file}"
                raise self._replacement.misfit([fault], "drop that partition")

    def _create(self) -> Described:
        """Empty, so that a run killed here leaves no stray files for the next to refuse."""
        self._writer(self.spark.createDataFrame([], self._schema).limit(0)).create()
        table = look_up(self.spark, self.name)
        assert table is not None
        return table

    def _writer(self, rows: DataFrame) -> Any:
        writer = rows.writeTo(self.name).using(self.format)
        needed = delta.properties_for(rows) if self.format == "delta" else {}
        for key, value in (needed | {MARK: "true"}).items():
            writer = writer.tableProperty(key, value)
        columns = [F.col(quoted(name)) for name in self._replacement.partition_columns]
        return writer.partitionedBy(*columns) if columns else writer

    def _open(self, table: Described) -> Folder:
        try:
            (folder := open_folder(table.location, self.spark)).children()
            return folder
        except Exception as error:
            cause = redacted(causes(error)[-1].message.partition("\n")[0])
            raise BayesError(
                f"The session's storage settings do not open {redacted(table.location)}, the "
                f"folder of {self.shown}: {cause}. Give it those of the table or its catalog."
            ) from None

    def _as_folder(self, table: Described) -> FolderScores:
        folder = self._open(table)
        if not table.partition_columns and self.spark.table(self.name).isEmpty():
            # Creating such a table writes one file, of no rows.
            for file in data_files(folder):
                if not is_scores(file):
                    folder.delete(file)
        int96 = self.spark.conf.get(TIMESTAMPS) == "INT96"  # Hive may read no other.
        return FolderScores(folder, SparkEngine(self.spark), self.request, int96)

    def _publish_files(self, table: Described, summaries: dict[str, Any]) -> None:
        if self._files is None:  # A new table has a folder only now.
            assert self._staged is not None
            rows = rows_of(self._staged, self._replacement.partition_columns)
            rows.source.scope = self._replacement.scope
            self._files = self._as_folder(table)
            self._files.stage(rows)
        self._files.publish(summaries)
        if table.partition_columns:
            self.spark.sql(f"REPAIR TABLE {self.name} SYNC PARTITIONS").collect()
        self.spark.catalog.refreshTable(self.name)


def _lost_race(cause: Cause) -> bool:
    """Iceberg has no conditions, and one class for a conflict and for a mistake."""
    is_conflict = cause.kind == "ValidationException" and "conflicting" in cause.message
    return is_conflict or cause.is_one_of(*_LOST_RACE)


def _widened(types: Mapping[str, str]) -> dict[str, str]:
    """Iceberg has no integers narrower than `int`."""
    return {name: re.sub(r"\b(tiny|small)int\b", "int", type) for name, type in types.items()}

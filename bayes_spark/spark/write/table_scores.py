"""Scores in a Delta or Iceberg table, or in a catalog's table of Parquet or ORC files.

The scores are staged on the executors' disks, or as files for Iceberg to adopt. A connector then
publishes them in one commit; a table of plain files is written as any folder is, and its catalog
told afterwards.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from bayes_spark.errors import BayesError, ConflictError
from bayes_spark.features.schema import fold
from bayes_spark.formats.file_writer import TaskWriter
from bayes_spark.spark.catalog import delta, iceberg
from bayes_spark.spark.catalog.connectors import CONNECTORS
from bayes_spark.spark.catalog.metadata import Described, look_up, properties
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.sql import matches, quoted
from bayes_spark.spark.write.adoption import Adoption
from bayes_spark.spark.write.file_scores import TIMESTAMPS, FileScores, model_versions
from bayes_spark.storage.committer import remove_summaries, write_summaries
from bayes_spark.storage.files import data_files, is_within
from bayes_spark.storage.replacement import Replacement, misfit, not_ours

log = logging.getLogger("bayes_spark")

MARK = "bayes_spark.scores"
_LOST_RACE = re.compile(
    r"DELTA_CONCURRENT|DELTA_(METADATA|PROTOCOL)_CHANGED|TABLE_OR_VIEW_ALREADY_EXISTS"
    r"|CommitFailedException|Found (new )?conflicting"
)


class TableScores:
    """`name` is the table's name in SQL, and `shown` is what the user called it."""

    def __init__(
        self, spark: SparkSession, name: str, shown: str, format: str, replacement: Replacement
    ) -> None:
        self.spark, self.name, self.shown, self.format = spark, name, shown, format
        self.replacement = replacement
        self._staged: DataFrame | None = None
        self._adoption: Adoption | None = None
        self._table = look_up(spark, name)
        if self._table and properties(spark, name).get(MARK) != "true":
            raise not_ours(shown, f": it lacks the table property {MARK}=true")
        is_iceberg = self._table and format == "iceberg"
        self._branch = iceberg.branch_of(spark, name) if is_iceberg else None
        if self._table and self._table.partition_columns and format not in CONNECTORS:
            self._refuse_scattered(self._table)
        if self._table and not replacement.may_replace and not self._old_rows().isEmpty():
            raise replacement.refusal(shown)

    def model_versions(self) -> list[str]:
        return model_versions(self._old_rows()) if self._table else []

    def stage(self, frame: DataFrame, classes: Sequence[str] = ()) -> None:
        if faults := self._misfits(frame):
            if self.format not in CONNECTORS:
                raise misfit(self.shown, faults, "drop the table and score everything again")
            if self._branch:
                raise misfit(self.shown, faults, "alter the table, whose branches share columns")
            if self.replacement.scope:
                raise misfit(self.shown, faults)
        self._staged = frame.persist(StorageLevel.DISK_ONLY)
        self._staged.write.format("noop").mode("append").save()

    def task_writer(self, schema: StructType) -> TaskWriter | None:
        """A way for tasks to stage the rows themselves, in place of `stage`, if there is one."""
        if self.format != "iceberg" or self._misfits(self.spark.createDataFrame([], schema)):
            return None
        name = iceberg.split_name(self.spark, self.name)[0]
        self._adoption = Adoption.of(self.spark, name, schema, self.replacement, not self._table)
        return self._adoption.writer if self._adoption else None

    def staged_by_tasks(self, files: Sequence[str]) -> None:
        assert self._adoption is not None
        self._adoption.staged(files, self.shown)

    def publish(self, summaries: dict[str, Any]) -> None:
        rows = self._adoption.rows() if self._adoption else self._staged
        assert rows is not None
        with self._conflicts():
            table = self._table or self._create(rows)
            if self.format not in CONNECTORS:
                self._publish_files(table, rows, summaries)
                return
            if self._misfits(rows):
                self._writer(rows).replace()
            elif not (self._adoption and self._adoption.commit(self._branch)):
                CONNECTORS[self.format].replace_rows(table, rows, self.replacement.scope)
        branch = {"branch": self._branch} if self._branch else {}
        self._store(table, {name: summary | branch for name, summary in summaries.items()})

    def discard(self) -> None:
        if self._staged is not None:
            self._staged.unpersist()
        if self._adoption is not None:
            self._adoption.discard()

    def _old_rows(self) -> DataFrame:
        scope = self.replacement.scope
        rows = self._spelled_as(scope)
        if absent := [key for key in scope if key not in rows.columns]:
            raise misfit(self.shown, [f'it has no column "{absent[0]}"'])
        return rows.where(matches(rows, scope))

    def _spelled_as(self, names: Iterable[str]) -> DataFrame:
        """The table's rows. Hive keeps their names in lower case."""
        rows = self.spark.table(self.name)
        spelled = {} if self.format in CONNECTORS else {fold(name): name for name in names}
        return rows.toDF(*(spelled.get(fold(name), name) for name in rows.columns))

    def _refuse_scattered(self, table: Described) -> None:
        """A partition that the catalog keeps elsewhere would go on showing its old rows."""
        root = table.location.replace(":///", ":/")
        for (file,) in self._old_rows().select(F.input_file_name()).distinct().collect():
            if not is_within(unquote(file).replace(":///", ":/"), root):
                fault = f"it has a partition outside its own folder, with the file {file}"
                raise misfit(self.shown, [fault], "drop that partition")

    def _misfits(self, rows: DataFrame) -> list[str]:
        """How the rows differ from the table as it was when opened."""
        if self._table is None:
            return []
        before, now = _types(self._spelled_as(rows.columns)), _types(rows)
        faults = [
            f'its column "{name}" would change from {before.get(name, "absent")} '
            f"to {now.get(name, 'absent')}"
            for name in before | now
            if before.get(name) != now.get(name)
        ]
        old, new = self._table.partition_columns, self.replacement.partition_columns
        if [*map(fold, old)] != [*map(fold, new)] and self.format not in CONNECTORS:
            faults.append(f"its partition columns {list(old)} would become {list(new)}")
        return faults

    def _create(self, rows: DataFrame) -> Described:
        """Empty, so that a run killed here leaves no stray files for the next to refuse."""
        self._writer(rows.limit(0)).create()
        table = look_up(self.spark, self.name)
        assert table is not None
        return table

    def _writer(self, rows: DataFrame) -> Any:
        writer = rows.writeTo(self.name).using(self.format)
        needed = delta.properties_for(rows) if self.format == "delta" else {}
        for key, value in (needed | {MARK: "true"}).items():
            writer = writer.tableProperty(key, value)
        columns = [F.col(quoted(name)) for name in self.replacement.partition_columns]
        return writer.partitionedBy(*columns) if columns else writer

    def _publish_files(self, table: Described, rows: DataFrame, summaries: dict[str, Any]) -> None:
        folder = open_folder(table.location, self.spark)
        if not table.partition_columns and self.spark.table(self.name).isEmpty():
            # Creating such a table writes one file, of no rows.
            for file in data_files(folder):
                folder.delete(file)
        int96 = self.spark.conf.get(TIMESTAMPS) == "INT96"  # Hive may read no other.
        files = FileScores(self.spark, folder, self.format, self.replacement, int96)
        try:
            files.stage(rows)
            files.publish(summaries)
        finally:
            files.discard()
        if table.partition_columns:
            self.spark.sql(f"REPAIR TABLE {self.name} SYNC PARTITIONS").collect()
        self.spark.catalog.refreshTable(self.name)

    def _store(self, table: Described, summaries: dict[str, Any]) -> None:
        try:
            folder = open_folder(table.location, self.spark)
            remove_summaries(folder, self.replacement.scope)
            write_summaries(folder, summaries)
        except Exception as error:
            # A governed catalog may give its connector alone access to the table's files.
            reason = str(error).partition("\n")[0]
            log.warning("The scores are published, but their summary was not stored: %s", reason)

    @contextmanager
    def _conflicts(self) -> Iterator[None]:
        try:
            yield
        except BayesError:
            raise
        except Exception as error:
            if not _LOST_RACE.search(str(error)):
                raise
            raise ConflictError(
                f"Another run changed {self.shown} meanwhile. Run this again."
            ) from None


def _types(rows: DataFrame) -> dict[str, str]:
    """Iceberg has no integers narrower than `int`."""
    return {name: re.sub(r"\b(tiny|small)int\b", "int", type) for name, type in rows.dtypes}

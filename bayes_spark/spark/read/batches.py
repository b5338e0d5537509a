"""What the two ways of reading have in common: tasks that receive Arrow batches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from bayes_spark.spark.tasks import Work

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType


class Batches(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def tasks(self) -> int:
        """How many tasks read the input, or a high guess."""

    def map(self, columns: Sequence[str], work: Work, result: "StructType") -> "DataFrame":
        """The lazy result of `work` in each task, on batches of at least these columns."""

    def pin(self) -> "Batches":
        """The same batches, made cheap to read again and the same each time."""

    def release(self) -> None:
        """Free what `pin` holds."""

"""Keep a spreadsheet from running the text in a CSV file that we wrote."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

# The start of a value that a spreadsheet takes for a formula. A signed number is not one,
# and neither is a bare sign.
FORMULA = r"^(?=\s*(?:[=@]|[-+](?![\d.,\s]*(?:[eE][-+]?\d+)?\s*%?\Z)))"


def guard_formulas(frame: DataFrame) -> DataFrame:
    """Put an apostrophe before each text value and column name that would open as a formula."""
    from pyspark.sql import functions as F

    def guarded(name: str, kind: str) -> Column:
        column = F.col("`" + name.replace("`", "``") + "`")
        if kind.startswith(("string", "varchar", "char")):
            column = F.regexp_replace(column, FORMULA, "'")
        return column.alias(re.sub(FORMULA, "'", name))

    return frame.select([guarded(name, kind) for name, kind in frame.dtypes])

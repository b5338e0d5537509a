"""CSV that we write: flat columns, and no text that a spreadsheet would run."""

import re
from collections.abc import Collection, Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, MapType, StructType

from bayes_spark.errors import BayesError
from bayes_spark.spark.sql import Scope, literal, quoted

#: For Spark's writer.
CSV_OPTIONS = {
    "header": "true",
    "escape": '"',
    "multiLine": "true",
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
#: For its reader of the same files, which tells `""` from null only if null has another spelling.
CSV_READ_OPTIONS = CSV_OPTIONS | {"nullValue": "\uffffnull\uffff"}
# The start of a value that a spreadsheet takes for a formula. A signed number is not one,
# and neither is a bare sign. Java and Python must read this pattern alike.
_FORMULA = r"^(?=\s*(?:[=@]|[-+](?![\d.,\s]*(?:[eE][-+]?\d+)?\s*%?(?![\s\S]))))"


def flatten(frame: DataFrame, classes: Sequence[str]) -> DataFrame:
    """`probabilities` as one `p_<class>` column each, and any other nested column as JSON."""
    columns, names = [], []
    for field in frame.schema:
        column = F.col(quoted(field.name))
        if field.name == "probabilities" and isinstance(field.dataType, MapType):
            columns += [column[name] for name in classes]
            names += [f"p_{name}" for name in classes]
        else:
            is_nested = isinstance(field.dataType, ArrayType | MapType | StructType)
            columns.append(F.to_json(column) if is_nested else column)
            names.append(field.name)
    folded = [name.lower() for name in names]
    if len(set(folded)) < len(names):
        twice = next(name for name in names if folded.count(name.lower()) > 1)
        raise BayesError(
            f'The CSV would have two columns named "{twice}". Leave the input\'s out with '
            "--keep-columns, or choose another --output-format."
        )
    return frame.select(*columns).toDF(*names)


def guarded(text: str) -> str:
    """The text as `guard_formulas` writes it."""
    return re.sub(_FORMULA, "'", text, flags=re.ASCII)


def matches_written(types: Mapping[str, str], scope: Scope) -> str:
    """As `matches`, for our CSV read as text. Its columns were written from these `types`."""
    tests = []
    for key, value in scope.items():
        if (name := guarded(key)) in types:
            written = literal(value and guarded(value), types[name])
            tests.append(f"TRY_CAST({quoted(name)} AS {types[name]}) <=> {written}")
    return " AND ".join(tests) or "true"


def guard_formulas(frame: DataFrame, but: Collection[str] = ()) -> DataFrame:
    """Put an apostrophe before each text value and column name that would open as a formula."""

    def written(name: str, kind: str) -> Column:
        column = F.col(quoted(name))
        if name in but:
            return column
        if kind.startswith(("string", "varchar", "char")):
            column = F.regexp_replace(column, _FORMULA, "'")
        return column.alias(guarded(name))

    return frame.select([written(name, kind) for name, kind in frame.dtypes])

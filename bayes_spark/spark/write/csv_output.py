"""The CSV of `formats.csv_output`, as Spark writes it and reads it back."""

from collections.abc import Collection, Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, MapType, StructType

from bayes_spark.formats.csv_output import FORMULA, check_names, guarded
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
    check_names(names)
    return frame.select(*columns).toDF(*names)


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
            column = F.regexp_replace(column, FORMULA, "'")
        return column.alias(guarded(name))

    return frame.select([written(name, kind) for name, kind in frame.dtypes])

"""Scores as flat columns, for CSV."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, MapType, StructType

from bayes_spark.errors import BayesError
from bayes_spark.lake.sql import quoted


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

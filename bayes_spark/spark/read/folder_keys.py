"""The types of the keys in `key=value` folders, and the files that `--partition` selects."""

import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DataType, NullType, NumericType, StringType

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Hints, fold
from bayes_spark.spark.sql import literal, scope_value
from bayes_spark.storage.partitions import folder_values

#: Spark also takes 12D and 7F for numbers.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Partitions:
    """Each key's type, every file in order, and those in the folders that were asked for."""

    types: dict[str, DataType]
    files: list[str]
    chosen: list[str]


def partitions_of(
    frame: DataFrame, uri: str, partition: Mapping[str, Any], hints: Hints
) -> Partitions:
    """Of a frame as Spark reads it from `uri`."""
    files = sorted(map(unquote, frame.inputFiles()))
    above = sum("=" in segment for segment in uri.split("/"))
    folders = {name: _values_below(name, above) for name in set(map(posixpath.dirname, files))}
    given = {fold(key): scope_value(value) for key, value in partition.items()}
    types, chosen = {}, set(folders)
    for field in frame.schema:
        key, dtype = field.name, field.dataType
        found = {values[key] for values in folders.values() if key in values}
        if not found:
            continue
        spelled = _spellings(frame.sparkSession, found, dtype)
        if _stays_text(key, dtype, {v: spelled.get(v) for v in found if v is not None}, hints):
            dtype, spelled = StringType(), {}
        types[key] = dtype
        if fold(key) in given:
            if (wanted := given[fold(key)]) not in found:
                spelled |= _spellings(frame.sparkSession, [wanted], dtype)
            same = {v for v in found if spelled.get(v, v) == spelled.get(wanted, wanted)}
            chosen = {name for name in chosen if folders[name].get(key) in same}
    return Partitions(types, files, [f for f in files if posixpath.dirname(f) in chosen])


def _values_below(folder: str, above: int) -> dict[str, str | None]:
    """A `key=value` folder within the input's own address makes no column."""
    return folder_values("/".join([part for part in folder.split("/") if "=" in part][above:]))


def _spellings(
    spark: SparkSession, values: Collection[str | None], dtype: DataType
) -> dict[str | None, str | None]:
    """Each value as Spark writes it once it has this type. This takes no job."""
    texts = [value for value in values if value is not None and "/" not in value]
    if not texts or isinstance(dtype, StringType | NullType):
        return {}
    typed = f"TRY_CAST(split({literal('/'.join(texts))}, '/') AS array<{dtype.simpleString()}>)"
    ((spelled,),) = spark.sql(f"VALUES (CAST({typed} AS array<string>))").collect()
    return dict(zip(texts, spelled, strict=True)) if spelled else {}


def _stays_text(key: str, dtype: DataType, spelled: Mapping[str, str | None], hints: Hints) -> bool:
    """A key has its inferred type if that keeps each folder's name, or if the model needs it."""
    kinds = {fold(name): kind for name, kind in (hints.expected or {}).items()}
    kind = kinds.get(fold(key), "float" if fold(key) in map(fold, hints.numbers) else None)
    if kind == "string" or isinstance(dtype, StringType):
        return True
    if all(value == spelling for value, spelling in spelled.items()):
        return False
    if kind is None or (
        isinstance(dtype, NumericType) and not all(map(_NUMBER.fullmatch, spelled))
    ):
        return True
    first: dict[str | None, str] = {}
    for value in sorted(spelled):
        if (other := first.setdefault(spelled[value], value)) != value:
            raise BayesError(
                f'The folders {key}={other} and {key}={value} would be one partition, since "{key}"'
                f" is {kind} in the model. Rename one, or train again with the key as text."
            )
    return False

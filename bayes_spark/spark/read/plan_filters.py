"""The filters of a query plan that tasks can apply themselves, which saves a job.

By then Spark has resolved the names, typed the literals and shown every cast. So a plain column
against a literal of its own type means in Arrow what it does in Spark.
"""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from bayes_spark.formats.comparisons import Comparison
from bayes_spark.formats.parquet import mask_of
from bayes_spark.spark.read.settings import hadoop_settings
from bayes_spark.spark.types import arrow_schema

log = logging.getLogger("bayes_spark")

#: The column by which Delta's plans leave out the rows in a deletion vector.
IS_DELETED = "__delta_internal_is_row_deleted"
#: The driver loads deletion vectors one by one, at 8 bytes a row. Past these, a job is quicker.
MOST_VECTORS, MOST_DELETED_ROWS = 64, 2**24
#: Arrow's function for each of Spark's expressions, and whether it is negated.
_FUNCTIONS = {
    "IsNull": ("is_null", False),
    "IsNotNull": ("is_null", True),
    "EqualTo": ("equal", False),
    "LessThan": ("less", False),
    "LessThanOrEqual": ("less_equal", False),
    "GreaterThan": ("less_equal", True),
    "GreaterThanOrEqual": ("less", True),
}
_PLAIN = (["AttributeReference"], ["AttributeReference", "Literal"])
#: A string with a collation has a longer name.
_COMPARED = re.compile(r"boolean|byte|short|integer|long|float|double|string|date|timestamp\w*")
_VECTOR = re.compile(r"row_index_filter_id_encoded -> ([\w+/=]+)")


def comparisons_in(
    conditions: Sequence[Any], scan: Any, schema: StructType
) -> list[Comparison] | None:
    """None unless each of the conditions' terms compares one of the schema's columns."""
    if not conditions:
        return []
    types = {field.name: field.type for field in arrow_schema(schema)} | {IS_DELETED: pa.int8()}
    # An attribute is its name, in whatever case the query had it, and an id.
    named = (text.rpartition("#") for text in texts(scan.output()))
    columns = {number: pa.field(name, types[name]) for name, _, number in named if name in types}
    found = [_comparison(term, columns) for condition in conditions for term in _terms(condition)]
    return list(dict.fromkeys(filter(None, found))) if all(found) else None


def _terms(condition: Any) -> list[Any]:
    if condition.nodeName() != "And":
        return [condition]
    return _terms(condition.left()) + _terms(condition.right())


def _comparison(term: Any, columns: Mapping[str, pa.Field]) -> Comparison | None:
    if is_negated := term.nodeName() == "Not":
        term = term.child()
    parts = list(each(term.children()))
    if term.nodeName() not in _FUNCTIONS or [part.nodeName() for part in parts] not in _PLAIN:
        return None
    function, is_opposite = _FUNCTIONS[term.nodeName()]
    if (column := columns.get(parts[0].toString().rpartition("#")[2])) is None:
        return None
    if function == "is_null":
        return Comparison(column.name, function, None, is_negated != is_opposite)
    if not _COMPARED.fullmatch(parts[0].dataType().typeName()):
        return None
    value = value_of(parts[1].value())
    if value is None or value != value:  # To Spark alone, NaN equals NaN.
        return None
    value = pa.scalar(value, column.type)
    return Comparison(column.name, function, value, is_negated != is_opposite)


def deletion_masks(
    spark: SparkSession, index: Any, statuses: Sequence[str]
) -> dict[int, bytes] | None:
    """By the place of each file that has a deletion vector, the mask of its other rows.

    None leaves it to Spark: the vectors are many, or this connector does not show them as expected.
    """
    vectors = {i: found[1] for i, text in enumerate(statuses) if (found := _VECTOR.search(text))}
    notes = [text.rpartition("Map(")[2] for text in statuses]
    is_known = all(
        "IF_CONTAINED" in own if i in vectors else own == "))" for i, own in enumerate(notes)
    )
    if not is_known or len(vectors) > MOST_VECTORS:
        return None
    jvm: Any = spark._jvm
    delta, masks, room = jvm.org.apache.spark.sql.delta, {}, MOST_DELETED_ROWS
    try:
        store = delta.storage.dv.HadoopFileSystemDVStore(hadoop_settings(spark))
        for place, encoded in vectors.items():
            vector = delta.actions.DeletionVectorDescriptor.deserializeFromBase64(encoded)
            if (room := room - (count := vector.cardinality())) < 0:
                return None
            bitmap = delta.deletionvectors.StoredBitmap.create(vector, index.path()).load(store)
            packed = jvm.java.nio.ByteBuffer.allocate(8 * count)
            packed.asLongBuffer().put(bitmap.toArray())
            rows = np.frombuffer(packed.array(), ">i8")
            masks[place] = mask_of(rows >> 6, 1 << (rows & 63), leaves_out=True)
    except Exception:
        log.debug("The deletion vectors could not be loaded.", exc_info=True)
        return None
    return masks


def class_of(java: Any) -> str:
    return java.getClass().getName()


def each(sequence: Any) -> Iterator[Any]:
    iterator = sequence.iterator()
    return (iterator.next() for _ in range(sequence.size()))


def texts(sequence: Any) -> list[str]:
    """In one call, where each element would take several."""
    return [text for text in sequence.mkString("\0").split("\0") if text]


def value_of(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    return Decimal(value.toString()) if class_of(value).endswith(".Decimal") else value.toString()

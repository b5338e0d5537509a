"""Filters of any kind, which Spark itself evaluates: on folders, or on rows."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

import numpy as np
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bayes_spark.features.keys import spell
from bayes_spark.features.predicates import conjuncts, named_in
from bayes_spark.formats.listing import Partitions
from bayes_spark.formats.parquet import mask_of
from bayes_spark.formats.scan import Declined, Piece
from bayes_spark.spark.sql import literal, quoted
from bayes_spark.spark.types import spark_type
from bayes_spark.storage.arrow_files import arrow_path

#: Every task is sent every mask, at up to a bit for a row. This is about a billion rows.
MOST_MASKED_BYTES = 2**36
_WORD = "shiftright(position, 6) AS word"
_BITS = "bit_or(shiftleft(1L, int(position & 63))) AS bits"
_PACKED = "unhex(concat_ws('', collect_list(lpad(hex(word), 8, '0') || lpad(hex(bits), 16, '0'))))"
#: These differ from row to row, or are a function unless the table has such a column.
_NOT_OF_FOLDERS = re.compile(
    r"(?i)\b(rand\w*|uniform|uuid|shuffle|input_file\w+|monotonically\w+|spark_partition_id)\s*\("
    r"|\b((current_|session_)?user|current_date|current_timestamp)\b(?!\s*\()"
)


def prune(spark: SparkSession, parts: Partitions, where: str) -> tuple[Partitions, bool]:
    """The files in the folders that can pass `where`, and whether all their rows do."""

    def spelled(piece: Piece) -> tuple[str | None, ...]:
        return tuple(spell(value, parts.zone) for value in piece.partition.values())

    terms = conjuncts(where)
    own = [t for t in terms if named_in(t, parts.keys.names) and not _NOT_OF_FOLDERS.search(t)]
    if not own:
        return parts, False
    folders = list(dict.fromkeys(map(spelled, parts.chosen)))
    listed = f"posexplode(from_json({literal(json.dumps(folders))}, 'array<array<string>>'))"
    keys = [
        f"CAST(`_bayes_values`[{i}] AS {spark_type(key.type).simpleString()}) AS {quoted(key.name)}"
        for i, key in enumerate(parts.keys)
    ]
    source = f"(SELECT {listed} AS (`_bayes_folder`, `_bayes_values`))"
    frame, applied = spark.sql(f"SELECT `_bayes_folder`, {', '.join(keys)} FROM {source}"), 0
    for term in own:
        # Otherwise it names other columns too.
        if (passing := _if_resolved(partial(frame.where, term))) is not None:
            frame, applied = passing, applied + 1
    if not applied:
        return parts, False
    passed = {folders[row[0]] for row in frame.select("_bayes_folder").collect()}
    return parts.narrowed(lambda piece: spelled(piece) in passed), applied == len(terms)


def masked(pieces: Sequence[Piece], rows: DataFrame) -> list[Piece] | Declined:
    """The pieces, cut down to the rows of a DataFrame that filters them.

    Spark reads only the columns that the filter needs, applies any deletes, and gives positions.
    """
    if sum(piece.size for piece in pieces) > MOST_MASKED_BYTES:
        return Declined("it filters the rows of more than 64 GiB of files")
    of_files = _if_resolved(lambda: rows.selectExpr("_metadata.file_path", "_metadata.row_index"))
    places = of_files or _if_resolved(lambda: rows.selectExpr("_file", "_pos"))  # of Iceberg
    if places is None or {"_file", "_pos", "_metadata"} & set(map(str.lower, rows.columns)):
        return Declined("Spark does not give the positions of its rows")
    grouped = places.toDF("file", "position").groupBy("file", F.expr(_WORD))
    masks = {}
    for file, packed in grouped.agg(F.expr(_BITS)).groupBy("file").agg(F.expr(_PACKED)).collect():
        words = np.frombuffer(packed, [("word", ">u4"), ("bits", ">i8")])
        path = arrow_path(unquote(file) if of_files else file)
        masks[path] = mask_of(words["word"], words["bits"])
    kept = [replace(p, mask=mask) for p in pieces if (mask := masks.pop(arrow_path(p.uri), None))]
    return Declined("Spark found other files than were listed") if masks else kept


def _if_resolved(query: Callable[[], DataFrame]) -> DataFrame | None:
    try:
        frame = query()
        _ = frame.schema  # Spark Connect resolves it only now.
        return frame
    except AnalysisException:
        return None

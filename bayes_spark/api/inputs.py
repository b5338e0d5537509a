"""Opens `data`, whatever it is, as an input that one of the engines reads."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from bayes_spark.api.engines import WhySpark, plan
from bayes_spark.engine.runner import Input, MemoryInput
from bayes_spark.errors import BayesError
from bayes_spark.features.notation import given_notations
from bayes_spark.features.schema import ABSENT, Hints, Schema, fold
from bayes_spark.formats.types import type_for
from bayes_spark.options.reading import Reading
from bayes_spark.spark.failures import plain_errors

log = logging.getLogger("bayes_spark")

_ENGINES = {"local": "the local engine, with no JVM", "spark": "Spark"}


@contextmanager
def open_input(
    data: Any,
    options: Reading,
    hints: Hints | None = None,
    *,
    needs_spark: WhySpark = lambda _: "",
    is_main: bool = True,
) -> Iterator[Input]:
    """Within the block, Spark's report of a user's mistake becomes a `BayesError`.

    `needs_spark` says why, if the caller cannot do its own part without Spark. The log says
    which engine runs only for the input that `is_main`.
    """
    hints = hints or Hints()
    with plain_errors(), ExitStack() as closing:
        opened, reason = plan(data, options, hints, needs_spark, closing)
        if is_main and reason:
            log.info("Running on %s, because %s.", _ENGINES[opened.engine], reason)
        _note_options(opened.schema, options, hints)
        opened.origin["engine"] = opened.engine
        opened.origin |= {"partition": opened.scope} if opened.scope else {}
        opened.origin |= {"where": options.where} if options.where else {}
        yield opened if hints.schema_only else _without_gaps(opened, options, hints)


def _note_options(schema: Schema, options: Reading, hints: Hints) -> None:
    for name in (options.null_values or {}).keys() - {"*", *(hints.expected or ())}:
        schema.require(name, "--null-values")
    schema.notations = given_notations(schema.fields, options) | schema.notations


def _without_gaps(opened: Input, options: Reading, hints: Hints) -> Input:
    """Refuses a column of the model that no file has, unless it is allowed, and warns of others."""
    gaps = {fold(name): gap for name, gap in opened.gaps.items()}
    allowed, schema = set(map(fold, options.allow_missing)), opened.schema
    absent, refused, added = [], [], []
    for name in schema.fields if hints.expected is None else hints.expected:
        gap = gaps.get(fold(name))
        is_allowed = not allowed.isdisjoint({fold(name), fold(name.partition(".")[0])})
        is_in_none = gap is not None and gap.lacking == gap.files and hints.expected is not None
        if is_allowed and hints.expected and not schema.find(name):
            added.append(pa.field(name, type_for(hints.expected[name])))
            absent.append(name)
        elif is_in_none and is_allowed:
            absent.append(name)
        elif gap and is_in_none and not gap.may_be_null:
            refused.append(name)
        elif gap:
            counted = f"{gap.lacking:,} of the {gap.files:,} files read, such as {gap.example}"
            log.warning('Column "%s" is not in %s. It is missing in their rows.', name, counted)
    if refused:
        names, example = ", ".join(f'"{n}"' for n in refused), gaps[fold(refused[0])].example
        raise BayesError(
            f"The model uses {names}, which none of the files read has, though the table does: see "
            f"{example}. Write them again, or go on with --allow-missing {','.join(refused)}."
        )
    if not absent:
        return opened
    log.warning("The input lacks %s: taken as unknown in every row.", ", ".join(absent))
    opened.origin["absent_columns"] = absent
    fields = _marked([*schema.arrow, *added], set(map(fold, absent)))
    schema = Schema(
        pa.schema(fields, schema.arrow.metadata),
        schema.partition_columns,
        schema.notations,
        schema.zone,
    )
    if isinstance(opened, MemoryInput):
        for column in added:
            nulls = pa.chunked_array([pa.nulls(len(opened.table), column.type)])
            opened.table = opened.table.append_column(column, nulls)
    return replace(opened, schema=schema)


def _marked(fields: Sequence[pa.Field], absent: set[str], prefix: str = "") -> list[pa.Field]:
    def mark(field: pa.Field) -> pa.Field:
        if fold(prefix + field.name) in absent:
            return field.with_metadata({ABSENT: b"1"})
        if pa.types.is_struct(field.type):
            inner = _marked(list(field.type), absent, f"{prefix}{field.name}.")
            return field.with_type(pa.struct(inner))
        return field

    return list(map(mark, fields))

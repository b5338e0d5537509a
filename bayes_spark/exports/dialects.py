"""How each engine spells the few things that a model's query needs.

Beside the operations of the tree, a dialect's `syntax` has:

- `*_type`, and `*_number` to make a double of a column of each kind, null where it is NaN;
- `is_instant`, whether a column, or its text, gives a time with a zone or an offset from UTC;
- `iso_time` and `castable`, which ready text for a cast that reads it rightly or fails;
- `folded`, as `spellings.folded`, and `field` for a field of a struct;
- `numbers` and `texts` for constant arrays, and `position` of an item in one, from 1;
- `vocabulary`, a table of each `value` of an array and its `place`, from 1;
- `stage`, which adds an `item` for each named value to every row, and does not let the optimiser
  copy it into each place that uses it. It is joined to the input, unless `first` says how to start
  a chain of CTEs;
- `unique`, which makes a query fail if its table has a column that is named like a score;
- `map`, for the probabilities, `reason`, and `speaking` for the reasons above some evidence.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bayes_spark.errors import BayesError
from bayes_spark.exports.printer import COMMON, folds


@dataclass(frozen=True)
class SqlDialect:
    """`name` and `string` escape text."""

    syntax: Mapping[str, str]
    name: Callable[[str], str]
    string: Callable[[str], str]

    def strings(self, values: Sequence[str]) -> str:
        # One string parses far faster than many, and some engines limit a function's arguments.
        if len(values) > 128 and "texts" in self.syntax:
            return self.syntax["texts"].format(self.string(json.dumps(values, ensure_ascii=False)))
        return self.syntax["array"].format(all=", ".join(map(self.string, values)))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _escaped(value: str, quote: str = "'") -> str:
    """With backslashes. A line break would not survive every editor, nor a NUL the parser."""
    value = value.replace("\\", "\\\\").replace(quote, "\\" + quote)
    return quote + re.sub(r"[\x00-\x1f]", lambda m: f"\\u{ord(m[0]):04x}", value) + quote


def _spliced(value: str) -> str:
    """Where a backslash is an ordinary character."""
    quoted = "'" + value.replace("'", "''") + "'"
    spliced = re.sub(r"[\x00-\x1f]", lambda m: f"' || chr({ord(m[0])}) || '", quoted)
    return quoted if spliced == quoted else f"({spliced})"


def _spark_string(value: str) -> str:
    """Without backslashes, whose meaning is a setting, and without ${name}, which is replaced."""
    if re.search(r"['\\\x00-\x1f]|\${", value):
        return f"CAST(X'{value.encode().hex()}' AS STRING)"
    return f"'{value}'"


def _spark_name(name: str) -> str:
    if "${" in name:
        raise BayesError(
            f'Spark SQL would read the name "{name}" as a variable. Rename it, and train again.'
        )
    return "`" + name.replace("`", "``") + "`"


def _postgres_string(value: str) -> str:
    """It means the same under any setting of the server. No text there can hold a NUL."""
    parts = value.replace("\0", "\ufffd").split("'")
    escaped = "".join(map(_escaped, parts))  # Where two meet, their quotes make one.
    return f"E{escaped}" if "\\" in escaped else escaped


def _snowflake_name(name: str) -> str:
    """A plain name in lower case stands for the one that Snowflake gives it without quotes."""
    return _quoted(name.upper() if re.fullmatch(r"[a-z_][a-z0-9_$]*", name) else name)


def _subqueries(rows: str) -> dict[str, str]:
    """The folds of an engine without lambdas. `rows` has each item of an array as `x`."""
    peaks = f"(SELECT x, max(x) OVER () AS peak FROM {rows}) AS items"
    return {
        "sum_of": f"(SELECT sum(x) FROM {rows})",
        "max_of": f"(SELECT max(x) FROM {rows})",
        "log_sum_of": f"(SELECT max(x) + ln(sum(exp(greatest(x - peak, -700)))) FROM {peaks})",
    }


_HAS_OFFSET = " OR ".join(f"substr({{1}}, 11) LIKE '%{sign}%'" for sign in "+-ZU")
_SQL = COMMON | {
    "when": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "branch": "WHEN {0} THEN {1}",
    "case": "CASE {0} ELSE {1} END",
    "equal": "{0} = {1}",
    "is_missing": "{0} IS NULL",
    "whole": "CAST({0} AS {type})",
    "infinity": "CAST('Infinity' AS {type})",
    "null": "NULL",
    "iso_time": "{0}",
    "castable": "{0}",
    "item": "{0} AS {1}",
    "reference": "{name}",
    "field": "{0}.{name}",
    # The condition is always true, and costs nothing. It is ambiguous if a name occurs twice.
    "unique": "SELECT * FROM (\n{0}\n) AS scored\nWHERE model_version IS NOT NULL{1}",
    "unique_name": " OR {0} IS NULL",
    "position": "array_position({0}, {1})",
    "real_type": "DOUBLE",
    "int_type": "INT",
    "text_type": "STRING",
    "integer_type": "BIGINT",
    "boolean_type": "BOOLEAN",
    "date_type": "DATE",
    "timestamp_type": "TIMESTAMP",
    "clock_type": "TIMESTAMP",
    "instant_type": "TIMESTAMP WITH TIME ZONE",
    "is_instant": f"({_HAS_OFFSET})",
    "float_number": "nullif(CAST({0} AS {type}), CAST('NaN' AS {type}))",
    # The direct cast can be off by a bit, which at a cut is another bin.
    "decimal_number": "CAST(CAST({0} AS STRING) AS {type})",
    "date_number": "CAST(CAST({0} AS DATE) - DATE '1970-01-01' AS {type})",
}
_UNLESS_NAN = "CASE WHEN NOT is_nan(CAST({0} AS {type})) THEN CAST({0} AS {type}) END"
#: Most engines would lower these two capitals unlike Arrow.
_LOWERED = "lower(translate(trim({}), '\u0130\u03a3', 'i\u03c3'))"
_SPACES = r"\t\n\f\r \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"

_SPARK = {
    **folds("aggregate({0}, START, (a, b) -> STEP)"),
    "floor": "CAST(floor({0}) AS DOUBLE)",
    "at": "{0}[{1}]",
    "vector": "transform(sequence(0, {2} - 1), {0} -> {1})",
    "array": "array({all})",
    "numbers": "CAST(split('{0}', ',') AS ARRAY<{type}>)",
    "texts": "from_json({0}, 'array<string>')",
    "position": "CAST(array_position({0}, {1}) AS INT)",
    "vocabulary": "SELECT pos + 1 AS place, col AS value FROM (SELECT posexplode({0}))",
    "decimal_number": _SQL["float_number"],
    "date_number": "CAST(unix_date(CAST({0} AS DATE)) AS DOUBLE)",
    "clock_type": "TIMESTAMP_NTZ",
    "instant_type": "TIMESTAMP",
    "is_instant": f"(typeof({{0}}) = 'timestamp' OR {_HAS_OFFSET})",
    # A time with no zone is taken apart, since Spark's other ways go through the session's.
    "timestamp_number": "CASE typeof({0}) WHEN 'timestamp_ntz' THEN "
    "((unix_date(CAST({0} AS DATE)) * 24L + hour({0})) * 60 + minute({0})) * 60000000 "
    "+ CAST(extract(SECOND FROM {0}) * 1000000 AS BIGINT) "
    "ELSE unix_micros(CAST({0} AS TIMESTAMP)) END / 1e6",
    # Spark cannot compose accents.
    "folded": _LOWERED.format(f"regexp_replace({{0}}, {_spark_string(f'[{_SPACES}]+')}, ' ')"),
    # Without ANSI mode, a cast gives null for what it cannot read.
    "castable": "CASE WHEN {0} IS NULL OR try_cast({0} AS {type}) IS NOT NULL THEN {0} "
    "ELSE raise_error({1} || {0}) END",
    "first": "struct({0}.*) AS kept",
    "kept": "kept",
    "stage": "inline(array(struct(\n{0}\n  )))",
    "map": "map_from_arrays({0}, {1})",
    "reason": "named_struct('feature', {0}, 'value', {1}, 'evidence', {2}, 'own_value', {3})",
    "speaking": "filter({0}, r -> r.evidence > {1})",
}

_DUCKDB = {
    **folds("list_reduce({0}, lambda a, b: STEP)"),
    "at": "{0}[1 + {1}]",
    "vector": "list_transform(range({2}), lambda {0}: {1})",
    "array": "[{all}]",
    "numbers": "CAST('[{0}]' AS {type}[])",
    "position": "list_position({0}, {1})",
    "vocabulary": "SELECT generate_subscripts(items, 1) AS place, unnest(items) AS value "
    "FROM (SELECT {0} AS items)",
    "decimal_number": "nullif(CAST(CAST({0} AS STRING) AS DOUBLE), CAST('NaN' AS DOUBLE))",
    # Only `epoch` takes every type of time, and its last bit may be off.
    "timestamp_number": "round(epoch({0}) * 1e6) / 1e6",
    "folded": r"lower(trim(regexp_replace(nfc_normalize({0}), '[\s\p{{Z}}]+', ' ', 'g'), ' '))",
    # A subquery would rename the second of two columns, where a struct refuses it.
    "unique": "{0}\nWHERE typeof(struct_insert(kept{1})) IS NOT NULL",
    "unique_name": ", {0} := 0",
    "first": "{0} AS kept",
    "kept": "kept",
    "stage": "\n{0}",
    "map": "map({0}, {1})",
    "reason": "{{'feature': {0}, 'value': {1}, 'evidence': {2}, 'own_value': {3}}}",
    "speaking": "list_filter({0}, lambda r: r.evidence > {1})",
}

_POSTGRES = {
    **_subqueries("unnest({0}) AS x"),
    "real": "{0}::float8",
    # An underflow is an error here.
    "exp": "CASE WHEN {0} < -700 THEN 0 ELSE exp({0}) END",
    "at": "({0})[1 + {1}]",
    "vector": "ARRAY(SELECT {1} FROM generate_series(0, {2} - 1) AS {0} ORDER BY {0})",
    "array": "ARRAY[{all}]",
    "numbers": "CAST('{{{0}}}' AS {type}[])",
    "bin": "(width_bucket({0}, {1}) + 1)",
    "vocabulary": "SELECT * FROM unnest({0}) WITH ORDINALITY AS item(value, place)",
    "real_type": "FLOAT8",
    "text_type": "TEXT",
    "decimal_number": _SQL["float_number"],
    "timestamp_number": "CAST(extract(EPOCH FROM {0}) AS FLOAT8)",
    "folded": _LOWERED.format(f"regexp_replace(normalize({{0}}, NFKC), E'[{_SPACES}]+', ' ', 'g')"),
    "field": "({0}).{name}",
    "reference": "{stage}.{name}",
    "stage": "CROSS JOIN LATERAL (SELECT\n{0}\n  OFFSET 0\n) AS {stage}",
    "map": "(SELECT jsonb_object_agg(key, value) FROM unnest({0}, {1}) AS pair(key, value))",
    "reason": "jsonb_build_object('feature', {0}, 'value', {1}, 'evidence', {2}, 'own_value', {3})",
    "speaking": "ARRAY(SELECT r FROM unnest({0}) WITH ORDINALITY AS item(r, i) "
    "WHERE CAST(r ->> 'evidence' AS FLOAT8) > {1} ORDER BY i)",
}

_TRINO = {
    **folds("reduce({0}, START, (a, b) -> STEP, a -> a)"),
    "at": "element_at({0}, 1 + {1})",
    "vector": "transform(sequence(0, {2} - 1), {0} -> {1})",
    "array": "ARRAY[{all}]",
    "joined": "concat({all})",
    "bin": "(width_bucket({0}, {1}) + 1)",
    "numbers": "CAST(json_parse('[{0}]') AS ARRAY({type}))",
    "texts": "CAST(json_parse({0}) AS ARRAY(VARCHAR))",
    "vocabulary": "SELECT * FROM UNNEST({0}) WITH ORDINALITY AS item(value, place)",
    "text_type": "VARCHAR",
    "timestamp_type": "TIMESTAMP(6)",
    "clock_type": "TIMESTAMP(6)",
    "instant_type": "TIMESTAMP(6) WITH TIME ZONE",
    "is_instant": f"(typeof({{0}}) LIKE '%with time zone' OR {_HAS_OFFSET})",
    "float_number": _UNLESS_NAN,
    "decimal_number": "CAST(CAST({0} AS VARCHAR) AS DOUBLE)",
    "date_number": "CAST(date_diff('day', DATE '1970-01-01', CAST({0} AS DATE)) AS DOUBLE)",
    "iso_time": r"regexp_replace(CAST({0} AS VARCHAR), '(\d)T', '$1 ')",
    # The last bit of `to_unixtime` may be off.
    "timestamp_number": "round(CASE WHEN typeof({0}) LIKE '%with time zone' THEN to_unixtime({0}) "
    "ELSE to_unixtime(with_timezone(CAST({0} AS TIMESTAMP(6)), 'UTC')) END * 1e6) / 1e6",
    "folded": _LOWERED.format(r"regexp_replace(normalize({0}, NFKC), '[\t\n\f\r\p{{Z}}]+', ' ')"),
    "reference": "{stage}.{name}",
    # Each array is compiled apart. One row of all the values would not fit a method's 64 KB.
    "item": "ARRAY[{0}]",
    "stage": "CROSS JOIN UNNEST(\n{0}\n) AS {stage}({names})",
    "map": "map({0}, {1})",
    "reason": "CAST(ROW({0}, {1}, {2}, {3}) "
    "AS ROW(feature VARCHAR, value VARCHAR, evidence DOUBLE, own_value VARCHAR))",
    "speaking": "filter({0}, r -> r.evidence > {1})",
}

_BIGQUERY = {
    **_subqueries("UNNEST({0}) AS x"),
    "modulo": "MOD({0}, {1})",
    "at": "({0})[OFFSET({1})]",
    "vector": "ARRAY(SELECT {1} FROM UNNEST(GENERATE_ARRAY(0, {2} - 1)) AS {0} ORDER BY {0})",
    "array": "[{all}]",
    "numbers": "ARRAY<{type}>[{0}]",
    "bin": "(RANGE_BUCKET({0}, {1}) + 1)",
    "position": "(SELECT min(i) + 1 FROM UNNEST({0}) AS item WITH OFFSET AS i WHERE item = {1})",
    "vocabulary": "SELECT i + 1 AS place, value FROM UNNEST({0}) AS value WITH OFFSET AS i",
    "real_type": "FLOAT64",
    "int_type": "INT64",
    "integer_type": "INT64",
    "boolean_type": "BOOL",
    "clock_type": "DATETIME",
    "instant_type": "TIMESTAMP",
    "float_number": _UNLESS_NAN,
    "date_number": "CAST(UNIX_DATE(CAST({0} AS DATE)) AS FLOAT64)",
    # A plain cast would read a time with no zone in the session's.
    "timestamp_number": f"UNIX_MICROS(IF({_HAS_OFFSET.format('', 'CAST({0} AS STRING)')}, "
    "CAST({0} AS TIMESTAMP), TIMESTAMP(CAST({0} AS STRING), 'UTC'))) / 1e6",
    "folded": _LOWERED.format(r"REGEXP_REPLACE(NORMALIZE({0}, NFKC), r'[\s\pZ]+', ' ')"),
    "reference": "{stage}.{name}",
    "stage": "CROSS JOIN UNNEST([STRUCT(\n{0}\n)]) AS {stage}",
    "map": "ARRAY(SELECT AS STRUCT key, {1}[OFFSET(i)] AS value "
    "FROM UNNEST({0}) AS key WITH OFFSET AS i ORDER BY i)",
    "reason": "STRUCT({0} AS feature, {1} AS value, {2} AS evidence, {3} AS own_value)",
    "speaking": "ARRAY(SELECT r FROM UNNEST({0}) AS r WITH OFFSET AS i "
    "WHERE r.evidence > {1} ORDER BY i)",
}

_SNOWFLAKE = {
    **folds("CAST(REDUCE({0}, CAST(START AS DOUBLE), (a DOUBLE, b DOUBLE) -> STEP) AS DOUBLE)"),
    "real": "{0}::DOUBLE",
    "at": "CAST(GET({0}, {1}) AS {type})",
    "vector": "TRANSFORM(ARRAY_GENERATE_RANGE(0, {2}), {0} INT -> {1})",
    # A lambda may not read an outer one's parameter {3}, so its own counts through both axes.
    "inner_vector": "TRANSFORM(ARRAY_GENERATE_RANGE({3} * {2}, ({3} + 1) * {2}), {0} INT -> {1})",
    "array": "ARRAY_CONSTRUCT({all})",
    "numbers": "TO_ARRAY(PARSE_JSON('[{0}]'))",
    "texts": "TO_ARRAY(PARSE_JSON({0}))",
    "position": "(ARRAY_POSITION(TO_VARIANT({1}), {0}) + 1)",
    "vocabulary": "SELECT item.index + 1 AS place, CAST(item.value AS {type}) AS value "
    "FROM TABLE(FLATTEN(INPUT => {0})) AS item",
    "infinity": "CAST('inf' AS DOUBLE)",
    "clock_type": "TIMESTAMP_NTZ",
    "timestamp_number": "CAST(DATE_PART(EPOCH_MICROSECOND, {0}) AS DOUBLE) / 1e6",
    "folded": _LOWERED.format(f"REGEXP_REPLACE({{0}}, '[{_SPACES}]+', ' ')"),
    "field": "GET({0}, {string})",
    # The input's own columns pass through the stages beside these.
    "reference": '"bayes {name}"',
    "first": "{0}.*",
    "stage": "\n{0}",
    "map": "OBJECT_CONSTRUCT({pairs})",
    "reason": "OBJECT_CONSTRUCT('feature', {0}, 'value', {1}, 'evidence', {2}, 'own_value', {3})",
    "speaking": "FILTER({0}, r -> CAST(GET(r, 'evidence') AS DOUBLE) > {1})",
}

DIALECTS = {
    "spark": SqlDialect(_SQL | _SPARK, _spark_name, _spark_string),
    "duckdb": SqlDialect(_SQL | _DUCKDB, _quoted, _spliced),
    "postgres": SqlDialect(_SQL | _POSTGRES, _quoted, _postgres_string),
    "trino": SqlDialect(_SQL | _TRINO, _quoted, _spliced),
    "bigquery": SqlDialect(_SQL | _BIGQUERY, lambda name: _escaped(name, "`"), _escaped),
    "snowflake": SqlDialect(_SQL | _SNOWFLAKE, _snowflake_name, _escaped),
}

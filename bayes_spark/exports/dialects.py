"""How Spark SQL and DuckDB spell the few things that a model's query needs."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bayes_spark.errors import BayesError
from bayes_spark.exports.program import Syntax


@dataclass(frozen=True)
class SqlDialect:
    """Format strings, and functions where text must be escaped.

    `numbers` turn a column of each kind into a double, and `folded` is `spellings.folded`. `stage`
    adds named values to every row. `vocabulary` is a table of each `value` and its `place`, from 1.
    """

    syntax: Syntax
    name: Callable[[str], str]
    string: Callable[[str], str]
    strings: Callable[[Sequence[str]], str]
    array: str
    parsed_array: str
    numbers: Mapping[str, str]
    folded: str
    row: str
    stage: str
    vocabulary: str
    position: str
    map: str


def _spark_name(name: str) -> str:
    if "${" in name:
        raise BayesError(
            f'Spark SQL would read the name "{name}" as a variable. Rename it, and train again.'
        )
    return "`" + name.replace("`", "``") + "`"


def _spark_string(value: str) -> str:
    value = value.replace("\\", "\\\\").replace("'", "\\'")
    # Spark substitutes ${name} even within a string.
    return "'" + re.sub(r"[\x00-\x1f]|\$(?={)", lambda m: f"\\u{ord(m[0]):04x}", value) + "'"


def _spark_strings(values: Sequence[str]) -> str:
    if len(values) <= 128:
        return f"array({', '.join(map(_spark_string, values))})"
    return f"from_json({_spark_string(json.dumps(values, ensure_ascii=False))}, 'array<string>')"


def _duckdb_string(value: str) -> str:
    quoted = "'" + value.replace("'", "''") + "'"
    # A line break would not survive every editor, nor a NUL the parser.
    spliced = re.sub(r"[\x00-\x1f]", lambda m: f"' || chr({ord(m[0])}) || '", quoted)
    return quoted if spliced == quoted else f"({spliced})"


_WHEN = "CASE WHEN {test} THEN {then} ELSE {otherwise} END"
_DOUBLE = "nullif(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))"

SPARK = SqlDialect(
    Syntax(
        at="{array}[{index}]",
        span="sequence(0, {size} - 1)",
        map="transform({array}, {item} -> {body})",
        fold="aggregate({array}, {start}, (a, b) -> {body})",
        when=_WHEN,
        is_null="{value} IS NULL",
    ),
    name=_spark_name,
    string=_spark_string,
    strings=_spark_strings,
    array="array({items})",
    # One string parses far faster than as many literals, and is folded to the same constant.
    parsed_array="CAST(split('{items}', ',') AS ARRAY<{type}>)",
    numbers={
        "integer": _DOUBLE,
        "float": _DOUBLE,
        "decimal": _DOUBLE,
        "date": "CAST(unix_date(CAST({0} AS DATE)) AS DOUBLE)",
        # A time with no zone is taken apart, since Spark's other ways go through the session's.
        "timestamp": "CASE typeof({0}) WHEN 'timestamp_ntz' THEN "
        "((unix_date(CAST({0} AS DATE)) * 24L + hour({0})) * 60 + minute({0})) * 60000000 "
        "+ CAST(extract(SECOND FROM {0}) * 1000000 AS BIGINT) "
        "ELSE unix_micros(CAST({0} AS TIMESTAMP)) END / 1e6",
    },
    # Spark cannot compose accents. Java would lower these two capitals unlike Arrow.
    folded=r"lower(translate(trim(regexp_replace({0}, '[\\t\\n\\f\\r\\p{{Z}}]+', ' ')), "
    r"'\u0130\u03a3', 'i\u03c3'))",
    row="struct({table}.*)",
    # Behind a generator, the optimiser cannot copy an expression into each place that uses it.
    stage="*, inline(array(struct(\n{values}\n  )))",
    vocabulary="SELECT pos + 1 AS place, col AS value FROM (SELECT posexplode({array}))",
    position="CAST(array_position({array}, {item}) AS INT)",
    map="map_from_arrays({keys}, {values})",
)

DUCKDB = SqlDialect(
    Syntax(
        at="{array}[1 + {index}]",
        span="range({size})",
        map="list_transform({array}, lambda {item}: {body})",
        fold="list_reduce({array}, lambda a, b: {body})",
        when=_WHEN,
        is_null="{value} IS NULL",
    ),
    name=lambda name: '"' + name.replace('"', '""') + '"',
    string=_duckdb_string,
    strings=lambda values: f"[{', '.join(map(_duckdb_string, values))}]",
    array="[{items}]",
    parsed_array="CAST('[{items}]' AS {type}[])",
    numbers={
        "integer": _DOUBLE,
        "float": _DOUBLE,
        # The direct cast can be off by a bit, which at a cut is another bin.
        "decimal": _DOUBLE.format("CAST({0} AS STRING)"),
        "date": "CAST(CAST({0} AS DATE) - DATE '1970-01-01' AS DOUBLE)",
        "timestamp": "epoch_us({0}) / 1e6",
    },
    folded=r"lower(trim(regexp_replace(nfc_normalize({0}), '[\s\p{{Z}}]+', ' ', 'g'), ' '))",
    row="{table}",
    stage="*,\n{values}",
    vocabulary="SELECT generate_subscripts(items, 1) AS place, unnest(items) AS value "
    "FROM (SELECT {array} AS items)",
    position="list_position({array}, {item})",
    map="map({keys}, {values})",
)

DIALECTS = {"spark": SPARK, "duckdb": DUCKDB}

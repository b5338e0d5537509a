"""How each engine spells the few things that a model's query needs.

Beside the operations of the tree, a dialect's `syntax` has:

- `*_type`, and `*_number` to make a double of a column of each kind, null where it is NaN;
- `folded`, as `spellings.folded`, and `field` for a field of a struct;
- `numbers` and `texts` for constant arrays, and `position` of an item in one, from 1;
- `vocabulary`, a table of each `value` of an array and its `place`, from 1;
- `stage`, which adds named values to every row without letting the optimiser copy them into each
  place that uses them;
- `first`, which starts the first stage, and `kept`, which then holds the input;
- `map`, for the probabilities.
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
    """With backslashes. A line break would not survive every editor, nor a NUL the parser, and
    Spark substitutes ${name} even within a string."""
    value = value.replace("\\", "\\\\").replace(quote, "\\" + quote)
    return quote + re.sub(r"[\x00-\x1f]|\$(?={)", lambda m: f"\\u{ord(m[0]):04x}", value) + quote


def _spliced(value: str) -> str:
    """Where a backslash is an ordinary character."""
    quoted = "'" + value.replace("'", "''") + "'"
    spliced = re.sub(r"[\x00-\x1f]", lambda m: f"' || chr({ord(m[0])}) || '", quoted)
    return quoted if spliced == quoted else f"({spliced})"


def _spark_name(name: str) -> str:
    if "${" in name:
        raise BayesError(
            f'Spark SQL would read the name "{name}" as a variable. Rename it, and train again.'
        )
    return "`" + name.replace("`", "``") + "`"


_SQL = COMMON | {
    "when": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "branch": "WHEN {0} THEN {1}",
    "case": "CASE {0} ELSE {1} END",
    "equal": "{0} = {1}",
    "is_missing": "{0} IS NULL",
    "reference": "{name}",
    "field": "{0}.{name}",
    "position": "array_position({0}, {1})",
    "real_type": "DOUBLE",
    "int_type": "INT",
    "text_type": "STRING",
    "integer_type": "BIGINT",
    "boolean_type": "BOOLEAN",
    "date_type": "DATE",
    "timestamp_type": "TIMESTAMP",
    "float_number": "nullif(CAST({0} AS {type}), CAST('NaN' AS {type}))",
    # The direct cast can be off by a bit, which at a cut is another bin.
    "decimal_number": "CAST(CAST({0} AS STRING) AS {type})",
    "date_number": "CAST(CAST({0} AS DATE) - DATE '1970-01-01' AS {type})",
}
#: Most engines would lower these two capitals unlike Arrow.
_LOWERED = "lower(translate(trim({}), '\u0130\u03a3', 'i\u03c3'))"

_SPARK = {
    **folds("aggregate({0}, START, (a, b) -> STEP)"),
    "at": "{0}[{1}]",
    "vector": "transform(sequence(0, {2} - 1), {0} -> {1})",
    "array": "array({all})",
    "numbers": "CAST(split('{0}', ',') AS ARRAY<{type}>)",
    "texts": "from_json({0}, 'array<string>')",
    "position": "CAST(array_position({0}, {1}) AS INT)",
    "vocabulary": "SELECT pos + 1 AS place, col AS value FROM (SELECT posexplode({0}))",
    "decimal_number": _SQL["float_number"],
    "date_number": "CAST(unix_date(CAST({0} AS DATE)) AS DOUBLE)",
    # A time with no zone is taken apart, since Spark's other ways go through the session's.
    "timestamp_number": "CASE typeof({0}) WHEN 'timestamp_ntz' THEN "
    "((unix_date(CAST({0} AS DATE)) * 24L + hour({0})) * 60 + minute({0})) * 60000000 "
    "+ CAST(extract(SECOND FROM {0}) * 1000000 AS BIGINT) "
    "ELSE unix_micros(CAST({0} AS TIMESTAMP)) END / 1e6",
    # Spark cannot compose accents.
    "folded": _LOWERED.format(r"regexp_replace({0}, '[\\t\\n\\f\\r\\p{{Z}}]+', ' ')"),
    "first": "struct({0}.*) AS kept",
    "kept": "kept",
    "stage": "inline(array(struct(\n{aliased}\n  )))",
    "map": "map_from_arrays({0}, {1})",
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
    "timestamp_number": "epoch_us({0}) / 1e6",
    "folded": r"lower(trim(regexp_replace(nfc_normalize({0}), '[\s\p{{Z}}]+', ' ', 'g'), ' '))",
    "first": "{0} AS kept",
    "kept": "kept",
    "stage": "\n{aliased}",
    "map": "map({0}, {1})",
}

DIALECTS = {
    "spark": SqlDialect(_SQL | _SPARK, _spark_name, _escaped),
    "duckdb": SqlDialect(_SQL | _DUCKDB, _quoted, _spliced),
}

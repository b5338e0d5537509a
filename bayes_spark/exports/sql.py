"""One SQL query that scores a table as the model does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.exports.dialects import DIALECTS, SqlDialect
from bayes_spark.exports.formulas import posterior
from bayes_spark.exports.program import NotExact, Program, Syntax, double
from bayes_spark.features.encoding import Categories
from bayes_spark.features.schema import exact_kind, fold, kind_of
from bayes_spark.features.spellings import Spellings
from bayes_spark.features.values import numbers
from bayes_spark.model.model import Model
from bayes_spark.options.exporting import Exporting

_INPUT = "scored_row"
_SCORES = ("prediction", "confidence", "probabilities", "model_version")
_MOST_SCANNED = 128
_TYPES = {"boolean": "BOOLEAN", "integer": "BIGINT", "date": "DATE", "timestamp": "TIMESTAMP"}


def to_sql(model: Model, options: Exporting) -> str:
    if model.options.label is None:
        raise BayesError("This model was trained without a label, so it has no scores to export.")
    keep = options.keep_columns
    if clash := _clash(model.features if keep is None else keep):
        raise BayesError(
            f'The query would return the input\'s column "{clash}", and a score of that name. '
            "Leave it out by naming the columns to keep with --keep-columns."
        )
    sql = _Sql(DIALECTS[options.dialect], model, options.structs)
    program = Program(sql)
    try:
        chances = posterior(model, program)
    except NotExact as why:
        raise BayesError(
            f"This {model.options.classifier} model has no exact SQL: it {why}. "
            "Score it with `bayes-spark score`, or train naive, tan, kdb, aode or auto on "
            "categorical and numeric columns."
        ) from None
    top = program.define("top", program.fold(chances, double(0), "greatest(a, b)"))
    return "\n".join(
        [
            f"-- Scores with bayes-spark model {model.version} ({model.options.classifier}).",
            "-- A code is a value's place in the model's tables, and 0 adds no evidence.",
            *_settings(options, len(program.stages)),
            "WITH " + ",\n".join(_stages(program, sql, options)),
            "SELECT\n" + _listed(_results(sql, chances, top, keep), "  "),
            f"FROM stage_{len(program.stages) - 1}\n",
        ]
    )


def cautions(model: Model, options: Exporting) -> Iterator[str]:
    """What may go wrong in a table like the training table. Export never sees the real one."""
    if options.keep_columns is None and (clash := _clash(c.name for c in model.columns)):
        yield (
            f'The training table had a column "{clash}", and so do the scores. If '
            f'"{options.table}" has it too, the query returns both: leave it out by naming the '
            "columns to keep with --keep-columns."
        )
    if not options.structs and (dotted := [name for name in model.features if "." in name]):
        roots = dict.fromkeys(name.partition(".")[0] for name in dotted)
        yield (
            f'The query reads "{dotted[0]}" as one column with a dot in its name. If such names '
            f"are fields of structs, export again with --structs {','.join(roots)}."
        )


def _clash(columns: Iterable[str]) -> str | None:
    return next((name for name in columns if fold(name) in _SCORES), None)


@dataclass(frozen=True)
class _Sql:
    """The language of a program. A large vocabulary is joined, and a small one scanned."""

    dialect: SqlDialect
    model: Model
    structs: Sequence[str]
    joins: list[str] = field(default_factory=list)

    @property
    def syntax(self) -> Syntax:
        return self.dialect.syntax

    def number(self, column: str) -> str:
        return self.dialect.numbers[self.model.features[column]].format(self._column(column))

    def category(self, feature: Categories) -> str:
        kind, values = self.model.features[feature.column], feature.values.drop_null()
        if kind in ("string", "boolean", "integer"):
            key = f"CAST({self._column(feature.column)} AS {_TYPES.get(kind, 'STRING')})"
            key = f"CAST({key} AS INT)" if kind == "boolean" else key
        else:
            key = self.number(feature.column)
        found = self._code(key, values, feature.lookup(values))
        if kind == "string":
            forms, meant = Spellings(self.model.vocabularies.get(feature.column, values)).by_folded
            respelt = self._code(self.dialect.folded.format(key), forms, feature.lookup(meant))
            found = f"coalesce(nullif({found}, 0), {respelt})"
        return self.case([(f"{key} IS NULL", str(feature.missing_code))], found)

    def case(self, branches: Sequence[tuple[str, str]], otherwise: str) -> str:
        cases = " ".join(f"WHEN {test} THEN {value}" for test, value in branches)
        return f"CASE {cases} ELSE {otherwise} END"

    def table(self, cells: np.ndarray) -> str:
        return self._parsed(cells, "DOUBLE")

    def _parsed(self, cells: np.ndarray, sql_type: str) -> str:
        items = ",".join(map(repr, cells.tolist()))
        return self.dialect.parsed_array.format(items=items, type=sql_type)

    def _column(self, name: str) -> str:
        is_nested = any(name.startswith(f"{struct}.") for struct in self.structs)
        path = name.split(".") if is_nested else [name]
        return ".".join([_INPUT, *map(self.dialect.name, path)])

    def _code(self, key: str, values: pa.Array, codes: np.ndarray) -> str:
        """The code of the value that equals `key`, or 0."""
        if not len(values):
            return "0"
        if kind_of(values.type) == "string":
            array = self.dialect.strings(values.to_pylist())
        elif kind_of(values.type) in ("boolean", "integer"):
            array = self._parsed(values.cast(pa.int64()).to_numpy(), "BIGINT")
        else:
            array = self.table(numbers(values))
        if len(values) <= _MOST_SCANNED:
            place = self.dialect.position.format(array=array, item=key)
        else:
            name = f"vocabulary_{len(self.joins)}"
            words = self.dialect.vocabulary.format(array=array)
            self.joins.append(f"LEFT JOIN ({words}) AS {name} ON {key} = {name}.value")
            place = f"{name}.place"
        place = f"coalesce({place}, 0)"
        if np.array_equal(codes, np.arange(1, len(codes) + 1)):
            return place
        return self.syntax.at.format(array=self._parsed(np.append(0, codes), "INT"), index=place)


def _settings(options: Exporting, stages: int) -> list[str]:
    """Spark's analyser takes about ten rounds for each stage, and by default stops at 100."""
    if options.dialect != "spark" or stages <= 8:
        return []
    return [f"-- Run this first: SET spark.sql.analyzer.maxIterations = {20 * stages}"]


def _stages(program: Program, sql: _Sql, options: Exporting) -> list[str]:
    dialect = sql.dialect
    first, *rest = [
        [f"{expression} AS {name}" for name, expression in stage.items()]
        for stage in program.stages
    ]
    table = ".".join(map(dialect.name, options.table.split(".")))
    read = _listed([f"{dialect.row.format(table=_INPUT)} AS kept", *first], "    ")
    bodies = ["\n  ".join([f"SELECT\n{read}", f"FROM {table} AS {_INPUT}", *sql.joins])]
    for i, values in enumerate(rest):
        selected = dialect.stage.format(values=_listed(values, "    "))
        bodies.append(f"SELECT {selected}\n  FROM stage_{i}")
    return [f"stage_{i} AS (\n  {body}\n)" for i, body in enumerate(bodies)]


def _results(sql: _Sql, chances: str, top: str, keep: Sequence[str] | None) -> list[str]:
    dialect, model = sql.dialect, sql.model
    names = dialect.array.format(items=", ".join(map(dialect.string, model.class_names)))
    best = dialect.position.format(array=chances, item=top)
    prediction = dialect.syntax.at.format(array=names, index=f"{best} - 1")
    if (kind := exact_kind(model.labels.type)) != "string":
        prediction = f"CAST({prediction} AS {_TYPES.get(kind, 'DOUBLE')})"
    kept = ["*"] if keep is None else map(dialect.name, keep)
    scores = prediction, top, dialect.map.format(keys=names, values=chances), f"'{model.version}'"
    return [
        *(f"kept.{name}" for name in kept),
        *(f"{score} AS {name}" for score, name in zip(scores, _SCORES, strict=True)),
    ]


def _listed(items: Sequence[str], indent: str) -> str:
    return ",\n".join(indent + item for item in items)

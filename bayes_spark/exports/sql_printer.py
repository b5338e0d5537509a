"""Prints a tree of expressions as SQL that reads one table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bayes_spark.exports.dialects import DIALECTS
from bayes_spark.exports.expressions import Expr
from bayes_spark.exports.printer import Printer
from bayes_spark.features.encoding import Categories
from bayes_spark.features.schema import NUMBERS, kind_of
from bayes_spark.features.spellings import Spellings
from bayes_spark.features.values import numbers
from bayes_spark.model.model import Model
from bayes_spark.options.exporting import Exporting

_INPUT = "scored_row"
#: A larger vocabulary is joined.
_MOST_SCANNED = 128


class SqlPrinter(Printer):
    def __init__(self, model: Model, options: Exporting, results: Sequence[Expr]) -> None:
        self.model, self.options, self.dialect = model, options, DIALECTS[options.dialect]
        self._joins: list[str] = []
        super().__init__(self.dialect.syntax, results)

    def select(self, scores: Sequence[str]) -> str:
        """The query that returns the kept columns, and then these."""
        name, keep = self.dialect.name, self.options.keep_columns
        source = f"{'.'.join(map(name, self.options.table.split('.')))} AS {_INPUT}"
        kept = [f"kept.{column}" for column in (["*"] if keep is None else map(name, keep))]
        select = "SELECT\n" + _listed([*kept, *scores], "  ")
        stages = [self._stage(stage) for stage in self.stages]
        chain, before = [], self.format("first", _INPUT)
        for i, (values, joined) in enumerate(stages, 1):
            body = "\n  ".join([f"SELECT {before}, {values}", f"FROM {source}", *joined])
            chain.append(f"stage_{i} AS (\n  {body}\n)")
            source, before = f"stage_{i}", f"stage_{i}.*"
        return "WITH " + ",\n".join(chain) + f"\n{select}\nFROM {source}"

    def cast(self, value: str, type: str) -> str:
        return f"CAST({value} AS {self.syntax[f'{type}_type']})"

    def table(self, cells: np.ndarray, type: str) -> str:
        if type == "text":
            return self.dialect.strings(cells.tolist())
        return self.format("numbers", ",".join(map(repr, cells.tolist())), type=type)

    def print_named(self, value: Expr) -> str:
        return self.format("reference", name=self.names[value], stage=f"stage_{value.stage}")

    def print_number(self, value: Expr) -> str:
        return self._number(value.data)

    def print_category(self, value: Expr) -> str:
        feature: Categories = value.data
        kind, values = self.model.features[feature.column], feature.values.drop_null()
        key = self._key(feature.column)
        found = self._code(key, values, feature.lookup(values))
        if kind == "string":
            forms, meant = Spellings(self.model.vocabularies.get(feature.column, values)).by_folded
            respelt = self._code(self.format("folded", key), forms, feature.lookup(meant))
            found = f"coalesce(nullif({found}, 0), {respelt})"
        return self.format("when", f"{key} IS NULL", str(feature.missing_code), found)

    def _stage(self, stage: Sequence[Expr]) -> tuple[str, list[str]]:
        """The text that computes these values, and the joins that must come before it."""
        start = len(self._joins)
        values = [self.print(value.args[0]) for value in stage]
        names = [self.print(value).rpartition(".")[2] for value in stage]
        text = self.format(
            "stage",
            stage=f"stage_{stage[0].stage}",
            values=_listed(values, "    "),
            names=", ".join(names),
            aliased=_listed([f"{v} AS {n}" for v, n in zip(values, names, strict=True)], "    "),
        )
        return text, self._joins[start:]

    def _column(self, name: str) -> str:
        is_nested = any(name.startswith(f"{struct}.") for struct in self.options.structs)
        root, *within = name.split(".") if is_nested else [name]
        column, dialect = f"{_INPUT}.{self.dialect.name(root)}", self.dialect
        for part in within:
            column = self.format(
                "field", column, name=dialect.name(part), string=dialect.string(part)
            )
        return column

    def _number(self, column: str) -> str:
        kind = self.model.features[column]
        # A column of whole numbers in training may hold fractions and NaN now.
        return self.format(f"{'float' if kind == 'integer' else kind}_number", self._column(column))

    def _key(self, column: str) -> str:
        """The column as `_code` compares it."""
        kind = self.model.features[column]
        if kind == "boolean":
            return self.cast(self.cast(self.cast(self._column(column), kind), "int"), "integer")
        if kind in ("string", "integer"):
            return self.cast(self._column(column), "text" if kind == "string" else kind)
        # The sum turns -0.0 into 0.0.
        return f"({self._number(column)} + 0)" if kind in NUMBERS else self._number(column)

    def _code(self, key: str, values: pa.Array, codes: np.ndarray) -> str:
        """The code of the value that equals `key`, or 0."""
        if not len(values):
            return "0"
        if kind_of(values.type) == "string":
            cells, type = values.to_numpy(zero_copy_only=False), "text"
        elif kind_of(values.type) in ("boolean", "integer"):
            cells, type = values.cast(pa.int64()).to_numpy(), "integer"
        else:
            cells, type = numbers(values) + 0.0, "real"
        if len(values) <= _MOST_SCANNED:
            place = self.format("position", self.table(cells, type), key)
        else:
            name = f"vocabulary_{len(self._joins)}"
            words = self.format("vocabulary", self.table(cells, type), type=type)
            self._joins.append(f"LEFT JOIN ({words}) AS {name} ON {key} = {name}.value")
            place = f"{name}.place"
        place = f"coalesce({place}, 0)"
        if np.array_equal(codes, np.arange(1, len(codes) + 1)):
            return place
        return self.format("at", self.table(np.append(0, codes), "int"), place, type="int")


def _listed(items: Sequence[str], indent: str) -> str:
    return ",\n".join(indent + item for item in items)

"""Prints a tree of expressions as SQL that reads one table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bayes_spark.exports.dialects import DIALECTS
from bayes_spark.exports.expressions import Expr, NotExact, constant, lookup, place_in_table
from bayes_spark.exports.inputs import inputs_of
from bayes_spark.exports.printer import Printer
from bayes_spark.features.encoding import Categories
from bayes_spark.features.notation import PRESENT
from bayes_spark.features.parsing.cells import missing_markers
from bayes_spark.features.schema import NUMBERS, kind_of
from bayes_spark.features.values import numbers
from bayes_spark.model.model import Model
from bayes_spark.options.exporting import Exporting

_INPUT = "scored_row"
#: A larger vocabulary is joined.
_MOST_SCANNED = 128
#: Trino takes at most 254 items in one array's brackets.
_MOST_ITEMS = 100
#: Log odds are written as whole numbers of this unit, in two thirds of a double's characters.
_UNIT = 1e-14


class SqlPrinter(Printer):
    def __init__(self, model: Model, options: Exporting, results: Sequence[Expr]) -> None:
        self.model, self.options, self.dialect = model, options, DIALECTS[options.dialect]
        self.inputs = inputs_of(model)
        self._joins: list[str] = []
        #: The axis of the vector being printed, and how an inner lambda spells it and its own.
        self._outer = ""
        self._axes: dict[str, str] = {}
        super().__init__(self.dialect.syntax, results)

    def select(self, scores: Sequence[str]) -> str:
        """The query that returns the kept columns, and then these."""
        name, keep = self.dialect.name, self.options.keep_columns
        source = f"{'.'.join(map(name, self.options.table.split('.')))} AS {_INPUT}"
        is_chain = "first" in self.syntax
        owner = self.syntax.get("kept", f"stage_{len(self.stages)}" if is_chain else _INPUT)
        kept = [f"{owner}.{column}" for column in (["*"] if keep is None else map(name, keep))]
        if is_chain and keep is None and "kept" not in self.syntax:
            kept[0] += f" EXCLUDE ({', '.join(map(self.print, self.names))})"
        select = "SELECT\n" + _listed([*kept, *scores], "  ")
        stages = [self._stage(stage) for stage in self.stages]
        if not is_chain:
            joins = (line for values, joins in stages for line in (*joins, values))
            return "\n".join([select, f"FROM {source}", *joins])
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

    def print_constant(self, value: Expr) -> str:
        is_text = value.type == "text"
        return self.dialect.string(value.data) if is_text else super().print_constant(value)

    def print_axis(self, value: Expr) -> str:
        return self._axes.get(value.data[0], value.data[0])

    def print_vector(self, value: Expr) -> str:
        (name, size), (_, body, length) = value.args[0].data, value.args
        if name != "s":
            self._outer = name
        elif "inner_vector" in self.syntax:
            self._axes = {self._outer: f"FLOOR(s / {size})", "s": f"(s % {size})"}
            printed, self._axes = self.print(body), {}
            return self.format("inner_vector", name, printed, str(size), self._outer)
        return self.format("vector", name, self.print(body), self.print(length))

    def print_array(self, value: Expr) -> str:
        items = list(map(self.print, value.args))
        if len(items) <= _MOST_ITEMS or "joined" not in self.syntax:
            return self.format("array", *items)
        groups = (items[i : i + _MOST_ITEMS] for i in range(0, len(items), _MOST_ITEMS))
        return self.format("joined", *(self.format("array", *own) for own in groups))

    def print_lookup(self, value: Expr) -> str:
        """Tables are most of the text. Where two classes mirror each other, one is written."""
        cells, (first, *rest) = value.data, value.args
        is_by_two = value.type == "real" and len(cells) == 2 and rest
        if not (is_by_two and np.array_equal(cells[0], -cells[1]) and np.abs(cells).max() < 1e4):
            return super().print_lookup(value)
        units = np.rint(cells[1] / _UNIT).astype(np.int64)
        place = self.print(place_in_table(lookup(units, *rest)))
        cell = self.format("at", self.table(units.ravel(), "real"), place)
        return f"({cell} * {self.print(first * 2 - 1)} * {self.print(constant(_UNIT))})"

    def print_bin(self, value: Expr) -> str:
        if "bin" not in self.syntax:
            return super().print_bin(value)
        cuts = np.array([constant(float(cut)).data for cut in value.data])  # refuses infinity
        return self.format("bin", self.print(value.args[0]), self.table(cuts, "real"))

    def print_index(self, value: Expr) -> str:
        """Where an item first is in an array, from 0."""
        return f"({self.format('position', *map(self.print, value.args))} - 1)"

    def print_number(self, value: Expr) -> str:
        return self._number(value.data)

    def print_is_instant(self, value: Expr) -> str:
        return self._is_instant(value.data)

    def print_raw(self, value: Expr) -> str:
        return self._text(value.data)

    def print_key(self, value: Expr) -> str:
        column, kind = value.data, self.inputs[value.data].kind
        if kind == "string":
            return self._text(column)
        if kind == "boolean":
            return self.cast(self.cast(self.cast(self._column(column), kind), "int"), "integer")
        if kind == "integer":
            whole = self.cast(self._column(column), kind)
            return self._unless(whole, self._markers(column), whole)
        # The sum turns -0.0 into 0.0.
        return f"({self._number(column)} + 0)" if kind in NUMBERS else self._number(column)

    def print_category(self, value: Expr) -> str:
        feature: Categories = value.data
        read, key = self.inputs[feature.column], self.print(value.args[0])
        found = self._code(key, *read.codes(feature))
        if read.kind == "string":
            forms, meant = read.spellings(feature).by_folded
            respelt = self._code(self.format("folded", key), forms, feature.lookup(meant))
            found = f"coalesce(nullif({found}, 0), {respelt})"
        return self.format("when", f"{key} IS NULL", str(feature.missing_code), found)

    def print_pair(self, value: Expr) -> str:
        (first, second), crossed = map(self.print, value.args), value.data
        key = f"{self.cast(first, 'integer')} * {crossed.second.size + 1} + {second}"
        return self._code(key, pa.array(crossed.keys), np.arange(1, crossed.size + 1))

    def _stage(self, stage: Sequence[Expr]) -> tuple[str, list[str]]:
        """The text that computes these values, and the joins that must come before it."""
        start = len(self._joins)
        names = [self.print(value).rpartition(".")[2] for value in stage]
        values = (self.print(value.args[0]) for value in stage)
        items = [self.format("item", *pair) for pair in zip(values, names, strict=True)]
        fields = {"stage": f"stage_{stage[0].stage}", "names": ", ".join(names)}
        text = self.format("stage", _listed(items, "    "), **fields)
        return text, self._joins[start:]

    def _column(self, name: str) -> str:
        is_nested = any(name.startswith(f"{struct}.") for struct in self.options.structs)
        root, *within = name.split(".") if is_nested else [name]
        column, dialect = f"{_INPUT}.{self.dialect.name(root)}", self.dialect
        for part in within:
            column = self.format(
                "field", column, name=dialect.name(part), string=dialect.string(part)
            )
        notation = self.inputs[name].notation
        if notation.source not in ("", "text"):
            raise NotExact(
                f'reads "{name}" from the type {notation.source}, and not from text or a number'
            )
        if notation.source != "text":
            return column
        # A cast reads plain numbers and ISO dates. It may misread where the notation is a choice.
        if notation.decimal == "comma" or notation.date_order:
            raise NotExact(f'reads "{name}" from text that a cast could misread')
        markers = "", *missing_markers(notation.null_values)
        written = f"trim({self.cast(column, 'text')})"
        kind = self.inputs[name].kind
        if kind == "timestamp":
            column = self.format("iso_time", column)
        refusal = dialect.string(f'Column "{name}" has text that is no {kind}: ')
        checked = self.format("castable", column, refusal, type="real" if kind in NUMBERS else kind)
        return self._unless(written, list(map(dialect.string, markers)), checked)

    def _unless(self, key: str, markers: Sequence[str], value: str) -> str:
        is_marked = f"{key} IN ({', '.join(markers)})"
        return self.format("when", is_marked, "NULL", value) if markers else value

    def _text(self, column: str) -> str:
        read, text = self.inputs[column], self.cast(self._column(column), "text")
        if read.kind == "string":
            text = self._unless(
                text, list(map(self.dialect.string, read.null_values.to_pylist())), text
            )
        if read.notation.presence:
            return self.format("when", f"{text} IS NULL", "NULL", self.dialect.string(PRESENT))
        return text

    def _markers(self, column: str) -> list[str]:
        return [self.print(constant(x)) for x in numbers(self.inputs[column].null_values).tolist()]

    def _is_instant(self, column: str) -> str:
        value = self._column(column)
        return self.format("is_instant", value, self.cast(value, "text"))

    def _number(self, column: str) -> str:
        read, value = self.inputs[column], self._column(column)
        # A column of whole numbers in training may hold fractions and NaN now.
        op = "float_number" if read.kind == "integer" else f"{read.kind}_number"
        if read.kind == "timestamp" and read.notation.source:
            # An engine would take text with no offset to be in the session's zone.
            readings = (self.format(op, self.cast(value, type)) for type in ("instant", "clock"))
            number = self.format("when", self._is_instant(column), *readings)
        elif read.kind == "timestamp" and not read.notation.zone:
            number = self.format(op, self.cast(value, "clock"))
        else:
            number = self.format(op, value)
        return self._unless(number, self._markers(column), number)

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

"""The model as JavaScript, so that the page gives the posterior of any clicked values."""

import base64
import gzip
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_spark.explanations.evidence import Evidence, posteriors_alone
from bayes_spark.exports.expressions import Expr, NotExact, when
from bayes_spark.exports.formulas import log_joint, posterior
from bayes_spark.exports.printer import COMMON, Printer, folds
from bayes_spark.exports.row import Row
from bayes_spark.features.encoding import Feature
from bayes_spark.model.block import Worded, parts
from bayes_spark.model.model import Model

#: Past the first figure the tables go as single floats, and past the second not at all.
_DOUBLE_CELLS, _MOST_CELLS = 2**18, 2**23
_SYNTAX = {
    **COMMON,
    **folds("{0}.reduce((a, b) => STEP, START)"),
    "at": "{0}[{1}]",
    "vector": "[...Array({2}).keys()].map({0} => {1})",
    "when": "({0} ? {1} : {2})",
    "branch": "{0} ? {1} :",
    "case": "({0} {1})",
    "equal": "{0} === {1}",
    "is_missing": "isNaN({0})",
    "is_unknown": "{0} === undefined",
    "floor": "Math.floor({0})",
    "whole": "{0}",
    "sqrt": "Math.sqrt({0})",
}


@dataclass(frozen=True)
class Calculator:
    """`script` is the body of `posterior(row, tables)`, and holds no text from the data.

    A row has an entry for each column of evidence: a number, a listed value's position, null for
    a missing value, or undefined for one that is not known.
    """

    script: str
    data: dict[str, Any]


def calculator_for(model: Model, evidence: Sequence[Evidence]) -> Calculator:
    # No text or sequence can be clicked, and a missing one adds nothing.
    worded = {c for part in parts(model.blocks) if isinstance(part, Worded) for c in part.columns}
    blocks = [block for block in model.blocks if not (block.columns and worded >= {*block.columns})]
    try:
        row = _Clicked(len(model.classes))
        joint = log_joint(replace(model, blocks=tuple(blocks)), row)
        printed = _JavaScript(evidence, posterior(model, row, joint))
        cells = np.concatenate(printed.tables)
        if len(cells) > _MOST_CELLS:
            raise NotExact(f"has {len(cells):,} numbers, too many for one page")
    except NotExact as why:
        none, single = posteriors_alone(model, evidence)
        return Calculator("return null;", {"why": str(why), "none": none, "single": single})
    narrows = len(cells) > _DOUBLE_CELLS and np.abs(cells).max() < np.finfo(np.float32).max
    cells = cells.astype("<f4" if narrows else "<f8")
    data = {
        "sizes": [len(table) for table in printed.tables],
        "bytesEach": cells.itemsize,
        "packed": base64.b64encode(gzip.compress(cells.tobytes(), 4, mtime=0)).decode(),
    }
    return Calculator(printed.script, data)


class _Clicked(Row):
    """A column that is not known says nothing, even where missing is a value of its own."""

    def encode(self, feature: Feature) -> Expr:
        is_unknown = Expr("is_unknown", "bool", (self.key(feature.column),))
        return when(is_unknown, 0, super().encode(feature))


class _JavaScript(Printer):
    def __init__(self, evidence: Sequence[Evidence], result: Expr) -> None:
        super().__init__(_SYNTAX, [result])
        self.places = {e.column: (j, e.examples) for j, e in enumerate(evidence)}
        self.tables: list[np.ndarray] = []
        lines = [f"const {name} = {self.print(x.args[0])};" for x, name in self.names.items()]
        self.script = "\n".join([*lines, f"return {self.print(result)};"])

    def print_key(self, value: Expr) -> str:
        return f"row[{self.places[value.data][0]}]" if value.data in self.places else "undefined"

    def print_number(self, value: Expr) -> str:
        return f"{self.print_key(value)} ?? NaN"

    def print_category(self, value: Expr) -> str:
        feature = value.data
        if feature.column not in self.places:
            return "0"
        codes = self.table(feature.lookup(self.places[feature.column][1]), "int")
        return f"({codes}[{self.print(value.args[0])}] ?? {feature.missing_code})"

    def print_pair(self, value: Expr) -> str:
        """By each pair's two codes, since a single float could not hold its key."""
        firsts, seconds = (self.table(codes, "int") for codes in value.data.pairs)
        first, second = map(self.print, value.args)
        return f"({firsts}.findIndex((a, i) => a === {first} && {seconds}[i] === {second}) + 1)"

    def table(self, cells: np.ndarray, type: str) -> str:
        self.tables.append(cells)
        return f"tables[{len(self.tables) - 1}]"

"""The model as JavaScript, so that the page gives the posterior of any clicked values."""

import base64
import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.explanations.evidence import Evidence, one_at_a_time
from bayes_spark.exports.formulas import posterior
from bayes_spark.exports.program import NotExact, Program, Syntax
from bayes_spark.features.encoding import Categories
from bayes_spark.model.block import Worded, parts
from bayes_spark.model.model import Model

#: Past the first figure the tables go as single floats, and past the second not at all.
_DOUBLE_CELLS, _MOST_CELLS = 2**18, 2**23


@dataclass(frozen=True)
class Calculator:
    """`script` is the body of `posterior(row, tables)`, and holds no text from the data.

    A row has an entry for each column of evidence: null, a number, or a listed value's position.
    """

    script: str
    data: dict[str, Any]


def calculator_for(model: Model, evidence: Sequence[Evidence]) -> Calculator:
    language = _JavaScript({e.column: (j, e.examples) for j, e in enumerate(evidence)})
    program = Program(language)
    # No text or sequence can be clicked, and a missing one adds nothing.
    worded = {c for part in parts(model.blocks) if isinstance(part, Worded) for c in part.columns}
    blocks = [block for block in model.blocks if not (block.columns and worded >= {*block.columns})]
    try:
        result = posterior(replace(model, blocks=tuple(blocks)), program)
        cells = np.concatenate(language.tables)
        if len(cells) > _MOST_CELLS:
            raise NotExact(f"has {len(cells):,} numbers, too many for one page")
    except NotExact as why:
        return Calculator("return null;", {"why": str(why), **_singly(model, evidence)})
    narrows = len(cells) > _DOUBLE_CELLS and np.abs(cells).max() < np.finfo(np.float32).max
    cells = cells.astype("<f4" if narrows else "<f8")
    lines = [f"const {name} = {value};" for s in program.stages for name, value in s.items()]
    data = {
        "sizes": [len(table) for table in language.tables],
        "bytesEach": cells.itemsize,
        "packed": base64.b64encode(gzip.compress(cells.tobytes(), 4, mtime=0)).decode(),
    }
    return Calculator("\n".join([*lines, f"return {result};"]), data)


def _singly(model: Model, evidence: Sequence[Evidence]) -> dict[str, Any]:
    """The posterior with no value chosen, and with each listed value alone."""
    examples = {e.column: e.examples for e in evidence if e.examples is not None}
    if not model.features:
        return {"none": np.exp(model.log_prior).tolist(), "single": []}
    *rows, none = model.predict_proba(one_at_a_time(model, examples)).round(10).tolist()
    each = iter(rows)
    single = [[next(each) for _ in examples.get(e.column, ())] for e in evidence]
    return {"none": none, "single": single}


@dataclass(frozen=True)
class _JavaScript:
    places: Mapping[str, tuple[int, pa.Array | None]]
    tables: list[np.ndarray] = field(default_factory=list)

    syntax = Syntax(
        at="{array}[{index}]",
        span="[...Array({size}).keys()]",
        map="{array}.map({item} => {body})",
        fold="{array}.reduce((a, b) => {body}, {start})",
        when="({test} ? {then} : {otherwise})",
        is_null="{value} === null",
    )

    def number(self, column: str) -> str:
        return f"row[{self.places[column][0]}]" if column in self.places else "null"

    def category(self, feature: Categories) -> str:
        if feature.column not in self.places:
            return str(feature.missing_code)
        place, examples = self.places[feature.column]
        return f"{feature.lookup(examples).tolist()}[row[{place}]] ?? {feature.missing_code}"

    def case(self, branches: Sequence[tuple[str, str]], otherwise: str) -> str:
        return "".join(f"{test} ? {value} : " for test, value in branches) + otherwise

    def table(self, cells: np.ndarray) -> str:
        self.tables.append(cells)
        return f"tables[{len(self.tables) - 1}]"

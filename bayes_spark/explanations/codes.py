"""Reason codes: columns that the user has grouped under a code and a text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.schema import fold
from bayes_spark.model.model import Model
from bayes_spark.options.declare import names as listed

_EXAMPLE = '[R01] with text = "Too much credit is in use" and columns = ["util", "balance"]'


@dataclass(frozen=True)
class ReasonCodes:
    """The code of each column that has one, and each code's text."""

    codes: Mapping[str, str]
    texts: Mapping[str, str]

    fields = (pa.field("code", pa.string()), pa.field("text", pa.string()))

    @classmethod
    def of(cls, tables: Mapping[Any, Any], model: Model) -> "ReasonCodes":
        """A column that the model left out may be named, so that one file serves its successors."""
        if not tables:
            raise BayesError(f"--reason-codes has no codes. Write a table for each, as {_EXAMPLE}.")
        known = {fold(column.name): column.name for column in model.columns}
        known |= {column.name: column.name for column in model.columns}
        codes: dict[str, str] = {}
        for code, table in tables.items():
            if not _is_code(table):
                raise BayesError(
                    f'--reason-codes gives "{code}" as {table!r}; expected a text and its columns, '
                    f"as in {_EXAMPLE}."
                )
            for name in listed(table["columns"]):
                if (column := known.get(name) or known.get(fold(name))) is None:
                    raise BayesError(
                        f'--reason-codes puts "{name}" under {code}, and the model has no such '
                        f"column. {suggest(name, known.values())}"
                    )
                if codes.setdefault(column, str(code)) != str(code):
                    raise BayesError(
                        f'--reason-codes puts "{name}" under both {codes[column]} and {code}, '
                        "which would count its evidence twice. Keep one."
                    )
        return cls(codes, {str(code): table["text"] for code, table in tables.items()})

    def pooled(self, names: Sequence[str], evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each code's strongest term and its total evidence, both (codes, rows).

        A term without a code stands alone. Codes come in the order of their first terms.
        """
        groups: dict[str | int, list[int]] = {}
        for place, name in enumerate(names):
            groups.setdefault(self.codes.get(name, place), []).append(place)
        strongest = np.empty((len(groups), evidence.shape[1]), np.min_scalar_type(len(names)))
        totals = np.empty(strongest.shape)
        for i, members in enumerate(groups.values()):
            strongest[i] = np.take(members, evidence[members].argmax(axis=0))
            with np.errstate(invalid="ignore"):
                totals[i] = evidence[members].sum(axis=0)
        totals[np.isnan(totals)] = 0
        return strongest, totals

    def arrays(self, names: Sequence[str]) -> list[pa.Array]:
        """The code and the text of each name, or nulls."""
        codes = [self.codes.get(name) for name in names]
        texts = [None if code is None else self.texts[code] for code in codes]
        return [pa.array(codes, pa.string()), pa.array(texts, pa.string())]


def _is_code(table: Any) -> bool:
    if not isinstance(table, Mapping) or table.keys() != {"text", "columns"}:
        return False
    return isinstance(table["text"], str) and isinstance(table["columns"], str | list | tuple)

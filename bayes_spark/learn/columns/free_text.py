"""Finds string columns of sentences, where the text role would serve better than categories."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.engine.plan import Additive, Plan, Request, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.features.schema import Column
from bayes_spark.features.values import distinct
from bayes_spark.learn.columns.roles import is_named
from bayes_spark.options.training import Training
from bayes_spark.stats.profile import Profile

#: A sentence has this many spaces or, in a script without them, about a dozen characters.
_SPACES, _EXTRA_BYTES = 4, 24
#: Set phrases, such as the answers on a form, recur often and make good categories.
_ROWS_PER_PHRASE = 20


@dataclass(frozen=True)
class Majorities(Additive):
    """For each column, the weight of the rows that hold a sentence less that of other strings."""

    margins: np.ndarray


@dataclass(frozen=True)
class CountSentences(Request[Majorities]):
    names: tuple[str, ...]

    @property
    def columns(self) -> Iterable[str]:
        return self.names

    def measure(self, rows: Rows) -> Majorities:
        return Majorities(np.array([_margin(rows.batch.column(n), rows) for n in self.names]))


def find_free_text(columns: Sequence[Column], options: Training) -> Plan[list[str]]:
    """The string columns with no given role of which most values are sentences."""
    strings = [c.name for c in columns if c.kind == "string" and c.role == "categorical"]
    names = tuple(name for name in strings if not is_named(name, options))
    found = yield from ask(CountSentences(names))
    return [name for name, margin in zip(names, found.margins, strict=True) if margin > 0]


def suggest_text(names: Sequence[str], profile: Profile) -> tuple[str, ...]:
    """A notice for each of these columns whose values seldom recur."""
    return tuple(
        f'"{name}" looks like prose. Name it in --text to learn from its words.'
        for name in names
        # No value is held where all are rare.
        if (values := len(profile.columns[name].values)) != 1
        and (not values or values * _ROWS_PER_PHRASE > profile.columns[name].rows)
    )


def _margin(array: pa.Array, rows: Rows) -> float:
    is_dictionary = pa.types.is_dictionary(array.type)
    values = array.dictionary if is_dictionary else array
    extra_bytes = pc.subtract(pc.binary_length(values), pc.utf8_length(values))
    is_sentence = pc.or_(
        pc.greater_equal(pc.count_substring(values, " "), _SPACES),
        pc.greater_equal(extra_bytes, _EXTRA_BYTES),
    )
    if rows.weights is None and not pc.any(is_sentence).as_py():
        return float(array.null_count - len(array))
    votes = pc.if_else(is_sentence, 1.0, -1.0).fill_null(0).to_numpy()
    if is_dictionary:
        votes = np.append(votes, 0).take(distinct(array)[1])
    return float(votes.sum() if rows.weights is None else votes @ rows.weights)

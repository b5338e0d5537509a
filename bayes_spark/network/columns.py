"""Matches the named states of a variable to the values of a column."""

from collections.abc import Sequence

import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Categories
from bayes_spark.features.schema import Kind
from bayes_spark.features.values import TYPES

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def categories_for(column: str, kind: Kind, states: Sequence[str]) -> Categories:
    """The feature whose codes are these states in order, each read as a value of the column."""
    try:
        if kind == "boolean":
            values = pa.array([_TRUTHS[state.lower()] for state in states])
        else:
            values = pa.array(states, pa.string()).cast(TYPES[kind])
        if len(values.unique()) == len(states):
            return Categories(column, values, len(values))
    except (KeyError, pa.ArrowInvalid):
        pass
    raise BayesError(
        f'Column "{column}" is {kind}, which cannot hold the states that the network gives it: '
        f"{', '.join(states[:12])}. Make it a column of those names, or change the states."
    )

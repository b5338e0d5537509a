"""The distribution of some variables when nothing is observed."""

from collections.abc import Sequence

import numpy as np

from bayes_spark.inference.cpts import Tables
from bayes_spark.inference.elimination import log_joint
from bayes_spark.inference.planning import BudgetError
from bayes_spark.inference.sampling import estimate

_SAMPLES = 100_000


def marginal(tables: Tables, variables: Sequence[int]) -> np.ndarray:
    """(*states). Exact within the budget, and otherwise estimated, with no zeros."""
    try:
        nothing = np.zeros((len(tables.sizes), 1), np.uint8)
        return np.exp(log_joint(tables, nothing, variables)[..., 0])
    except BudgetError:
        found = estimate(tables, variables, {}, samples=_SAMPLES, seed=0).probabilities
        return (found * _SAMPLES + 1 / found.size) / (_SAMPLES + 1)

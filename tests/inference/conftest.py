import numpy as np
import pytest

from bayes_spark.inference.cpts import Tables


@pytest.fixture(scope="session")
def random_tables():
    """Makes a small random network, with some zeros and some variables of one state."""

    def make(seed, variables=7, zeros=0.15):
        rng = np.random.default_rng(seed)
        sizes = rng.choice([1, 2, 3, 4], variables, p=[0.1, 0.4, 0.4, 0.1])
        order = rng.permutation(variables).tolist()
        parents, probabilities = [], []
        for child in range(variables):
            earlier = rng.permutation(order[: order.index(child)])
            parents.append(tuple(int(p) for p in earlier[: rng.integers(4)]))
            table = rng.random([*sizes[list(parents[-1])], sizes[child]]) + 0.05
            table[(rng.random(table.shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
            probabilities.append(table / table.sum(-1, keepdims=True))
        return Tables(tuple(parents), tuple(probabilities))

    return make


@pytest.fixture(scope="session")
def full_joint():
    """The oracle: every table multiplied out, and zeroed where it contradicts one row of codes."""

    def multiply(tables, row=()):
        operands = []
        for table, family in zip(tables.probabilities, tables.families, strict=True):
            operands += [table, list(family)]
        for variable, code in enumerate(row):
            if code:
                operands += [np.eye(tables.sizes[variable])[code - 1], [variable]]
        return np.einsum(*operands, list(range(len(tables.sizes))))

    return multiply

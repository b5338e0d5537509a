from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bayes_spark.inference.tree import NO_PARENT, TreeNode, log_terms, preorder


def random_forest(rng, count):
    parents = [int(rng.integers(-1, i)) for i in range(count)]
    order = preorder(parents)
    parents = [NO_PARENT if parents[i] < 0 else order.index(parents[i]) for i in order]
    sizes = rng.integers(2, 4, count)
    shapes = [(2, 1 if p == NO_PARENT else sizes[p]) for p in parents]
    tables = [rng.dirichlet(np.ones(k), shape) for k, shape in zip(sizes, shapes, strict=True)]
    return [TreeNode(p, table) for p, table in zip(parents, tables, strict=True)], sizes


def enumerated(nodes, sizes, row):
    choices = [[code - 1] if code else range(k) for code, k in zip(row, sizes, strict=True)]
    total = 0
    for states in product(*choices):
        factors = [
            node.table[:, 0 if node.parent == NO_PARENT else states[node.parent], states[i]]
            for i, node in enumerate(nodes)
        ]
        total += np.prod(factors, axis=0)
    return np.log(total)


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_the_terms_so_far_are_the_likelihood_of_the_values_so_far(seed, count):
    rng = np.random.default_rng(seed)
    nodes, sizes = random_forest(rng, count)
    codes = [(rng.integers(1, k + 1, 5) * (rng.random(5) < 0.5)).astype(np.uint8) for k in sizes]
    running = np.cumsum(list(log_terms(nodes, codes)), axis=0)
    for r, row in enumerate(np.array(codes).T):
        for seen in {1, count // 2 + 1, count}:
            so_far = [*row[:seen], *[0] * (count - seen)]
            expected = enumerated(nodes, sizes, so_far)
            np.testing.assert_allclose(running[seen - 1, :, r], expected, atol=1e-12)


def test_a_missing_parent_of_thousands_of_children_does_not_underflow():
    child = TreeNode(0, np.array([[[0.001, 0.999], [0.002, 0.998]]]))
    nodes = [TreeNode(NO_PARENT, np.array([[[0.5, 0.5]]])), *[child] * 2000]
    codes = [np.zeros(1, np.uint8), *[np.ones(1, np.uint8)] * 2000]
    np.testing.assert_allclose(sum(log_terms(nodes, codes)), np.log(0.5) + 2000 * np.log(0.002))

from itertools import combinations, pairwise

import numpy as np
import pytest

from bayes_spark.inference.graph import d_separated, find_cycle, markov_blanket


def test_a_cycle_is_reported_along_its_arcs():
    parents = [(), (0, 3), (1,), (2,)]
    cycle = find_cycle(parents)
    assert set(cycle) == {1, 2, 3}
    assert all(parent in parents[child] for parent, child in pairwise(cycle))
    assert find_cycle([(), (0,), (0, 1)]) == []


def test_the_blanket_holds_parents_children_and_their_other_parents():
    assert markov_blanket([(), (0,), (1,), (), (2, 3), (4,)], 2) == {1, 3, 4}


def test_observing_a_descendant_of_a_collider_opens_the_path():
    parents = [(), (), (0, 1), (2,)]
    assert d_separated(parents, 0, 1, [])
    assert not d_separated(parents, 0, 1, [3])
    assert d_separated(parents, 0, 3, [2])


@pytest.mark.parametrize("seed", range(8))
def test_separated_variables_are_independent(seed, random_tables, full_joint):
    tables = random_tables(seed, zeros=0)
    joint = full_joint(tables)
    for first, second in combinations(range(2, 7), 2):
        table = np.einsum(joint, range(7), [first, second, 0, 1])
        product = table.sum(0, keepdims=True) * table.sum(1, keepdims=True) / table.sum((0, 1))
        independent = np.allclose(table, product, rtol=1e-11, atol=0)
        if min(tables.sizes) > 1:
            assert d_separated(tables.parents, first, second, [0, 1]) == independent
        else:
            assert independent or not d_separated(tables.parents, first, second, [0, 1])

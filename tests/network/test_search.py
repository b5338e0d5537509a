from math import lgamma, log

import numpy as np
import pytest

from bayes_spark.inference.graph import find_cycle
from bayes_spark.inference.sampling import forward_sample
from bayes_spark.learn.network import scores
from bayes_spark.learn.network.scores import FamilyScorer, bdeu, bic, k2
from bayes_spark.learn.network.search import Constraints, hill_climb, ordered_search

DISK, POWER, DOWN, TICKETS, SEASON = range(5)
TRUE_ARCS = {(DISK, DOWN), (POWER, DOWN), (DOWN, TICKETS)}


def run(search, codes):
    """The arcs that a search finds, and the batches of scopes that it asked for."""
    batches, counts = [], None
    while True:
        try:
            batches.append(search.send(counts))
        except StopIteration as stop:
            assert not find_cycle(stop.value)
            return {(p, c) for c, parents in enumerate(stop.value) for p in parents}, batches
        counts = [count(codes[list(scope)]) for scope in batches[-1]]


def count(codes):
    shape = codes.max(axis=1).astype(int) + 1
    counts = np.bincount(np.ravel_multi_index(codes, shape), minlength=shape.prod())
    return counts.reshape(shape)[(slice(1, None),) * len(shape)]


def undirected(arcs):
    return set(map(frozenset, arcs))


@pytest.fixture(scope="module")
def codes(outage):
    return forward_sample(outage.tables, range(20_000), seed=0)


def test_scores_match_their_formulas():
    counts = np.array([[3.0, 1.0], [0.0, 2.0]])
    assert bic(counts) == pytest.approx(3 * log(3 / 4) + log(1 / 4) - log(6))
    assert k2(counts) == pytest.approx(log(6 / 120) + log(2 / 6))
    cells = sum(lgamma(n + 0.25) - lgamma(0.25) for n in (3, 1, 2))
    assert bdeu(counts) == pytest.approx(cells + 2 * lgamma(0.5) - lgamma(4.5) - lgamma(2.5))


@pytest.mark.parametrize("score", [bic, bdeu])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_hill_climbing_finds_the_collider(outage, codes, score, missing):
    codes = codes * (np.random.default_rng(0).random(codes.shape) >= missing)
    assert (
        run(hill_climb(FamilyScorer(outage.tables.sizes, score), Constraints(3)), codes)[0]
        == TRUE_ARCS
    )


@pytest.mark.parametrize("score", [bic, k2])
def test_an_order_gives_minimal_parents_among_predecessors(outage, codes, score):
    def arcs(order):
        search = ordered_search(FamilyScorer(outage.tables.sizes, score), order, Constraints(3))
        return run(search, codes)[0]

    assert arcs(range(5)) == TRUE_ARCS
    backwards = arcs([SEASON, TICKETS, DOWN, POWER, DISK])
    assert backwards == {(TICKETS, DOWN), (DOWN, POWER), (DOWN, DISK), (POWER, DISK)}


def test_constraints_hold(outage, codes):
    forbidden = frozenset({(DOWN, TICKETS), (TICKETS, DOWN)})
    rules = Constraints(1, required=frozenset({(SEASON, DISK)}), forbidden=forbidden)
    arcs, _ = run(hill_climb(FamilyScorer(outage.tables.sizes, bic), rules), codes)
    assert (SEASON, DISK) in arcs and not arcs & forbidden
    assert len({child for _, child in arcs}) == len(arcs) > 2


def test_the_label_does_not_count_toward_the_parent_limit(outage, codes):
    search = hill_climb(FamilyScorer(outage.tables.sizes, bic), Constraints(1, label=DISK))
    assert run(search, codes)[0] == TRUE_ARCS


def test_little_memory_costs_passes_and_changes_nothing(outage, codes, monkeypatch):
    monkeypatch.setattr(scores, "_MAX_BATCH_CELLS", 30)
    monkeypatch.setattr(scores, "_MAX_CACHED_CELLS", 30)
    assert (
        run(hill_climb(FamilyScorer(outage.tables.sizes, bic), Constraints(3)), codes)[0]
        == TRUE_ARCS
    )


def test_alarm_is_recovered_in_few_passes_with_nothing_counted_twice(alarm):
    codes = forward_sample(alarm.tables, range(30_000), seed=0)
    arcs, batches = run(hill_climb(FamilyScorer(alarm.tables.sizes, bic), Constraints(4)), codes)
    true = undirected(map(alarm.variables.index, arc) for arc in alarm.arcs)
    assert len(undirected(arcs) & true) >= 44 and len(undirected(arcs) - true) <= 5
    scopes = [scope for batch in batches for scope in batch]
    assert len(batches) < 25 and len(scopes) == len(set(scopes))

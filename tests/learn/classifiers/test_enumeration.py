"""Discrete models against their formulas, written out row by row on small tables."""

from itertools import combinations, product
from math import log, prod

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.learn.classifiers import kdb
from bayes_spark.learn.estimate.spanning import maximum_branching
from bayes_spark.stats import combinations as sparse

SIZES = {"a": 2, "b": 3, "c": 2, "d": 3}
CLASSES = range(3)
#: Every row that there could be, blanks included.
QUERIES = [
    dict(zip(SIZES, values, strict=True))
    for values in product(*([None, *range(size)] for size in SIZES.values()))
]


def draw(seed, missing=0.0):
    rng = np.random.default_rng(seed)
    cells = list(product(CLASSES, *map(range, SIZES.values())))
    picks = rng.choice(len(cells), 300, p=rng.dirichlet(np.full(len(cells), 0.5)))
    rows = [dict(zip(["y", *SIZES], cells[pick], strict=True)) for pick in picks]
    return [
        {k: None if k != "y" and rng.random() < missing else v for k, v in r.items()} for r in rows
    ]


def fit(rows, classifier, **options):
    options = {"label": "y", "categorical": list(SIZES), "smoothing": "laplace"} | options
    return bs.train(pa.Table.from_pylist(rows), classifier=classifier, **options)


class Formulas:
    def __init__(self, rows):
        self.rows, self.counts = rows, {}

    def count(self, **wanted):
        key = tuple(sorted(wanted.items()))
        if key not in self.counts:
            self.counts[key] = sum(all(row[k] == v for k, v in key) for row in self.rows)
        return self.counts[key]

    def prior(self, y):
        return (self.count(y=y) + 1) / (len(self.rows) + len(CLASSES))

    def chance(self, row, child, parents, y):
        given = {parent: row[parent] for parent in parents}
        counts = [self.count(y=y, **given, **{child: v}) + 1 for v in range(SIZES[child])]
        return counts[row[child]] / sum(counts)

    def network(self, row, arcs, y):
        return prod(self.chance(row, x, [p for p, c in arcs if c == x], y) for x in SIZES)

    def information(self, a, b, classes=CLASSES):
        """I(a; b | class), over the rows that have both."""
        nats = total = 0
        for y in classes:
            n = np.array(
                [
                    [self.count(y=y, **{a: i, b: j}) for j in range(SIZES[b])]
                    for i in range(SIZES[a])
                ]
            )
            nats += table_information(n) * n.sum()
            total += n.sum()
        return nats / total

    def relevance(self, a):
        return table_information(
            np.array([[self.count(y=y, **{a: i}) for i in range(SIZES[a])] for y in CLASSES])
        )

    def best_tree(self, classes=CLASSES):
        trees = [t for t in combinations(combinations(SIZES, 2), 3) if len({*sum(t, ())}) == 4]
        edges = max(trees, key=lambda tree: sum(self.information(*e, classes) for e in tree))
        arcs, reached = [], ["a"]
        for node in reached:
            children = [x for e in edges if node in e for x in e if x not in reached]
            arcs += [(node, child) for child in children]
            reached += children
        return arcs


def table_information(n):
    chance = np.outer(n.sum(axis=1), n.sum(axis=0)) / n.sum()
    return sum(x * log(x / e) for x, e in zip(n.flat, chance.flat, strict=True) if x) / n.sum()


def completions(row):
    choices = [range(SIZES[k]) if row[k] is None else [row[k]] for k in SIZES]
    return [dict(zip(SIZES, values, strict=True)) for values in product(*choices)]


def present(row, names):
    return [name for name in names if row[name] is not None]


def assert_joint(model, joint, is_density):
    expected = np.array([[joint(row, y) for y in CLASSES] for row in QUERIES])
    queries = pa.Table.from_pylist(QUERIES)
    posterior = expected / expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(queries), posterior, rtol=0, atol=1e-10)
    if is_density:
        found = bs.score(model, queries, density=True)["log_density"]
        np.testing.assert_allclose(found, np.log(expected.sum(axis=1)), atol=1e-12)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("classifier", ["naive", "tan", "multinet"])
def test_trees_sum_missing_values_out(classifier, missing):
    f = Formulas(draw(1, missing))
    arcs = {
        "naive": [[]] * 3,
        "tan": [f.best_tree()] * 3,
        "multinet": [f.best_tree([y]) for y in CLASSES],
    }[classifier]
    model = fit(f.rows, classifier)
    assert set(model.arcs) == {arc for some in arcs for arc in some}

    def joint(row, y):
        return f.prior(y) * sum(f.network(full, arcs[y], y) for full in completions(row))

    assert_joint(model, joint, is_density=True)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("smoothing", ["laplace", "m-estimate"])
def test_the_joint_table_sums_missing_values_out(smoothing, missing):
    f = Formulas(draw(2, missing))
    model = fit(f.rows, "joint", smoothing=smoothing, smoothing_strength=2, priors="uniform")

    def backoff(row, x, y):
        totals = [f.count(**{x: v}) for v in range(SIZES[x])]
        counts = [f.count(y=y, **{x: v}) + 2 * n / sum(totals) for v, n in enumerate(totals)]
        return counts[row[x]] / sum(counts)

    def weight(row, y):
        scale = 1 if smoothing == "laplace" else prod(backoff(row, x, y) for x in SIZES)
        return f.count(y=y, **row) + 2 * scale

    totals = [sum(weight(full, y) for full in completions(QUERIES[0])) for y in CLASSES]

    def joint(row, y):
        return sum(weight(full, y) for full in completions(row)) / totals[y] / 3

    assert_joint(model, joint, is_density=True)


@pytest.mark.parametrize("k", [0, 1, 2, 3])
def test_kdb_backs_off_to_the_parents_that_a_row_has(k):
    f = Formulas(draw(3, 0.1))
    order = sorted(SIZES, key=f.relevance, reverse=True)
    parents = {
        x: sorted(order[:n], key=lambda p, x=x: -f.information(p, x))[:k]
        for n, x in enumerate(order)
    }
    model = fit(f.rows, "kdb", max_parents=k)
    assert set(model.arcs) == {(p, x) for x in SIZES for p in parents[x]}

    def joint(row, y):
        chances = (f.chance(row, x, present(row, parents[x]), y) for x in present(row, SIZES))
        return f.prior(y) * prod(chances)

    assert_joint(model, joint, is_density=False)


@pytest.mark.parametrize("weights", ["uniform", "information"])
def test_aode_averages_over_the_parents_that_a_row_has(weights):
    f = Formulas(draw(4, 0.1))
    weight = {x: f.relevance(x) if weights == "information" else 1 for x in SIZES}

    def joint(row, y):
        has = present(row, SIZES)
        each = [weight[p] * prod(f.chance(row, x, {p} - {x}, y) for x in has) for p in has]
        return f.prior(y) * sum(each or [1])

    assert_joint(fit(f.rows, "aode", parent_weights=weights), joint, is_density=False)


@pytest.mark.parametrize("classifier", ["naive", "tan", "joint"])
def test_without_a_label_the_density_sums_to_one(classifier):
    model = fit(draw(5, 0.1), classifier, label=None, ignore="y", smoothing="hierarchical")
    everything = pa.Table.from_pylist(completions(QUERIES[0]))
    assert np.exp(bs.score(model, everything, density=True)["log_density"]).sum() == pytest.approx(
        1
    )


def test_a_joint_table_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr(sparse, "MAX_COMBINATIONS", 20)
    with pytest.raises(bs.BayesError, match="more than 20 combinations"):
        fit(draw(0), "joint")


def test_kdb_takes_fewer_parents_past_its_budget(monkeypatch):
    monkeypatch.setattr(kdb, "MAX_PAIR_CELLS", 3 * 4 * 16)
    model = fit(draw(0), "kdb")
    assert len(model.arcs) == 3
    assert "fewer than 2 parents" in model.notices[0]


@pytest.mark.parametrize("seed", range(20))
def test_the_best_branching_is_found(seed):
    rng = np.random.default_rng(seed)
    weights = np.where(rng.random((5, 5)) < 0.2, -np.inf, rng.random((5, 5)))
    weights = weights + weights.T if seed % 2 else weights
    np.fill_diagonal(weights, -rng.random(5))
    choices = np.array(list(product(range(5), repeat=5)))
    tops = choices
    for _ in range(5):
        tops = np.take_along_axis(choices, tops, axis=1)
    forests = choices[(np.take_along_axis(choices, tops, axis=1) == tops).all(axis=1)]
    found = [i if parent < 0 else parent for i, parent in enumerate(maximum_branching(weights))]
    assert found in forests.tolist()
    assert weights[found, range(5)].sum() == pytest.approx(weights[forests, range(5)].sum(1).max())

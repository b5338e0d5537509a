"""Expectation-maximisation over blanks and unlabelled rows."""

from itertools import product

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.inference.tree import expected_counts

#: By class: P(a), and P(b | a) for a false and true.
P_A, P_B = np.array([0.3, 0.6]), np.array([[0.2, 0.7], [0.4, 0.9]])


def chain(rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    a = rng.random(rows) < P_A[y]
    b = rng.random(rows) < P_B[y, a.astype(int)]
    return rng, y, a, b, b ^ (rng.random(rows) < 0.2)


def blank_in_every_row(rows=600):
    _, y, *columns = chain(rows)
    gaps = {
        n: pa.array(x, mask=np.arange(rows) % 3 == i)
        for i, (n, x) in enumerate(zip("abc", columns, strict=True))
    }
    return pa.table(gaps | {"y": y})


def tan(table, **options):
    return bs.train(table, label="y", classifier="tan", **options)


def test_expected_counts_match_enumeration():
    rng = np.random.default_rng(0)
    parents, sizes = [-1, 0, 1, 1, 0, -1], [2, 3, 2, 2, 3, 2]
    tables = [
        rng.dirichlet(np.ones(n), sizes[p] if p >= 0 else 1)
        for p, n in zip(parents, sizes, strict=True)
    ]
    codes = np.array([rng.integers(1, n + 1, 40) * (rng.random(40) < 0.5) for n in sizes])
    weights = rng.random(40)
    expected = [np.zeros(table.shape) for table in tables]
    for row, weight in zip(codes.T, weights, strict=True):
        worlds = product(*([x - 1] if x else range(n) for x, n in zip(row, sizes, strict=True)))
        cells = [[(w[p] if p >= 0 else 0, w[i]) for i, p in enumerate(parents)] for w in worlds]
        chances = np.array([np.prod([tables[i][cell] for i, cell in enumerate(w)]) for w in cells])
        for world, chance in zip(cells, chances / chances.sum(), strict=True):
            for counts, cell in zip(expected, world, strict=True):
                counts[cell] += weight * chance
    for found, counts in zip(
        expected_counts(parents, tables, codes, weights), expected, strict=True
    ):
        np.testing.assert_allclose(found, counts)


def test_em_recovers_what_skipping_gets_wrong():
    rng, y, a, b, _ = chain(40_000)
    table = pa.table(
        {"a": pa.array(a, mask=rng.random(len(y)) < np.where(b, 0.8, 0.1)), "b": b, "y": y}
    )

    def error(model):
        first, second = (branch.table[..., 1] for branch in model.blocks[0].branches)
        return max(np.abs(first[:, 0] - P_A).max(), np.abs(second - P_B).max())

    assert error(tan(table, missing="em")) < 0.03
    assert error(tan(table)) > 0.2


def test_the_penalised_likelihood_never_falls():
    table = blank_in_every_row()

    def objective(passes):
        model = tan(table, missing="em", smoothing="laplace", max_iterations=passes)
        scores = bs.score(model, table, density=True)
        own = model.predict_proba(table)[np.arange(len(table)), table["y"]]
        penalty = sum(np.log(branch.table).sum() for branch in model.blocks[0].branches)
        return np.sum(scores["log_density"].to_numpy() + np.log(own)) + penalty

    gains = np.diff([objective(passes) for passes in range(1, 9)])
    assert gains[0] > 0
    assert gains.min() > -1e-9


def test_every_row_counts_though_none_is_complete():
    table = blank_in_every_row()
    everything = tan(table, missing="em", smoothing="laplace")
    for row in range(3):
        fewer = tan(
            pa.concat_tables([table[:row], table[row + 1 :]]), missing="em", smoothing="laplace"
        )
        for ours, theirs in zip(
            everything.blocks[0].branches, fewer.blocks[0].branches, strict=True
        ):
            assert np.abs(ours.table - theirs.table).max() > 1e-6


def test_convergence_is_reported_truthfully():
    table = blank_in_every_row()
    assert "before it had converged" in tan(table, missing="em", max_iterations=2).notices[0]
    assert tan(table, missing="em").notices[0].startswith("EM converged")


def test_on_complete_rows_em_is_counting():
    _, y, a, b, c = chain(300)
    table = pa.table({"a": a, "b": b, "c": c, "y": y})
    found, expected = (tan(table, smoothing="laplace", missing=m) for m in ("em", "marginalize"))
    np.testing.assert_allclose(found.predict_proba(table), expected.predict_proba(table))


@pytest.mark.parametrize("classifier", ["naive", "tan"])
def test_unlabelled_rows_improve_a_model_of_few_labels(classifier):
    rng = np.random.default_rng(0)
    y = np.append(np.arange(20) % 2, rng.random(3000) < 0.2)
    columns = {f"x{i}": rng.random(len(y)) < np.where(y, 0.75, 0.25) for i in range(10)}
    table = pa.table(columns | {"y": pa.array(y, mask=np.arange(len(y)) >= 20)})
    without, using = (
        bs.train(table, label="y", classifier=classifier, use_unlabelled=use)
        for use in (False, True)
    )
    assert np.mean(using.predict(table) == y) > np.mean(without.predict(table) == y) + 0.02
    assert np.exp(using.log_prior[1]) == pytest.approx(0.2, abs=0.03)


def test_em_is_refused_where_it_would_be_ignored():
    with pytest.raises(bs.BayesError, match="--missing em is not for the aode classifier"):
        bs.train(blank_in_every_row(), label="y", classifier="aode", missing="em")

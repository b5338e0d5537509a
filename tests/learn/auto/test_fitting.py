"""Rows beyond the draw, crosses, centring and monotone constraints."""

import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.isotonic import isotonic_regression

import bayes_spark as bs
from bayes_spark.features import batch
from bayes_spark.features.cuts import isotonic
from bayes_spark.learn.auto import draw


def labelled(rng, columns, log_odds):
    return pa.table(columns | {"y": rng.random(len(log_odds)) < expit(log_odds)})


def log_loss(model, table):
    return -np.log(model.predict_proba(table)[range(len(table)), table["y"].to_numpy() * 1]).mean()


def log_odds(model, columns):
    return np.diff(np.log(model.predict_proba(pa.table(columns))), axis=1)[:, 0]


def confounded(seed, rows):
    """Each shop's rate is partly its own, and partly that of the goods that it happens to sell."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(0, 1, (4, 40))
    codes = [rng.integers(0, 40, rows)]
    for step in (1, 3, 7):
        codes.append((codes[-1] * step + rng.integers(0, 3, rows)) % 40)
    columns = {
        name: np.char.add("v", own.astype(str)) for name, own in zip("abcd", codes, strict=True)
    }
    return labelled(rng, columns, sum(effects[i][own] for i, own in enumerate(codes)))


@pytest.mark.parametrize("options", [{}, {"update_by": "dt"}])
def test_rows_that_the_driver_cannot_hold_count_as_the_others_do(monkeypatch, options):
    table, fresh = confounded(0, 60_000), confounded(1, 30_000)
    table, fresh = (
        t.append_column("z", [np.random.default_rng(0).random(len(t))]) for t in (table, fresh)
    )
    table = table.append_column("dt", [np.arange(len(table)) % 2])
    options = {"label": "y", "features": [*"abcdz"], **options}
    whole, few = bs.train(table, **options), bs.train(table[:4000], **options)
    monkeypatch.setattr(draw, "_MOST_ROWS", 4000)
    stepped = bs.train(table, **options)
    assert log_loss(stepped, fresh) < 1.01 * log_loss(whole, fresh) < 0.995 * log_loss(few, fresh)
    monkeypatch.setattr(batch, "BATCH_ROWS", 9000)
    assert bs.train(table.sort_by("z"), **options).version == stepped.version


@pytest.mark.parametrize("options", [{}, {"update_by": "dt"}])
def test_two_many_valued_columns_are_crossed(options, tmp_path):
    def table(seed, rows=12_000):
        rng, pairs = (
            np.random.default_rng(seed),
            np.random.default_rng(9).integers(0, 150, (2, 1500)),
        )
        user, shop = pairs[:, rng.integers(0, 1500, rows)]
        columns = {
            "user": np.char.add("u", user.astype(str)),
            "shop": np.char.add("s", shop.astype(str)),
        }
        return labelled(rng, columns | {"dt": np.zeros(rows, int)}, 4 * ((user + shop) % 2) - 2.0)

    bs.save(bs.train(table(0), label="y", **options), tmp_path / "model")
    model = bs.load(tmp_path / "model")
    assert [set(arc) for arc in model.arcs] == [{"user", "shop"}]
    assert log_loss(model, table(1)) < 0.47


def test_the_number_of_threads_changes_nothing():
    program = (
        "from test_fitting import *; t = confounded(0, 20_000);"
        "print(bs.train(t.append_column('z', [np.arange(len(t)) % 997 / 9]), label='y').version)"
    )
    root = str(Path(bs.__file__).parents[1])
    versions = {
        subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parent,
            env={"OPENBLAS_NUM_THREADS": threads, "PYTHONPATH": root},
        )
        for threads in "12"
    }
    assert len(versions) == 1


@pytest.fixture(scope="module")
def both_needed():
    rng = np.random.default_rng(0)
    a, b = (rng.choice(["no", "yes"], 8000, p=[0.6, 0.4]) for _ in range(2))
    table = labelled(rng, {"a": a, "b": b}, np.where((a == "yes") & (b == "yes"), 2.0, -3))
    return table, bs.train(table, label="y")


def test_a_row_with_nothing_known_gives_the_base_rate(both_needed):
    table, model = both_needed
    chances = model.predict_proba(pa.table({"a": ["new", None], "b": [None, "new"]}))[:, 1]
    assert chances == pytest.approx(table["y"].to_numpy().mean(), abs=1e-3)
    assert [
        step.feature for step in bs.explain(model, table[:1]).steps if "(" in step.feature
    ] == []


def test_an_unknown_value_is_averaged_over(both_needed):
    _, model = both_needed
    no, yes, unknown = log_odds(model, {"a": ["yes"] * 3, "b": ["no", "yes", "new"]})
    assert unknown == pytest.approx(0.6 * no + 0.4 * yes, abs=0.35)


def test_an_interaction_says_nothing_of_one_column_alone(both_needed):
    _, model = both_needed
    (pair,) = (lookup for lookup in model.blocks[0].lookups if len(lookup.family) == 2)
    weights = pair.counts.sum(axis=0)[1:, 1:]
    for axis in (0, 1):
        assert np.abs(np.average(pair.evidence[1, 1:, 1:], axis, weights)).max() < 0.01


def test_near_copies_share_their_evidence():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    table = labelled(rng, {"x": x, "copy": x + rng.normal(0, 0.05, len(x))}, 1.5 * x)
    model = bs.train(table, label="y")
    for row in np.flatnonzero(np.abs(x) > 1)[:20].tolist():
        evidence = [step.evidence for step in bs.explain(model, table[row : row + 1]).steps]
        assert min(evidence) > -0.1 * max(evidence)


def applicants(seed, rows, bump=0.0):
    rng = np.random.default_rng(seed)
    util, fico, owner = rng.random(rows), rng.normal(680, 50, rows), rng.random(rows) < 0.5
    plan = rng.choice(["a", "b", "c"], rows)
    odds = util * np.where(plan == "a", 4, 1) - (fico - 680) / 60 - owner / 2 - 2
    odds += bump * np.sin(9 * util) * np.where(plan == "b", 1, fico > 680)
    columns = {"util": pa.array(util, mask=rng.random(rows) < 0.03), "fico": fico}
    return labelled(rng, columns | {"owner": owner, "plan": plan, "dt": np.full(rows, seed)}, odds)


WAYS = {"util": "increasing", "fico": "decreasing", "owner": "decreasing"}


@settings(max_examples=4, phases=[Phase.generate])
@given(st.integers(0, 99), st.sampled_from([0, 2.0]), st.booleans())
def test_no_row_breaks_a_monotone_constraint_even_after_an_update(seed, bump, positive):
    options = {"monotone": WAYS, "positive": positive, "update_by": "dt"}
    model = bs.train(applicants(seed, 5000, bump), label="y", **options)
    model = bs.update(model, applicants(seed + 1, 5000, bump))
    grid = {
        "util": [*np.linspace(-0.1, 1.1, 40), None],
        "fico": [*np.linspace(500, 850, 20), None],
        "owner": [False, True, None],
        "plan": ["a", "b", "c", "new"],
    }
    rows = dict(zip(grid, zip(*product(*grid.values()), strict=True), strict=True))
    odds = log_odds(model, rows).reshape([len(own) for own in grid.values()]) * (
        1 if positive else -1
    )
    for axis, way in enumerate(WAYS.values()):
        steps = np.diff(np.delete(odds, -1, axis), axis=axis) * (1 if way == "increasing" else -1)
        assert steps.min() > -1e-12


def test_a_true_constraint_costs_next_to_nothing():
    table, fresh = applicants(0, 20_000), applicants(1, 50_000)
    free, held = (bs.train(table, label="y", monotone=ways) for ways in (None, WAYS))
    assert log_loss(held, fresh) < 1.005 * log_loss(free, fresh)


def test_a_column_with_cuts_has_no_finer_ones():
    model = bs.train(applicants(0, 8000), label="y", cuts={"fico": [650, 700]})
    rows = {"fico": np.linspace(500, 850, 200), "util": [0.5] * 200}
    assert len(set(log_odds(model, rows | {"owner": [True] * 200, "plan": ["a"] * 200}))) == 3


def test_isotonic_regression_is_scikit_learn_s():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(5, 30)), rng.random(30) + 0.1
    expected = [isotonic_regression(line, sample_weight=weights) for line in values]
    np.testing.assert_allclose(isotonic(values, weights), expected, atol=1e-12)


def test_an_interaction_s_evidence_is_split_among_its_known_values(both_needed):
    _, model = both_needed

    def evidence(a, b):
        steps = bs.explain(model, pa.table({"a": [a], "b": [b]}), positive=True).steps
        return {step.feature: step.evidence for step in steps}

    both = evidence("yes", "yes")
    assert both["a"] == pytest.approx(both["b"], abs=0.2)
    assert evidence("yes", "new")["b"] == evidence("new", "yes")["a"] == 0

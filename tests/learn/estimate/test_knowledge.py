"""Smoothing, pseudo-counts, prior models and rules about arcs."""

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs

#: Class x has red three times and blue once; class y has only red, twice.
COLOURS = pa.table({"colour": ["red"] * 3 + ["blue"] + ["red"] * 2, "y": list("xxxxyy")})
CUSTOMERS = customers().drop_columns(["id", "dt"])


def naive(table, **options):
    return bs.train(table, label="y", classifier="naive", **options)


def churn(table=CUSTOMERS, **options):
    return bs.train(table, **{"label": "churn", "classifier": "tan"} | options)


@pytest.mark.parametrize(
    ("smoothing", "strength", "blue"),
    [
        ("none", None, [1 / 4, 0]),
        ("laplace", None, [2 / 6, 1 / 4]),
        ("laplace", 0.5, [1.5 / 5, 0.5 / 3]),
        ("m-estimate", 3, [(1 + 3 / 6) / 7, (3 / 6) / 5]),
        ("constant", None, [1 / 4, (0.5 / 6) / (1 + 0.5 / 6)]),
        ("constant-prior", None, [1 / 4, (2 / 6 / 6) / (1 + 2 / 6 / 6)]),
    ],
)
def test_each_smoothing_follows_its_formula(smoothing, strength, blue):
    model = naive(COLOURS, smoothing=smoothing, smoothing_strength=strength)
    np.testing.assert_allclose(model.blocks[0].branches[0].table[:, 0, 0], blue)


@pytest.mark.parametrize("classifier", ["naive", "tan", "kdb", "aode", "multinet", "joint"])
def test_a_row_that_no_class_allows_gets_the_prior(classifier):
    table = pa.table({"a": list("pppq"), "b": list("rrrs"), "y": list("xxxy")})
    model = bs.train(table, label="y", classifier=classifier, smoothing="none")
    found = model.predict_proba(pa.table({"a": ["p", "p"], "b": ["s", "r"]}))
    np.testing.assert_allclose(found, [[0.75, 0.25], [1, 0]])


def test_pseudo_counts_are_imaginary_rows(tmp_path):
    path = tmp_path / "counts.toml"
    path.write_text("[y]\ny = 3\n[colour.y]\nblue = 2\ngreen = 1\n")
    more = pa.table({"colour": ["blue", "blue", "green"], "y": ["y"] * 3})
    found, expected = naive(COLOURS, pseudo_counts=path), naive(pa.concat_tables([COLOURS, more]))
    np.testing.assert_allclose(found.predict_proba(more), expected.predict_proba(more))


@pytest.mark.parametrize("classifier", ["naive", "tan", "aode", "multinet"])
def test_pseudo_counts_reach_a_column_whatever_its_parent(classifier):
    counts = {"region": {"yes": {"west": 5000}}, "age": {"no": {20: 10}}}
    west = CUSTOMERS.filter(pa.array(CUSTOMERS["region"].to_numpy() == "west"))
    plain, told = (
        churn(classifier=classifier, smoothing="laplace", pseudo_counts=given)
        for given in (None, counts)
    )
    assert told.predict_proba(west)[:, 1].mean() > plain.predict_proba(west)[:, 1].mean() + 0.1


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"color": {}}, 'Did you mean "colour"'),
        ({"colour": {"z": {"red": 1}}}, "not a class"),
        ({"colour": {"x": {"red": -1}}}, "0 or more"),
        ({"colour": {"x": 1}}, "expected .column.class. tables"),
    ],
)
def test_bad_pseudo_counts_are_refused(counts, message):
    with pytest.raises(bs.BayesError, match=message):
        naive(COLOURS, pseudo_counts=counts)


def test_a_prior_model_at_full_strength_adds_its_rows():
    options = {"classifier": "naive", "features": "plan,region,autopay"}
    earlier = churn(CUSTOMERS[:1990], **options)
    found = churn(CUSTOMERS[1990:], prior_model=earlier, **options)
    expected = churn(**options).predict_proba(CUSTOMERS)
    np.testing.assert_allclose(found.predict_proba(CUSTOMERS), expected)
    assert found.options.prior_model == earlier.version


def test_a_prior_model_brings_its_bins_and_its_tree():
    earlier = churn()
    found = churn(customers(5, seed=3), prior_model=earlier, ignore="id,dt")
    assert found.arcs == earlier.arcs != []
    assert np.abs(found.predict_proba(CUSTOMERS) - earlier.predict_proba(CUSTOMERS)).mean() < 0.005


def test_an_update_keeps_prior_knowledge_once(tmp_path):
    table = customers(300, seed=2, days=2).drop_columns("id")
    options = {"prior_model": churn(), "prior_strength": 100}
    bs.save(churn(table[::2], update_by="dt", **options), tmp_path / "model")
    found, expected = (
        bs.update(tmp_path / "model", table[1::2]),
        churn(table, ignore="dt", **options),
    )
    np.testing.assert_allclose(found.predict_proba(table), expected.predict_proba(table))


def test_a_prior_model_with_another_role_for_a_column_is_refused():
    with pytest.raises(bs.BayesError, match='"age" is numeric integer in --prior-model'):
        churn(prior_model=churn(), categorical="age")


@pytest.mark.parametrize("classifier", ["tan", "kdb", "multinet"])
def test_arcs_are_required_or_forbidden_and_the_rest_is_learned(classifier):
    arcs = churn(classifier=classifier, structure="autopay->age,plan!->region").arcs
    assert ("autopay", "age") in arcs
    assert ("plan", "region") not in arcs
    assert ("region", "plan") in arcs or classifier == "kdb"


def test_a_wildcard_forbids_all_but_what_is_required():
    assert churn(structure="*!->*,spend->plan", smoothing="laplace").arcs == [("spend", "plan")]


def test_a_rule_that_binds_nothing_leaves_the_tree_as_it_was():
    free = churn(smoothing="laplace").arcs
    assert set(churn(smoothing="laplace", structure="*!->plan").arcs) == set(free)


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ("plan->age,age->plan", "cycle"),
        ("plan->age,region->age", "requires 2 parents"),
        ("plan->age,plan!->age", "requires and forbids"),
        ("plann->age", 'Did you mean "plan"'),
        ("churn!->age", "the label"),
    ],
)
def test_impossible_rules_are_refused(structure, message):
    with pytest.raises(bs.BayesError, match=message):
        churn(structure=structure)

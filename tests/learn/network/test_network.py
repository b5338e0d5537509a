import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from clinic import TRUTH, blanked, sampled, with_gaps

import bayes_spark as bs
from bayes_spark.network.convert import to_network

SHAPE = {name: {"parents": TRUTH[name].parents} for name in TRUTH.variables}


def train(table, **options):
    return bs.train(table, classifier="network", **options)


def assert_recovered(model, tolerance):
    for name in TRUTH.variables:
        np.testing.assert_allclose(to_network(model)[name].table, TRUTH[name].table, atol=tolerance)


ROWS = sampled(20_000)


@pytest.mark.parametrize("label", [None, "ill"])
def test_a_given_structure_recovers_its_tables(label):
    assert_recovered(train(ROWS, network=TRUTH, label=label), 0.03)


def test_laplace_tables_are_counts_plus_one_in_the_stated_order():
    rows = pa.table({"A": ["x", "x", "x"], "b": ["u", "v", "v"], "other": [1, 2, 3]})
    network = {"a": {"states": ["y", "x"]}, "b": {"parents": ["a"]}}
    fitted = to_network(train(rows, network=network, smoothing="laplace"))
    assert fitted.variables == ["A", "b"]
    np.testing.assert_allclose(fitted["A"].table, [1 / 5, 4 / 5])
    np.testing.assert_allclose(fitted["b"].table, [[1 / 2, 1 / 2], [2 / 5, 3 / 5]])


def test_tables_that_the_user_fixed_are_kept(tmp_path):
    belief = {"states": [True, False], "table": [0.99, 0.01]}
    partial = to_network(train(ROWS, network=SHAPE | {"smokes": belief}))
    assert partial["smokes"].table.tolist() == [0.99, 0.01]
    bs.Network(TRUTH.definitions() | {"smokes": belief}).write(path := tmp_path / "belief.bif")
    assert to_network(train(ROWS, network=path, fixed="smokes"))["smokes"].table[0] == 0.99
    assert_recovered(train(ROWS, network=path), 0.03)


@pytest.mark.parametrize("options", [{}, {"structure_score": "bdeu"}, {"order": TRUTH.variables}])
def test_the_structure_is_learned(options):
    assert set(train(ROWS, **options).arcs) == set(TRUTH.arcs)


@pytest.mark.parametrize(
    "structure",
    ["fever->cough, *!->ill", {"required": [("fever", "cough")], "forbidden": [("*", "ill")]}],
)
def test_required_and_forbidden_arcs_and_the_parent_limit_hold(structure):
    arcs = train(ROWS, structure=structure, max_parents=1).arcs
    children = [child for _, child in arcs]
    assert ("fever", "cough") in arcs and "ill" not in children
    assert len(set(children)) == len(children) > 2


def test_a_label_is_scored_as_the_network_answers_queries():
    model = train(ROWS, network=TRUTH, label="ill")
    rows = with_gaps(ROWS.slice(0, 40), 0.3).drop_columns("ill")
    network = to_network(model)
    for row, found in zip(rows.to_pylist(), model.predict_proba(rows), strict=True):
        answer = network.query("ill", {k: v for k, v in row.items() if v is not None})
        np.testing.assert_allclose(found, [answer[name] for name in model.classes])


def test_em_removes_the_bias_of_values_missing_for_an_observed_reason():
    unasked = (ROWS["fever"].to_numpy() == "low") & (np.arange(len(ROWS)) % 5 > 0)
    rows = blanked(ROWS, "ill", unasked)
    assert to_network(train(rows, network=TRUTH))["fever"].table[1, 0] > 0.3
    assert_recovered(train(rows, network=TRUTH, missing="em"), 0.04)


def test_em_says_when_it_ran_out_of_passes():
    model = train(with_gaps(ROWS, 0.3), network=TRUTH, missing="em", max_iterations=1)
    assert any("before it had converged" in notice for notice in model.notices)


def test_a_hidden_variable_is_learned_up_to_the_order_of_its_states():
    fitted = to_network(train(ROWS.drop_columns("ill"), network=TRUTH, hidden="ill"))
    found = sorted(fitted["fever"].table[:, 0])
    np.testing.assert_allclose(found, [0.1, 0.8], atol=0.04)


@pytest.mark.parametrize(("missing", "tolerance"), [("marginalize", 1e-12), ("em", 0.01)])
def test_an_update_agrees_with_training_on_all_days(missing, tolerance, tmp_path):
    rows = with_gaps(ROWS, 0.1).append_column("day", pa.array(np.arange(len(ROWS)) % 2))
    options = {"network": TRUTH, "label": "ill", "missing": missing, "update_by": "day"}
    first = train(rows.filter(pc.field("day") == 0), model=tmp_path / "model", **options)
    updated = bs.update(bs.load(tmp_path / "model"), rows, partition={"day": 1})
    expected = train(rows, **options).predict_proba(rows)
    np.testing.assert_allclose(updated.predict_proba(rows), expected, atol=tolerance)
    assert abs(first.predict_proba(rows) - expected).max() > tolerance


def test_an_update_keeps_the_learned_arcs_and_admits_new_values():
    rows = ROWS.append_column("day", pa.array([0] * len(ROWS)))
    model = train(rows, label="ill", update_by="day")
    new = {"age": 1, "smokes": True, "ill": "maybe", "cough": "odd", "fever": "low", "day": 1}
    rows = pa.Table.from_pylist([new] * 200, rows.schema)
    updated = bs.update(model, rows, partition={"day": 1}, accept="odd-labels")
    assert to_network(updated).arcs == to_network(model).arcs
    assert updated.predict(pa.Table.from_pylist([new])).tolist() == ["maybe"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"structure": "age->ill,ill->age"}, "cycle"),
        ({"structure": "age->ill,age!->ill"}, "requires and forbids age->ill"),
        ({"structure": "agee->ill"}, 'Did you mean "age"'),
        ({"structure": "age"}, "parent->child"),
        ({"structure": "ill->age", "order": "age,ill"}, "--order puts age first"),
        ({"fixed": "age"}, "--fixed needs --network"),
        ({"network": SHAPE, "order": "age"}, "cannot go with --network"),
        ({"network": SHAPE, "fixed": "age"}, "has no table"),
        ({"network": SHAPE, "hidden": "ill"}, "has no states"),
        ({"network": {"age": {}}, "label": "ill"}, "not an observed variable"),
        ({"network": {"feever": {}}}, 'Did you mean "fever".*--hidden'),
        ({"network": {"cough": {"states": ["dry", "wet"]}}}, '"cough" holds "none"'),
        ({"network": {"age": {"states": ["young", "old"]}}}, '"age" is integer'),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, message):
    with pytest.raises(bs.BayesError, match=message):
        train(ROWS.slice(0, 200), **options)


def test_a_constant_or_empty_column_keeps_its_place_in_a_given_network():
    rows = ROWS.drop_columns(["fever", "cough"]).slice(0, 100)
    rows = rows.append_column("fever", pa.array(["low"] * 100)).append_column(
        "cough", pa.nulls(100)
    )
    model = train(rows, network=TRUTH, label="ill")
    assert to_network(model).arcs == TRUTH.arcs
    assert to_network(model)["fever"].table[:, 1].min() > 0.95
    assert any('does not read the column "cough"' in notice for notice in model.notices)


def test_a_table_with_nothing_that_varies_is_refused():
    with pytest.raises(bs.BayesError, match="no network to learn"):
        train(pa.table({"a": ["x", "x"]}))


def densities(model, rows):
    return np.exp(bs.score(model, rows, density=True)["log_density"].to_numpy())


@pytest.mark.parametrize("label", [None, "y"])
def test_values_that_share_a_state_share_its_probability(label):
    towns = np.arange(100).astype(str)
    rows = pa.table({"town": towns.repeat(20), "y": np.arange(2000) % 2})
    model = train(rows, label=label, features="town")
    np.testing.assert_allclose(densities(model, pa.table({"town": towns})), 0.01, rtol=0.02)


def test_a_stated_value_that_training_never_saw_is_not_unseen():
    network = {
        "y": {"states": ["no", "yes"]},
        "x": {"states": ["a", "b", "c"], "parents": ["y"], "table": [[0.5, 0.3, 0.2]] * 2},
    }
    rows = pa.table({"x": ["a", "b"] * 50, "y": ["no", "yes"] * 50, "day": [0] * 100})
    first = train(rows, network=network, label="y", update_by="day")
    stated = pa.table({"x": ["c"]})
    for model in first, bs.update(first, rows, partition={"day": 0}):
        assert model.version == first.version
        assert densities(model, stated) == pytest.approx([0.2])
        assert {step.note for step in bs.explain(model, stated).steps} == {""}
        bs.score(model, stated, max_unseen=0)
    with pytest.raises(bs.GuardError):
        bs.score(first, pa.table({"x": ["d"]}), max_unseen=0)
    assert "NaN" not in first._repr_html_() and bs.report(first).html


@pytest.mark.parametrize("label", ["smokes", "ill"])
def test_priors_replace_the_prior_that_fixed_tables_give(label):
    network = TRUTH.definitions() | {"smokes": {"states": [True, False], "table": [0.99, 0.01]}}
    model = train(ROWS, network=network, fixed="smokes", label=label)
    blank = pa.table({name: pa.nulls(1) for name in model.features})
    np.testing.assert_allclose(model.predict_proba(blank)[0], np.exp(model.log_prior))
    assert bs.score(model, blank, priors="uniform")["confidence"][0].as_py() == pytest.approx(0.5)


@pytest.mark.parametrize("target", [None, "x"])
@pytest.mark.parametrize("smoothing", ["none", "hierarchical"])
def test_an_update_never_changes_the_score_columns(smoothing, target):
    rows = pa.table({"x": list("abba"), "y": list("uvuv"), "day": [0, 0, 1, 1]})
    options = {"network": {"y": {}, "x": {"parents": ["y"]}}, "label": "y", "update_by": "day"}
    first = train(rows, smoothing=smoothing, partition={"day": 0}, **options)
    for model in first, bs.update(first, rows, partition={"day": 1}):
        columns = bs.score(model, rows, target=target).column_names
        assert ("impossible" in columns) == (smoothing == "none")


def test_a_fixed_table_with_a_zero_flags_impossible_rows():
    network = SHAPE | {"smokes": {"states": [True, False], "table": [0, 1]}}
    scores = bs.score(train(ROWS, network=network, label="ill"), ROWS.slice(0, 20))
    assert scores["impossible"].to_pylist() == scores["smokes"].to_pylist()

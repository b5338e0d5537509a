import doctest
import json

import numpy as np
import pytest

from bayes_spark.errors import BayesError
from bayes_spark.network import network as network_module
from bayes_spark.network.network import SAMPLERS, Network

RAIN = {"states": ["yes", "no"], "table": [0.2, 0.8]}
GRASS = {"states": ["wet", "dry"], "parents": ["rain"], "table": [[0.9, 0.1], [0.1, 0.9]]}
TOML = """
[variables.pump]
states = [true, false]
table = [0.4, 0.6]

[variables.season]
states = ["été", "hiver"]
table = [0.5, 0.5]

[variables.grass]
states = ["wet", "dry"]
parents = ["pump", "season"]
table.true."été" = [0.8, 0.2]
table.true.hiver = [0.9, 0.1]
table.false."été" = [0.1, 0.9]
table.false.hiver = [0.6, 0.4]
"""


@pytest.fixture(scope="module")
def reference_queries(shared):
    return json.loads((shared / "reference" / "queries_alarm.json").read_text())["queries"]


def test_exact_queries_match_the_reference(alarm, reference_queries):
    assert len(reference_queries) == 20
    for query in reference_queries:
        answer = alarm.query(query["target"], given=query["evidence"])
        assert answer == pytest.approx(query["posterior"], abs=1e-6)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_samplers_match_the_reference_within_their_error(alarm, reference_queries, sampler):
    for query in reference_queries:
        if sampler == "rejection" and query["evidence_probability"] < 1e-3:
            continue  # these need millions of samples, which benchmarks/network.py takes
        answer = alarm.query(query["target"], query["evidence"], samples=50_000, sampler=sampler)
        for state, exact in query["posterior"].items():
            assert abs(answer[state] - exact) < 4 * answer.standard_errors[state]


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(network_module) == (0, 2)


def test_a_joint_query_is_keyed_by_tuples_in_the_order_asked(outage):
    answer = outage.query(["power", "disk"], given={"down": True})
    assert answer[("true", "false")] == pytest.approx(0.18 / 0.28)
    assert answer[("false", "false")] == 0


def test_a_target_that_is_given_is_certain(outage):
    assert outage.query("disk", given={"disk": "false"}) == {"true": 0, "false": 1}


@pytest.mark.parametrize("target", ["tickets", "season"])
@pytest.mark.parametrize("samples", [None, 1000])
def test_impossible_evidence_is_an_error_even_far_from_the_target(outage, target, samples):
    with pytest.raises(BayesError, match="impossible"):
        outage.query(target, {"down": True, "disk": False, "power": False}, samples=samples)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "disc"}, 'no variable "disc". Did you mean "disk"'),
        ({"given": {"tickets": "meny"}}, '"tickets" has no state "meny". Did you mean "many"'),
        ({"given": {"down": True, "DOWN": False}}, "each variable once"),
        ({"given": ["down"]}, "Map each known variable"),
        ({"target": []}, "at least one"),
        ({"target": ["disk", "disk"]}, "each once"),
        ({"samples": 0}, "samples is 0"),
        ({"samples": 10, "seed": -1}, "seed is -1"),
        ({"samples": 10, "sampler": "reject"}, 'Did you mean "rejection"'),
    ],
)
def test_a_bad_query_says_what_is_wrong(outage, arguments, message):
    with pytest.raises(BayesError, match=message):
        outage.query(**{"target": "disk", **arguments})


def test_graph_questions_use_names(outage):
    assert outage.d_separated("disk", "power")
    assert not outage.d_separated("disk", "power", given="tickets")
    assert outage.markov_blanket("disk") == ["power", "down"]
    assert outage.arcs == [("disk", "down"), ("power", "down"), ("down", "tickets")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parents": ["rian"]}, 'parent "rian" is not a variable. Did you mean "rain"'),
        ({"parents": ["grass"]}, "cycle grass -> grass"),
        ({"parents": "rain"}, "Give a list"),
        ({"states": ["wet", "wet"]}, '"wet" is among its states twice'),
        ({"states": []}, "needs the states"),
        ({"tabel": []}, 'Did you mean "table"'),
        ({"table": None}, "no table"),
        ({"table": [0.5, 0.5]}, r"shape \(2,\), and \(2, 2\) is expected"),
        ({"table": [[0.5, 0.5], [0.5]]}, "lists of numbers"),
        ({"table": [[0.5, 0.5], [0.5, 0.4]]}, r"row \(no\): the probabilities sum to 0.9"),
        ({"table": [[-0.5, 1.5], [0.5, 0.5]]}, r"row \(yes\): found -0.5"),
        ({"table": [[np.nan, 1], [0.5, 0.5]]}, r"row \(yes\): found nan"),
        ({"table": {"yes": [1, 0]}}, r"row \(no\): this row is missing"),
        ({"table": {"yes": [1, 0], "nope": [0, 1]}}, '"rain" has no state "nope"'),
        ({"table": {"yes": [1, 0], "no": [1]}}, r"row \(no\): found 1 probabilities"),
        ({"table": {("yes", "no"): [1, 0]}}, "one state for each of rain"),
    ],
)
def test_a_bad_definition_names_the_place(change, message):
    with pytest.raises(BayesError, match=f'Variable "grass".*{message}'):
        Network({"rain": RAIN, "grass": GRASS | change})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_file_loads_as_windows_editors_save_it(tmp_path, encoding):
    path = tmp_path / "lawn.TOML"
    path.write_bytes(TOML.replace("\n", "\r\n").encode(encoding))
    answer = Network.read(path).query("grass", given={"pump": False, "season": "été"})
    assert answer == pytest.approx({"wet": 0.1, "dry": 0.9})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[variables.a\n", "not valid TOML.*line 1"),
        ("[nodes.a]\n", 'Unknown key "nodes"'),
        ("", "at least one variable"),
        ("variables.a = 3", 'Variable "a": found 3'),
    ],
)
def test_a_bad_config_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(BayesError, match=f"bad.toml.*{message}"):
        Network.read(tmp_path / "bad.toml")


def test_sampled_rows_hold_state_names_and_continue_from_any_row(outage):
    rows = outage.sample(200, seed=3)
    assert set(rows["tickets"].to_pylist()) == {"none", "few", "many"}
    assert outage.sample(50, seed=3, start=150) == rows.slice(150)


def test_a_network_iterates_over_its_variables(outage):
    assert list(outage) == outage.variables


def test_sets_are_separated_if_every_pair_is(outage):
    assert outage.d_separated(["disk", "power"], {"tickets", "season"}, ["down"])
    assert not outage.d_separated(["season", "disk"], ["power"], ["down"])
    assert outage.d_separated("disk", "power", None)


@pytest.mark.parametrize(
    ("states", "text"), [(["0", "1"], "1.0"), (["0", "1"], "True"), (["no", "yes"], "true")]
)
def test_evidence_from_a_command_line_is_read_as_the_value_that_it_spells(states, text):
    variables = {
        "a": {"states": states, "table": [0.5, 0.5]},
        "b": {"states": ["x", "y"], "parents": ["a"], "table": [[1, 0], [0.25, 0.75]]},
    }
    assert Network(variables).query("b", given={"a": text})["x"] == pytest.approx(0.25)

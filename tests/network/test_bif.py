import gzip
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_spark.errors import BayesError
from bayes_spark.network import files
from bayes_spark.network.bif import parse_bif
from bayes_spark.network.network import Network, network_from

STANDARD = ["asia", "child", "alarm", "insurance", "hailfinder", "hepar2", "win95pts"]
AWKWARD = ["3", "18", "007", "None", "(0, 5]", "[0, 5)", "", "a|b", 'a "b";', "table", "é", "1.5"]
LAWN = """network lawn {
}
variable rain {
  type discrete [ 2 ] { yes, no };
}
variable grass {
  type discrete [ 3 ] { wet, damp, dry };
}
probability ( rain ) {
  table 0.2, 0.8;
}
probability ( grass | rain ) {
  (yes) 0.7, 0.2, 0.1;
  (no) 0.1, 0.3, 0.6;
}
"""
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def parsed(text):
    return network_from(parse_bif(text))


def chain(names, states):
    rows = np.random.default_rng(0).dirichlet([1] * len(states), len(states))
    first, second = names
    return Network(
        {
            first: {"states": states, "table": rows[0]},
            second: {"states": states, "parents": [first], "table": rows},
        }
    )


def assert_pyagrum_agrees(network, path):
    gum = pytest.importorskip("pyagrum")
    network.write(path)
    theirs = gum.loadBN(str(path))
    last = network.variables[-1]
    state = network.sample(1)[last][0].as_py()
    engine = gum.LazyPropagation(theirs)
    engine.setEvidence({len(network.variables) - 1: network[last].states.index(state)})
    for position, name in enumerate(network.variables):
        ours = list(network.query(name, given={last: state}).values())
        np.testing.assert_allclose(engine.posterior(position).toarray(), ours, atol=1e-6)


@pytest.mark.parametrize("name", STANDARD)
def test_standard_networks_load_and_round_trip(shared, name):
    facts = json.loads((shared / "networks" / "index.json").read_text())[name]
    network = Network.read(shared / "networks" / facts["file"])
    assert (len(network.variables), len(network.arcs)) == (facts["nodes"], facts["arcs"])
    again = parsed(network.to_bif())
    assert again.arcs == network.arcs
    for variable in network.variables:
        assert again[variable].states == network[variable].states
        np.testing.assert_array_equal(again[variable].table, network[variable].table)


@pytest.mark.parametrize("name", STANDARD)
def test_pyagrum_reads_what_we_write(shared, name, tmp_path):
    network = Network.read(shared / "networks" / f"{name}.bif")
    assert_pyagrum_agrees(network, tmp_path / "out.bif")


def test_awkward_names_survive_and_pyagrum_still_reads_the_file(tmp_path):
    network = chain(["net income", "3"], AWKWARD)
    assert parsed(network.to_bif())["3"].states == tuple(AWKWARD)
    assert_pyagrum_agrees(network, tmp_path / "out.bif")


@settings(seeded, max_examples=100)
@given(
    st.lists(st.text(min_size=1), min_size=2, max_size=2, unique=True),
    st.lists(st.text(), min_size=1, max_size=4, unique=True),
)
def test_any_names_round_trip(names, states):
    again = parsed(chain(names, states).to_bif())
    assert (again.arcs, again[names[1]].states) == ([tuple(names)], tuple(states))


@pytest.mark.parametrize(
    "block",
    [
        "probability ( grass | rain ) { table 0.7, 0.1, 0.2, 0.3, 0.1, 0.6; }",
        'probability ( "grass" "rain" ) { table 0.7 0.1 0.2 0.3 0.1 0.6 ; }',
        "probability(grass|rain){default .1,.3,.6;/* a\nnote */(yes)7e-1,.2,.1;// more\n}",
        'probability (grass | rain) { property at = (1, 2) "a;b"; (no) .1 .3 .6; (yes) .7 .2 .1; }',
        "probability(grass|rain){property url = http://x.org//a/*;\ntable .7 .1 .2 .3 .1 .6;}",
    ],
)
def test_other_dialects_mean_the_same(block):
    assert parsed(LAWN[: LAWN.index("probability ( grass")] + block) == parsed(LAWN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[ 3 ]", "[ 4 ]", "line 7: .*should have 4 states"),
        ("discrete [ 3 ]", "continuous", "line 7: Expected 'discrete'"),
        ("variable grass", "variable rain", "line 6: .*declared twice"),
        ("0.3, 0.6", "0.3, 0.5", r"line 14: .*row \(no\).*sum to 0.9"),
        ("0.3, 0.6", "0.3, O.6", "line 14: Expected a probability"),
        ("(no)", "(nah)", 'line 14: .*no state "nah"'),
        ("(no)", "(yes)", "line 14: .*given twice"),
        ("(no)", "/* (no)", "line 14: .*never closed"),
        ("  (no) 0.1, 0.3, 0.6;\n", "", r"line 12: .*row \(no\).*missing"),
        ("| rain", "| rian", 'line 12: .*Did you mean "rain"'),
        ("0.2, 0.8", "0.2, 0.7, 0.1", "line 10: .*found 3 probabilities"),
        ("( rain ) {\n  table", "( rain | grass ) {\n  default", "line 10: .*cycle"),
        ("probability ( rain ) {\n  table 0.2, 0.8;\n}", "", "line 3: .*no probability block"),
        (LAWN, "", "line 1: .*end of the file"),
    ],
)
def test_a_fault_is_reported_on_its_own_line(old, new, message):
    with pytest.raises(BayesError, match=message):
        parse_bif(LAWN.replace(old, new))


@seeded
@given(
    st.integers(0, len(LAWN)),
    st.integers(0, 30),
    st.one_of(st.binary(max_size=4), st.text('{}()[];|,"/*\n 09e-', max_size=4).map(str.encode)),
)
def test_damage_gives_an_error_with_a_line_or_a_sound_network(start, length, junk):
    content = LAWN.encode()[:start] + junk + LAWN.encode()[start + length :]
    try:
        variables = files.parse_variables(content, "lawn.bif")
    except BayesError as error:
        line = int(re.match(r"lawn\.bif, line (\d+): ", str(error))[1])
        assert 1 <= line <= len(content.splitlines())
    else:
        assert all(np.allclose(variable.table.sum(axis=-1), 1) for variable in variables)


def test_a_file_cut_short_inside_a_block_is_an_error():
    for end in range(LAWN.index("variable grass") + 1, len(LAWN) - 1):
        with pytest.raises(BayesError, match=r"line \d+"):
            parse_bif(LAWN[:end])


def test_a_small_file_cannot_ask_for_a_huge_table():
    names = [f"v{i}" for i in range(40)]
    text = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}\n" for name in names)
    with pytest.raises(BayesError, match=r"line 41: .*too large"):
        parse_bif(text + f"probability (v0 | {', '.join(names[1:])}) {{ default 0.5, 0.5; }}")


def test_a_file_that_is_too_large_or_absent_is_refused(tmp_path, monkeypatch):
    with pytest.raises(BayesError, match="Cannot read"):
        Network.read(tmp_path / "lawn.bif")
    (tmp_path / "lawn.bif").write_text(LAWN)
    monkeypatch.setattr(files, "MAX_NETWORK_BYTES", 100)
    with pytest.raises(BayesError, match="larger than the limit"):
        Network.read(tmp_path / "lawn.bif")


def test_a_row_rounded_to_three_places_is_rescaled():
    network = parsed(LAWN.replace("0.7, 0.2, 0.1", "0.333, 0.333, 0.333"))
    np.testing.assert_allclose(network["grass"].table[0], 1 / 3, rtol=1e-12)


@pytest.mark.parametrize("row", [[0.33] * 3, [0.00095] * 1000])
def test_a_row_that_is_further_out_is_refused(row):
    with pytest.raises(BayesError, match="Make them sum to 1"):
        Network({"a": {"states": range(len(row)), "table": row}})


def test_a_gzipped_file_is_read_within_the_same_limit(tmp_path, monkeypatch):
    path = tmp_path / "lawn.bif.gz"
    path.write_bytes(gzip.compress(LAWN.encode() + b" " * 10_000))
    assert Network.read(path) == parsed(LAWN)
    with pytest.raises(BayesError, match=r"End it in \.bif"):
        parsed(LAWN).write(path)
    monkeypatch.setattr(files, "MAX_NETWORK_BYTES", 1000)
    with pytest.raises(BayesError, match="larger than the limit"):
        Network.read(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(LAWN.encode())[:-20], "damaged gzip"),
        (b'<?xml version="1.0"?>\n<BIF VERSION="0.3"></BIF>', "XMLBIF"),
        (b'\n<BIF VERSION="0.3"></BIF>', "XMLBIF"),
    ],
    ids=["cut short", "declared", "bare"],
)
def test_a_file_that_is_not_bif_text_is_named_for_what_it_is(content, message):
    with pytest.raises(BayesError, match=message):
        files.parse_variables(content, "lawn.bif")

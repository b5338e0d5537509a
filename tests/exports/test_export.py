import json
import shutil
import subprocess
from xml.etree import ElementTree

import pyarrow as pa
import pytest

import bayes_spark as bs


def test_dot_dashes_the_arcs_of_the_class(trained):
    model = trained("tan")
    arcs = [line for line in bs.export(model, to="dot").splitlines() if " -> " in line]
    dashed = [line for line in arcs if "dashed" in line]
    assert len(dashed) == len(model.features)
    assert all(line.startswith('  "label" -> ') for line in dashed)
    assert len(arcs) - len(dashed) == len(model.arcs) > 0


def test_a_network_has_only_its_own_arcs(trained):
    model = trained("network", features="autopay,plan.type,x,y")
    arcs = [line for line in bs.export(model, to="dot").splitlines() if " -> " in line]
    assert len(arcs) == sum(len(node.parents) for node in model.blocks[0].nodes)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_names_as_plain_text():
    names = ["</script>", 'a "b"', "back\\N\\", "&lt;", "<b>"]
    table = pa.table(dict.fromkeys(names, pa.array(list("aabb"))))
    dot = bs.export(bs.train(table, label="<b>", classifier="tan"), to="dot")
    svg = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    drawn = [text.text for text in ElementTree.fromstring(svg.stdout).iterfind(".//{*}text")]
    assert sorted(drawn) == sorted(names)


def test_the_command_takes_the_format_from_the_name(cli, trained, tmp_path):
    model = trained("tan", features="autopay,plan.type")
    bs.save(model, tmp_path / "model")
    output = tmp_path / "new" / "model.bif"
    status, out, _ = cli("export", "--model", tmp_path / "model", "--output", output, "--json")
    assert status == 0 and json.loads(out)["bytes"] == output.stat().st_size
    assert set(bs.Network.read(output).variables) == {"label", "autopay", "plan.type"}


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("old.txt", [], "--to"),
        ("", ["--to", "sql"], "is a folder"),
        ("old.txt/within.sql", [], "Cannot write"),
        ("old.txt", ["--to", "bif"], "not one network"),
    ],
)
def test_a_refusal_leaves_the_output_alone(cli, trained, tmp_path, name, flags, said):
    bs.save(trained("auto"), tmp_path / "model")
    (tmp_path / "old.txt").write_text("old")
    status, _, err = cli(
        "export", "--model", tmp_path / "model", "--output", tmp_path / name, *flags
    )
    assert status == 2 and said in err
    assert (tmp_path / "old.txt").read_text() == "old"


@pytest.fixture
def lawn_file(tmp_path):
    rain = {"states": ["yes", "no"], "table": [0.2, 0.8]}
    grass = {"states": ["wet", "dry"], "parents": ["rain"], "table": [[0.9, 0.1], [0.1, 0.9]]}
    bs.Network({"rain": rain, "grass": grass, "moon": rain}).write(tmp_path / "lawn.bif")
    return tmp_path / "lawn.bif"


def test_a_network_is_drawn_from_its_file_or_itself(cli, lawn_file, tmp_path):
    status, out, _ = cli("export", "--model", lawn_file, "--output", tmp_path / "lawn.dot")
    assert status == 0 and "Wrote" in out and "None" not in out
    dot, network = (tmp_path / "lawn.dot").read_text(), bs.Network.read(lawn_file)
    assert '"rain" -> "grass";' in dot and '"moon";' in dot
    assert bs.export(network, to="dot") == dot
    assert bs.export(lawn_file, to="bif") == network.to_bif()


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--to", "sql"], "--target"), (["--priors", "uniform"], "no label"), ([], "is the input")],
)
def test_a_network_file_refuses_sql_priors_and_itself_as_output(cli, lawn_file, flags, said):
    status, _, err = cli("export", "--model", lawn_file, "--output", lawn_file, *flags)
    assert status == 2 and said in err


def test_a_scorecard_replaces_a_scorecard_and_no_other_csv_file(cli, tmp_path):
    table = pa.table({"x": list("aab") * 20, "label": list("pqq") * 20})
    bs.train(table, label="label", classifier="naive", model=tmp_path / "model")
    command, card = ["export", "--model", tmp_path / "model", "--output"], tmp_path / "card.csv"
    assert cli(*command, card)[0] == 0
    first = card.read_text()
    assert cli(*command, card, "--base-points", 700)[0] == 0
    assert "points" in first and card.read_text() != first
    (tmp_path / "data.csv").write_text("x,label\n")
    assert cli(*command, tmp_path / "data.csv")[0] == 2

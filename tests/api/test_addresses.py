"""Where models, scores, rejects and documents may go."""

import pytest
from made_up import customers, write_lake

import bayes_spark as bs

TABLE = customers(200)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Stored as `model` in the current folder."""
    monkeypatch.chdir(tmp_path)
    return bs.train(TABLE, label="churn", classifier="naive", update_by="dt", model="model")


def test_a_tilde_is_the_home_folder(spark, model, tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home))
    write_lake(TABLE, home / "lake")
    bs.save(model, "~/model")
    bs.export("~/model", output="~/model.dot")
    assert bs.score("~/model", "~/lake/dt=*-01", output="~/scores")["rows"] == 40
    assert {path.name for path in home.iterdir()} == {"lake", "model", "model.dot", "scores"}


@pytest.mark.parametrize(
    ("data", "output", "message"),
    [
        ("lake/rows", "./lake/rows", "is the input"),
        ("lake", "lake/report.html", "lies within it"),
        (None, "rows.csv", "named like data"),
        (None, "model/log/00000002.json", "model's own files"),
        (None, "model/versions/{version}/tables.arrow", "model's own files"),
    ],
)
def test_a_document_never_replaces_data_or_a_model(model, tmp_path, data, output, message):
    (tmp_path / "lake").mkdir()
    for name in ("lake/rows", "rows.csv"):
        (tmp_path / name).write_text("plan,churn")
    output = output.format(version=model.version)
    with pytest.raises(bs.BayesError, match=message):
        bs.report(model, data, output=output)
    if data is None:
        with pytest.raises(bs.BayesError, match=message):
            bs.export(model, to="dot", output=output)


@pytest.mark.parametrize("output", ["graph.txt", "model/graph.dot"])
def test_a_document_replaces_an_earlier_one(model, tmp_path, output):
    (tmp_path / output).write_text("earlier")
    assert bs.export(model, to="dot", output=output) == (tmp_path / output).read_text()


@pytest.mark.parametrize(
    "command",
    [
        "train --label churn --model new --rejects new/bad",
        "update --model model --rejects model",
        "score --model model --output out --rejects out/bad",
        "score --model model --output out/scores --rejects out",
        "score --model model --output out --rejects model/bad",
    ],
)
def test_rejects_stay_apart_from_scores_and_models(cli, model, command):
    status, _, err = cli(*command.split(), "--input", "rows.csv")
    assert (status, "separate folder" in err) == (2, True)


def test_same_version_cannot_go_with_a_target(model):
    with pytest.raises(bs.BayesError, match="cannot go with --target"):
        bs.score("model", "rows", output="out", target="plan", same_version=True)

"""Training settles the positive class, and everything after it speaks of that class."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bayes_spark as bs


def rows(day, share, names=("bad", "good"), size=2000):
    """`share` of the rows are of the first class, and those have more debt."""
    rng, is_first = np.random.default_rng(day), np.arange(size) < share * size
    debt = rng.normal(1.6 * is_first, 1).round(2)
    return pa.table({"debt": debt, "y": np.where(is_first, *names), "dt": [day] * size})


def favours_debt(model, table, **named):
    """By each output, whether more debt makes the class that it speaks of more likely."""
    debt = table["debt"].to_numpy()
    card = csv.DictReader(io.StringIO(bs.export(model, to="scorecard", **named)))
    points = [float(line["points"]) for line in card if line["from"] or line["to"]]
    found = {"scorecard": points[-1] < points[0]}
    for name, value in (("top", 0.1), ("threshold", 0.6)):
        scores = bs.score(model, table, reasons=1, **{name: value}, **named)
        flagged = scores["flagged"].to_numpy()
        found[name] = debt[flagged].mean() > debt[~flagged].mean()
        found[f"{name} reasons"] = len(scores["reasons"][debt.argmax()]) > 0
    return set(found.values())


def named_by_summaries(model, table, **named):
    page = bs.report(model, table, **named).html
    return {
        bs.evaluate(model, table, top=0.1, **named).positive,
        bs.compare([model, model], table, **named).positive,
        model.class_names[int(page.partition('"chosen":')[2][0])],
        page.partition("The positive class is “")[2].partition("”")[0],
    }


@pytest.mark.parametrize("classifier", ["naive", "auto"])
def test_an_update_that_makes_the_class_the_commoner_keeps_it(classifier, tmp_path):
    first, second = (rows(n, p, ("cancelled", "kept")) for n, p in enumerate((0.49, 0.6)))
    bs.train(first, label="y", classifier=classifier, update_by="dt", model=tmp_path)
    assert bs.update(tmp_path, second).class_counts.argmax() == 0
    model = bs.load(tmp_path)
    assert favours_debt(model, second) == {True}
    assert named_by_summaries(model, second) == {"cancelled"}
    record = [(row["positive"], row["base_rate"]) for row in bs.monitor(model)]
    assert record == [("cancelled", 0.49), ("cancelled", 0.6)]


def test_a_constraint_binds_the_class_that_is_flagged():
    model = bs.train(rows(0, 0.15), label="y", monotone="debt=increasing")
    result = bs.evaluate(model, later := rows(1, 0.15))
    assert result.positive == "bad" and result.auc > 0.85
    assert favours_debt(model, later) == {True}


@pytest.mark.parametrize("classifier", ["naive", "auto"])
def test_the_class_that_training_names_serves_every_later_command(classifier):
    table = rows(0, 0.3)
    model = bs.train(table, label="y", classifier=classifier, positive="good")
    assert favours_debt(model, table) == {False}
    assert named_by_summaries(model, table) == {bs.show(model)["positive"]} == {"good"}
    assert bs.explain(model, {"debt": 4}).favoured == "good"
    assert "Evidence for good" in model._repr_html_()
    query = bs.export(model, to="sql", reasons=1)
    assert query == bs.export(model, to="sql", reasons=1, positive="good")
    assert favours_debt(model, table, positive="bad") == {True}
    assert named_by_summaries(model, table, positive="bad") == {"bad"}


def test_one_of_three_classes_needs_naming_only_once():
    table = pa.concat_tables([rows(0, 0.3), rows(0, 0.3, ("bad", "fair"))])
    model = bs.train(table, label="y", classifier="naive", positive="fair", update_by="dt")
    later = rows(1, 0.3, ("bad", "fair"))
    result = bs.evaluate(model, later, top=0.1)
    assert result.positive == "fair" and result.flagged.precision > 0.9
    assert (
        bs.score(model, later, top=5)["flagged"]
        == (bs.score(model, later, top=5, positive="fair")["flagged"])
    )
    tested = bs.monitor(bs.update(model, later, accept="odd-labels"))[-1]
    assert (tested["base_rate"], tested["auc"]) == pytest.approx((0.7, result.auc), abs=1e-3)
    assert (
        bs.cross_validate(table, label="y", classifier="naive", positive="fair").positive == "fair"
    )


def test_the_commands_name_the_class(cli, tmp_path):
    pq.write_table(rows(0, 0.3), table := tmp_path / "rows.parquet")
    model, read = ("--model", tmp_path / "model"), ("--input", table, "--engine", "local")
    training = "--label", "y", "--classifier", "naive", "--update-by", "dt", "--positive", "good"
    assert "Positive class: good" in cli("train", *read, *model, *training)[1]
    scoring = "score", *read, *model, "--top", 7, "--output", tmp_path / "scores", "--overwrite"
    assert 'Flagged 7 of them as "good".' in cli(*scoring)[1]
    assert json.loads(cli(*scoring, "--positive", "bad", "--json")[1])["positive"] == "bad"
    assert "Flagged from P(good)" in cli("evaluate", *read, *model, "--top", 7)[1]
    assert '"good"' in cli("export", *model, "--output", tmp_path / "card.csv")[1]
    assert '"good"' in cli("monitor", *model)[1]


def test_a_winner_that_would_flag_the_other_class_is_not_promoted(tmp_path):
    options = {"label": "y", "classifier": "naive", "model": tmp_path}
    current = bs.train(rows(0, 0.2), **options)
    both, later = [tmp_path, f"{tmp_path}@latest"], rows(2, 0.7)
    assert bs.train(rows(1, 0.7), **options, no_promote=True).positive == "good"
    with pytest.raises(bs.BayesError, match="again with --positive bad"):
        bs.compare(both, later, promote=True)
    assert bs.load(tmp_path).version == current.version
    assert all(s.average_precision > 0.9 for s in bs.compare(both, later).standings)
    bs.train(rows(1, 0.7), **options, no_promote=True, positive="bad")
    assert bs.compare(both, later, promote=True).promoted


def test_tests_by_a_model_of_the_other_class_are_turned_round(tmp_path):
    options = {"label": "y", "classifier": "naive", "update_by": "dt", "model": tmp_path}
    bs.train(rows(0, 0.2), **options)
    bs.update(tmp_path, rows(1, 0.3))
    bs.train(rows(2, 0.4), **options, positive="good")
    assert [row["base_rate"] for row in bs.monitor(tmp_path)] == pytest.approx([0.7, 0.6])


def test_onnx_names_the_class():
    onnx = pytest.importorskip("onnx")
    model = bs.train(rows(0, 0.3), label="y", classifier="naive", positive="good")
    about = onnx.load_from_string(bs.export(model, to="onnx")).metadata_props
    assert {entry.key: entry.value for entry in about}["positive"] == "good"


@pytest.mark.parametrize("names", [("bad", "good"), (1, 0), (True, False)])
def test_scikit_learn_keeps_the_class_through_batches(names):
    pytest.importorskip("sklearn")
    from bayes_spark.sklearn import BayesClassifier

    estimator = BayesClassifier(classifier="naive", positive=names[1])
    for day, share in enumerate((0.7, 0.1)):
        frame = rows(day, share, names).to_pandas()
        assert estimator.partial_fit(frame[["debt"]], frame["y"]).model_.positive == names[1]


def test_a_spark_stage_keeps_the_class(spark):
    from bayes_spark.ml import BayesClassifier

    frame = spark.createDataFrame(rows(0, 0.3, size=100).to_pylist())
    stage = BayesClassifier(labelCol="y", classifier="naive", positive="good").fit(frame)
    assert stage.model.positive == "good"

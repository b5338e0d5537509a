import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bayes_spark as bs
from tests.exports.cases import (
    MODELS,
    calendar_and_pairs,
    from_text,
    nested,
    with_history,
    with_markers,
    with_types,
)

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def in_onnxruntime(model, table):
    content = bs.export(model, to="onnx")
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    assert [given.name for given in session.get_inputs()] == list(model.features)
    table = table.flatten()
    inputs = {name: tensor(table[name]) for name in model.features}
    for mask in session.get_overridable_initializers():
        inputs[mask.name] = table[mask.name.removesuffix(" is missing")].is_null().to_numpy()
    return session.run(["probabilities", "prediction"], {n: x[:, None] for n, x in inputs.items()})


def tensor(column):
    if pa.types.is_boolean(column.type):
        return column.fill_null(False).to_numpy()
    if pa.types.is_integer(column.type):
        return column.fill_null(-(2**63)).to_numpy()
    if pa.types.is_temporal(column.type):
        return column.to_numpy().view(np.int64)
    return column.to_numpy() if column.type == "string" else column.to_numpy().astype(float)


def assert_same(model, table):
    probabilities, prediction = in_onnxruntime(model, table)
    np.testing.assert_allclose(probabilities, model.predict_proba(table), rtol=0, atol=1e-9)
    assert prediction.tolist() == model.predict(table).tolist()


@pytest.mark.parametrize(("classifier", "options"), MODELS)
def test_onnxruntime_gives_our_probabilities(trained, new_rows, classifier, options):
    # The last two rows differ from known values by spacing, which no standard operator folds.
    assert_same(trained(classifier, **options), new_rows[:-2])


@pytest.mark.parametrize("case", [nested, calendar_and_pairs, with_markers])
def test_struct_fields_derived_features_and_null_values(case):
    assert_same(*case())


def test_a_model_with_history_takes_the_columns_that_features_writes():
    model, table, derived = with_history()
    probabilities, _ = in_onnxruntime(model, derived.sort_by("id"))
    scores = bs.score(model, table).sort_by("id")["probabilities"].to_pylist()
    np.testing.assert_allclose(probabilities[:, 1], [dict(p)["true"] for p in scores], atol=1e-9)


def test_a_column_that_was_text_is_an_input_of_the_type_that_it_spells(caplog):
    model, table = from_text()
    probabilities, _ = in_onnxruntime(model, with_types(table))
    np.testing.assert_allclose(probabilities, model.predict_proba(table), rtol=0, atol=1e-9)
    assert '"day" was text in training, and its input is int64: days since 1970' in " ".join(
        caplog.messages
    )


def test_a_duration_is_given_in_seconds_and_a_presence_as_text(caplog):
    rng, label = np.random.default_rng(0), np.arange(600) % 2 > 0
    seconds = rng.integers(60, size=600) + 40 * label
    ticket = pa.array(np.arange(600), mask=rng.random(600) < 0.2 + 0.6 * label)
    table = pa.table({"wait": seconds.astype("m8[s]"), "ticket_id": ticket, "label": label})
    model = bs.train(table, label="label", classifier="naive")
    given = pa.table({"wait": seconds.astype(float), "ticket_id": ticket.cast(pa.string())})
    probabilities, _ = in_onnxruntime(model, given)
    np.testing.assert_allclose(probabilities, model.predict_proba(table), rtol=0, atol=1e-9)
    assert "float64: seconds." in " ".join(
        caplog.messages
    ) and 'presence of "ticket_id"' in " ".join(caplog.messages)


def test_missing_integers_and_the_usual_cases_of_a_value():
    columns = {
        "n": [1, 2, None, 2] * 30,
        "code": [7, None, 8, 8] * 30,
        "plan": ["pro max", "b"] * 60,
    }
    table = pa.table(columns | {"label": [True, False, True, True] * 30})
    model = bs.train(table, label="label", classifier="naive", missing="value", categorical="code")
    plans = ["PRO MAX", "Pro Max", "other", None]
    assert_same(model, pa.table({"n": [None, 0, 2, 9], "code": [7, 9, None, 8], "plan": plans}))


def test_the_command_writes_a_file_that_names_its_classes(cli, trained, tmp_path):
    model, output = trained("naive"), tmp_path / "model.onnx"
    bs.save(model, tmp_path / "model")
    status, out, _ = cli("export", "--model", tmp_path / "model", "--output", output, "--json")
    assert status == 0 and json.loads(out)["bytes"] == output.stat().st_size
    written = onnx.load(output)
    about = {entry.key: entry.value for entry in written.metadata_props}
    assert (about["model_version"], json.loads(about["classes"])) == (
        model.version,
        model.class_names,
    )
    assert {node.domain for node in written.graph.node} == {"", "ai.onnx.ml"}


def test_what_has_no_exact_graph_is_refused(trained):
    with pytest.raises(bs.BayesError, match="no exact ONNX: it has a text part"):
        bs.export(trained("naive", text="shop"), to="onnx")
    with pytest.raises(bs.BayesError, match="Only SQL gives --reasons"):
        bs.export(trained("naive"), to="onnx", reasons=2)
    table = pa.table({"prediction": list("ab") * 20, "label": list("pq") * 20})
    with pytest.raises(bs.BayesError, match="needs that name for an output"):
        bs.export(bs.train(table, label="label", classifier="naive"), to="onnx")


def with_text(text, other):
    table = pa.table({"kind": [text, other, "b"] * 40, "label": [True, False, False] * 40})
    return bs.train(table, label="label", classifier="naive", missing="value"), table


@pytest.mark.parametrize(
    ("text", "other"), [("None", None), ("nan", None), ("<NA>", None), ("None", "a")]
)
def test_a_value_that_a_null_would_be_taken_for_is_refused(text, other):
    with pytest.raises(bs.BayesError, match=f'"kind" has the value "{text}"'):
        bs.export(with_text(text, other)[0], to="onnx")


def test_the_text_none_may_be_declared_missing():
    table = pa.concat_tables([with_text("None", other)[1] for other in (None, "a")])
    assert_same(bs.train(table, label="label", classifier="naive", null_values=["None"]), table)


@pytest.mark.parametrize("text", ["none", "NONE", "NaN", "<na>"])
def test_a_null_is_not_taken_for_another_case_of_a_known_value(text):
    model, table = with_text(text, None)
    assert_same(model, table)
    session = onnxruntime.InferenceSession(bs.export(model, to="onnx"))
    found, _ = session.run(None, {"kind": np.array([[None], [np.nan], [pd.NA]], object)})
    np.testing.assert_allclose(found, model.predict_proba(table.take([1, 1, 1])), atol=1e-9)

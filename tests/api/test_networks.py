import json
from datetime import datetime, timedelta, timezone
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clinic import TRUTH, sampled, with_gaps

import bayes_spark as bs
from bayes_spark.api import networks
from bayes_spark.network.bif import parse_bif
from bayes_spark.network.convert import to_network
from bayes_spark.network.network import network_from

ROWS = sampled(5000)
GATE = bs.Network(
    {
        "a": {"states": ["TRUE", "FALSE"], "table": [0.5, 0.5]},
        "b": {"states": ["TRUE", "FALSE"], "table": [0.5, 0.5]},
        "or": {
            "states": ["TRUE", "FALSE"],
            "parents": ["a", "b"],
            "table": [[1, 0], [1, 0], [1, 0], [0, 1]],
        },
        "lamp": {"states": ["(0, 5]", ">=5"], "parents": ["or"], "table": [[0.1, 0.9], [0.8, 0.2]]},
    }
)


def known(row, *without):
    return {name: value for name, value in row.items() if value is not None and name not in without}


@pytest.fixture
def gate_file(tmp_path):
    GATE.write(tmp_path / "gate.bif")
    return tmp_path / "gate.bif"


@pytest.mark.parametrize("target", TRUTH.variables)
def test_any_variable_is_scored_as_a_query_would_answer(target):
    rows = with_gaps(ROWS.slice(0, 30), 0.3).drop_columns("fever")
    scores = bs.score(TRUTH, rows, target=target, keep_columns=[])
    for row, found in zip(rows.to_pylist(), scores["probabilities"].to_pylist(), strict=True):
        assert dict(found) == pytest.approx(TRUTH.query(target, known(row, target)))


def test_a_trained_model_scores_another_column_in_that_column_s_type():
    model = bs.train(ROWS, label="ill", classifier="tan")
    scores = bs.score(model, ROWS.slice(0, 1), target="smokes")
    assert scores["prediction"].type == pa.bool_()
    answer = bs.query(model, "smokes", given=known(ROWS.slice(0, 1).to_pylist()[0], "smokes"))
    assert dict(scores["probabilities"][0].as_py()) == pytest.approx(answer)


def test_an_impossible_row_is_flagged_and_gets_the_prior():
    rows = pa.table({"a": [False, True, None], "b": [False] * 3, "or": [True] * 3})
    scores = bs.score(GATE, rows, target="lamp")
    assert scores["impossible"].to_pylist() == [True, False, False]
    assert scores["confidence"].to_pylist() == pytest.approx([0.725, 0.9, 0.9])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {}, "--target"),
        (ROWS, {"target": "il"}, 'Did you mean "ill"'),
        (pa.table({"x": [1]}), {"target": "ill"}, "none of the network's other variables"),
        (pa.table({"cough": [1]}), {"target": "ill"}, '"cough" is integer'),
        (pa.table({"cough": ["rasping"]}), {"target": "ill", "max_unseen": 0.5}, "unseen value"),
    ],
)
def test_scoring_a_network_refuses_what_does_not_fit(rows, options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.score(TRUTH, rows, **options)


@pytest.mark.parametrize("classifier", ["naive", "tan", "network"])
def test_a_model_written_as_bif_gives_the_model_s_posteriors(classifier):
    random = np.random.default_rng(0)
    town = random.integers(0, 40, len(ROWS)) + 40 * (ROWS["fever"].to_numpy() == "high")
    rows = ROWS.append_column("town", pa.array(town.astype(str)))
    rows = with_gaps(rows.append_column("pulse", pa.array(town + random.random(len(ROWS)))), 0.2)
    options = {"priors": "uniform", "structure": "*!->ill"} if classifier == "network" else {}
    model = bs.train(rows, label="ill", classifier=classifier, **options)
    network = to_network(model)
    assert network_from(parse_bif(network.to_bif())) == network
    rows = rows.slice(0, 25).select(list(model.features))
    for row, expected in zip(rows.to_pylist(), model.predict_proba(rows), strict=True):
        if classifier == "network" and row["town"] not in network["town"].states:
            row["town"] = row["town"] and "other values"
        assert list(bs.query(model, "ill", given=known(row)).values()) == pytest.approx(expected)


def test_rows_drawn_from_a_model_have_its_types_and_distribution():
    drawn = bs.sample(bs.train(ROWS, classifier="network", categorical="age"), rows=5000, seed=1)
    assert (drawn["smokes"].type, drawn["age"].type) == (pa.bool_(), pa.int64())
    assert drawn["smokes"].to_numpy().mean() == pytest.approx(0.3, abs=0.03)


def test_query_prints_a_posterior_given_states_with_commas_and_signs(cli, gate_file):
    status, out, _ = cli("query", "--network", gate_file, "--target", "or", "--given", "lamp=>=5")
    assert status == 0 and "P(or | lamp=>=5)" in out and f"{0.675 / 0.725:.6f}" in out
    given = ["--given", "lamp=(0, 5],b=FALSE", "--samples", 20_000, "--json"]
    _, out, _ = cli("query", "--network", gate_file, "--target", "a,or", *given)
    first = json.loads(out)["posterior"][0]
    assert first["states"] == ["TRUE", "TRUE"]
    assert abs(first["probability"] - 1 / 9) < 4 * first["standard_error"] < 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--given", "or=TRUE,a=FALSE,b=FALSE"], "impossible"),
        (["--given", "a"], "key=value"),
        (["--sampler", "rejection"], "needs --samples"),
        (["--model", "elsewhere"], "either --network"),
        (["--network", "absent.bif"], "no network file"),
    ],
)
def test_a_bad_query_exits_with_its_cause(cli, gate_file, arguments, message):
    status, _, err = cli("query", "--network", gate_file, "--target", "lamp", *arguments)
    assert status == 2 and message in err


def test_sample_writes_the_same_rows_in_any_number_of_tasks(spark, cli, gate_file, tmp_path):
    command = ["sample", "--network", gate_file, "--rows", 1001, "--seed", 4, "--output"]
    for tasks in 1, 3:
        assert cli(*command, tmp_path / f"in{tasks}", "--tasks", tasks)[0] == 0
        written = pq.read_table(tmp_path / f"in{tasks}")
        assert written.to_pylist() == GATE.sample(1001, seed=4).to_pylist()
    status, _, err = cli(*command, tmp_path)
    assert status == 2 and "Nothing was changed" in err


def test_spark_fits_and_scores_a_network_as_the_process_does(spark, tmp_path):
    rows = with_gaps(ROWS, 0.1)
    pq.write_table(rows, path := tmp_path / "rows.parquet")
    model = bs.train(path, network=TRUTH)
    assert model.version == bs.train(rows, network=TRUTH).version
    summary = bs.score(model, path, target="ill", output=tmp_path / "scores")
    assert summary["rows"] == len(rows)
    found = pq.read_table(tmp_path / "scores")["confidence"]
    np.testing.assert_allclose(found, bs.score(model, rows, target="ill")["confidence"])


@pytest.mark.parametrize("label", [None, "ill"])
def test_the_density_of_a_row_is_the_probability_of_its_known_values(label):
    model = bs.train(ROWS, network=TRUTH, label=label)
    rows = with_gaps(ROWS.slice(0, 10), 0.3)
    scores = bs.score(model, rows, density=True)
    for row, found in zip(rows.to_pylist(), scores["log_density"].to_pylist(), strict=True):
        values = known(row, label)
        states = tuple(str(value).lower() for value in values.values())
        assert np.exp(found) == pytest.approx(bs.query(model, list(values))[states])


@pytest.mark.parametrize("classifier", ["naive", "tan"])
def test_a_model_without_a_label_is_a_network_of_its_columns(classifier):
    town = np.arange(len(ROWS)) % 40 + 40 * (ROWS["fever"].to_numpy() == "high")
    rows = ROWS.select(["ill", "fever"]).append_column("town", pa.array(town.astype(str)))
    model = bs.train(rows, classifier=classifier)
    joint, few = bs.query(model, rows.column_names), rows.slice(0, 40)
    expected = np.exp(bs.score(model, few, density=True)["log_density"].to_numpy())
    assert [joint[tuple(row.values())] for row in few.to_pylist()] == pytest.approx(expected)
    assert parse_bif(bs.export(model, to="bif"))
    assert set(bs.sample(model, rows=5).column_names) == set(rows.column_names)
    assert len(bs.score(model, few, target="ill")) == len(few)


def test_finding_a_target_s_columns_leaves_unreadable_rows_to_the_scoring(monkeypatch):
    opened = Mock(wraps=networks.open_input)
    monkeypatch.setattr(networks, "open_input", opened)
    bs.score(TRUTH, ROWS.slice(0, 5), target="ill")
    assert opened.call_args.args[-1].schema_only


def test_a_model_of_no_variable_is_refused():
    with pytest.raises(bs.BayesError, match="reads no column"):
        bs.sample(bs.train(pa.table({"a": ["x", "x"]}), classifier="naive"))


TOKYO = timezone(timedelta(hours=9))


@pytest.fixture(scope="module", params=["naive", "network"])
def of_every_kind(request):
    random = np.random.default_rng(0)
    label = random.integers(0, 2, 4000)
    a, b, c, d, e = (label + random.integers(0, 3, len(label)) for _ in range(5))
    columns = {
        "label": label,
        "dose": a * 0.5,
        "ward": b,
        "plan": [[None, "missing", "Basic", "pro max"][i] for i in c],
        "paid": d > 1,
        "seen": [datetime(2025, 1, 1, 4 * i, tzinfo=TOKYO) for i in e],
        "town": np.char.add("t", (label * 50 + random.integers(0, 50, len(label))).astype(str)),
    }
    options = {"classifier": request.param, "missing": "value", "categorical": "dose,ward"}
    return bs.train(pa.table(columns), label="label", **options)


@pytest.mark.parametrize(
    "change",
    [
        {"dose": 1},
        {"ward": 1.0},
        {"ward": True},
        {"paid": 0},
        {"plan": " PRO  Max"},
        {"plan": "missing"},
        {"plan": None},
        {"plan": np.nan, "ward": np.nan, "seen": np.nan},
        {"seen": datetime(2025, 1, 1, 12, tzinfo=TOKYO)},
        *({"town": f"T{i}"} for i in range(0, 100, 25)),
    ],
    ids=str,
)
def test_a_query_reads_a_value_as_scoring_does(of_every_kind, change):
    row = {"dose": 0.5, "ward": 2, "plan": "Basic", "paid": True, "seen": None, "town": "t1"}
    row |= change
    (expected,) = of_every_kind.predict_proba(pd.DataFrame([row]).replace({np.nan: None}))
    answer = bs.query(of_every_kind, "Label", given={k.upper(): v for k, v in row.items()})
    assert list(answer.values()) == pytest.approx(expected)


def test_a_query_reads_text_in_the_column_s_type(of_every_kind):
    seen = datetime(2025, 1, 1, 12, tzinfo=TOKYO)
    typed = {"dose": 1.0, "ward": 2, "paid": True, "seen": seen}
    written = f"dose=1,ward=2.0,paid=Yes,seen={seen.isoformat()}"
    answers = [bs.query(of_every_kind, "label", given=given) for given in (typed, written)]
    assert answers[0] == answers[1]
    in_minutes = typed | {"seen": np.datetime64("2025-01-01T12:00")}
    assert bs.query(of_every_kind, "label", given=in_minutes) == answers[0]


@pytest.mark.parametrize("given", [{"ward": 1.5}, {"dose": 9}, {"plan": "gold"}, {"seen": "soon"}])
def test_a_query_refuses_a_value_that_the_model_never_saw(of_every_kind, given):
    with pytest.raises(bs.BayesError, match="has no state"):
        bs.query(of_every_kind, "label", given=given)


@pytest.mark.parametrize("row", [{"rain": True}, {"RAIN": " Yes"}, {"cars": 1.0}, {"cars": np.nan}])
def test_a_network_reads_a_value_as_scoring_does(row):
    child = {"parents": ["jam"], "table": [[0.7, 0.3], [0.1, 0.9]]}
    network = bs.Network(
        {
            "jam": {"states": ["long", "short"], "table": [0.2, 0.8]},
            "rain": {"states": ["yes", "no"], **child},
            "cars": {"states": [0, 1], **child},
        }
    )
    scores = bs.score(network, pa.Table.from_pylist([row]), target="JAM")
    assert network.query("JAM", row) == pytest.approx(dict(scores["probabilities"][0].as_py()))

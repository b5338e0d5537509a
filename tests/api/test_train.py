"""Training and predicting on raw columns, in process."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs

PLAIN = pytest.mark.parametrize("classifier", ["naive", "tan"])
WITH_AUTO = pytest.mark.parametrize("classifier", ["naive", "tan", "auto"])


def notes(model):
    return {column.name: column.note for column in model.columns if column.role == "left out"}


def colours(labels=("a", "b"), label_type=None):
    first, second = labels
    y = pa.array([second] * 12 + [first] * 8, label_type)
    return pa.table({"colour": ["blue"] * 12 + ["red"] * 8, "y": y})


@pytest.mark.parametrize(
    ("labels", "label_type"),
    [
        ((1, 5), pa.int32()),
        ((False, True), pa.bool_()),
        (("apple", "zebra"), pa.string()),
        ((0.5, 2.0), pa.float64()),
        ((Decimal("0.10"), Decimal("7.25")), pa.decimal128(5, 2)),
        ((date(2025, 1, 1), date(2026, 1, 1)), pa.date32()),
    ],
)
def test_predictions_are_in_the_labels_type_and_probabilities_under_their_class(labels, label_type):
    model = bs.train(colours(labels, label_type), label="y", classifier="naive")
    scores = bs.score(model, pa.table({"colour": ["red", "blue"]}))
    assert scores["prediction"].type == label_type
    assert scores["prediction"].to_pylist() == list(labels)
    red = dict(scores["probabilities"][0].as_py())
    assert red[model.class_names[0]] == scores["confidence"][0].as_py() > 0.8


def test_a_row_without_a_label_is_left_out_and_counted():
    table = pa.table({"x": list("aabbb"), "y": ["p", "p", "q", "q", None]})
    summary = bs.show(bs.train(table, label="y"))
    assert (summary["rows"], summary["unlabelled_rows"]) == (4, 1)


@pytest.mark.parametrize(
    ("table", "label", "message"),
    [
        (colours().slice(0, 0), "y", "no rows"),
        (colours().slice(0, 5), "y", 'one class, "b"'),
        (customers(50), "chrun", 'Did you mean "churn"'),
        (pa.table({"x": np.zeros(100_000), "y": np.arange(100_000)}), "y", "100,000 values"),
        (pa.table({"x": [1, 2], "y": pa.nulls(2, pa.string())}), "y", "has a label"),
        (pa.table({"x": [1, 2], "y": [[1], [2]]}), "y", "--label names"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(table, label, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.train(table, label=label)


@WITH_AUTO
def test_an_unseen_value_scores_as_a_missing_one(classifier):
    table = customers(missing=0)
    model = bs.train(table, label="churn", classifier=classifier)
    unseen, missing = (
        model.predict_proba(table.set_column(1, "plan", pa.array([v] * len(table), pa.string())))
        for v in ("gold", None)
    )
    np.testing.assert_array_equal(unseen, missing)
    assert not np.allclose(missing, model.predict_proba(table))


def test_null_the_empty_string_and_the_text_null_are_three_things():
    table = pa.table({"x": [None, "", "null"] * 10, "y": ["a", "b", "c"] * 10})
    model = bs.train(table, label="y", classifier="naive", missing="value")
    assert model.predict(table.slice(0, 3)).tolist() == ["a", "b", "c"]
    model = bs.train(table, label="y", classifier="naive")
    assert model.rows == 30
    np.testing.assert_allclose(model.predict_proba(table.slice(0, 1)), 1 / 3)


def test_nan_is_missing_and_the_outer_bins_are_open():
    table = pa.table({"x": range(1, 11), "y": ["low"] * 5 + ["high"] * 5})
    model = bs.train(table, label="y", classifier="naive")
    found = model.predict_proba(pa.table({"x": [np.nan, -100, np.inf, 5.4]}))
    expected = model.predict_proba(pa.table({"x": [None, 1, 10, 5]}))
    np.testing.assert_array_equal(found, expected)
    assert found[1, 1] > 0.8 > found[0, 1] > found[2, 1]


@WITH_AUTO
def test_constant_empty_and_id_columns_are_left_out_with_a_notice(classifier):
    table = customers(300)
    useless = {
        "same": ["x"] * 300,
        "nothing": pa.nulls(300, pa.float64()),
        "token": [f"t{i}" for i in range(300)],
    }
    for name, values in useless.items():
        table = table.append_column(name, [values])
    model = bs.train(table, label="churn", classifier=classifier)
    assert (
        notes(model).items()
        >= {
            "id": "a unique id",
            "token": "a unique id",
            "same": "constant",
            "nothing": "every value is missing",
        }.items()
    )
    assert not {name for arc in model.arcs for name in arc} & set(notes(model))


@WITH_AUTO
def test_a_noise_column_of_many_values_does_not_inflate_a_rare_class(classifier):
    def rare(seed, rows=120_000):
        rng = np.random.default_rng(seed)
        y = rng.random(rows) < 0.02
        signal = np.where(rng.random(rows) < 0.4, y, rng.integers(0, 4, rows)).astype(str)
        noise = rng.integers(0, 50_000, rows).astype(str)
        return pa.table({"signal": signal, "noise": noise, "y": y}), y

    (train, _), (test, y) = rare(0), rare(1)
    losses = []
    for ignore in ([], ["noise"]):
        p = bs.train(train, label="y", classifier=classifier, ignore=ignore).predict_proba(test)
        assert p[:, 1].mean() == pytest.approx(0.02, rel=0.1)
        losses.append(-np.log(p[np.arange(len(y)), y.astype(int)]).mean())
    assert losses[0] < 1.02 * losses[1]


@PLAIN
def test_a_column_keeps_its_detail_beyond_the_values_with_a_group(classifier):
    shop = np.arange(6000) % 300
    table = pa.table({"shop": shop.astype(str), "till": shop % 7, "y": shop % 2})
    model = bs.train(table, label="y", classifier=classifier, categorical=["till"])
    np.testing.assert_array_equal(model.predict(table), shop % 2)


def test_tan_keeps_the_arc_that_the_data_supports_and_no_other():
    table = customers(5000)
    assert bs.train(table, label="churn", classifier="tan").arcs == [("plan", "region")]
    assert bs.train(table, label="churn", classifier="tan", root="region").arcs == [
        ("region", "plan")
    ]


def test_every_simple_type_and_struct_fields_are_features():
    y = np.arange(200) % 2
    start = datetime(2026, 1, 1, tzinfo=timezone.utc)
    columns = {
        "price": pa.array([Decimal(int(n)) / 10 for n in y], pa.decimal128(6, 2)),
        "day": [date(2026, 1, 1 + int(n)) for n in y],
        "at": [start + timedelta(hours=int(n)) for n in y],
        "small": pa.array(y, pa.uint8()),
        "single": pa.array(y, pa.float32()),
        "coded": pa.array(y.astype(str)).dictionary_encode(),
        "plan.type": y.astype(str),
        "net income": y * 1.5,
        "home": [{"city": str(n), "at": {"floor": int(n)}} for n in y],
    }
    table = pa.table(columns | {"y": y})
    for name in [*columns.keys() - {"home"}, "home.city", "home.at.floor"]:
        model = bs.train(table, label="y", features=[name], classifier="naive")
        assert list(model.features) == [name]
        np.testing.assert_array_equal(model.predict(table), y)
    assert len(bs.train(table, label="y", features=["home"], classifier="naive").features) == 2


def test_a_role_can_be_overridden():
    zone = np.arange(3000) % 30
    table = pa.table({"zone": zone, "y": np.isin(zone, [3, 11, 20])})
    model = bs.train(table, label="y", classifier="naive", categorical="zone")
    assert model.columns[0].role == "categorical"
    np.testing.assert_array_equal(model.predict(table), table["y"])
    with pytest.raises(bs.BayesError, match='--numeric names "plan"'):
        bs.train(customers(50), label="churn", numeric=["plan"])


def test_quantile_bins_hold_equal_shares():
    model = bs.train(
        customers(missing=0), label="churn", classifier="naive", bins="quantile", max_bins=4
    )
    (spend,) = (m for m in model.margins if m.feature.column == "spend")
    assert spend.counts.sum(axis=0).tolist() == [0, 500, 500, 500, 500]


@PLAIN
def test_a_weight_is_that_many_copies(classifier):
    table = customers(600).drop_columns(["id"])
    weights = np.arange(600) % 4
    weighted = bs.train(
        table.append_column("w", [weights]), label="churn", weight="w", classifier=classifier
    )
    copied = bs.train(
        table.take(np.repeat(np.arange(600), weights)), label="churn", classifier=classifier
    )
    np.testing.assert_allclose(
        weighted.predict_proba(table), copied.predict_proba(table), atol=1e-12
    )


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf, None])
def test_a_bad_weight_is_refused(bad):
    with pytest.raises(bs.BayesError, match='weight column "w"'):
        bs.train(colours().append_column("w", [[1.0] * 19 + [bad]]), label="y", weight="w")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smothing": "laplace"}, 'Did you mean "smoothing"'),
        ({"classifier": "tann"}, 'Did you mean "tan"'),
        ({"max_bins": 1}, "at least 2"),
        ({"max_bins": 2.5}, "a whole number"),
        ({"bins": "equal"}, "one of mdl, quantile"),
        ({"missing": "colour=guess"}, "--missing"),
        ({"where": "y = 'a'"}, "Spark SQL"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.train(colours(), label="y", **options)

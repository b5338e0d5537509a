import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from bayes_spark.explanations.evidence import evidence_of
from bayes_spark.learn.registry import CLASSIFIERS

TABLE = customers(600).drop(["id", "dt"])


def train(classifier="naive", label="churn", table=TABLE, **options):
    return bs.train(table, label=label, classifier=classifier, **options)


def reasons(model, table, count, **options):
    return bs.score(model, table, reasons=count, **options)["reasons"].to_pylist()


@pytest.mark.parametrize("classifier", ["naive", "tan", "auto"])
@pytest.mark.parametrize("label", ["churn", "region"])
def test_the_reasons_are_the_steps_of_the_waterfall_that_speak_for_the_class(classifier, label):
    model = train(classifier, label)
    for i, row in enumerate(reasons(model, TABLE[:12], 99)):
        steps = bs.explain(model, TABLE.slice(i, 1)).steps
        expected = {s.feature: s.evidence for s in steps if s.evidence > 1e-9}
        assert {r["feature"]: r["evidence"] for r in row} == pytest.approx(expected)


def test_a_declined_row_gets_no_reason_in_its_favour_and_each_has_its_own_value():
    scores = bs.score(train(), TABLE, reasons=4, threshold=0.3).to_pylist()
    assert {len(row["reasons"]) for row in scores} == {0, 1, 2, 3, 4}
    for row in scores:
        for reason in row["reasons"]:
            own = row[reason["feature"]]
            assert reason["evidence"] > 0
            assert own == (
                reason["own_value"] if isinstance(own, str) else json.loads(reason["own_value"])
            )


def test_the_reasons_are_the_strongest_columns_in_order():
    model = train("auto")
    for few, every in zip(reasons(model, TABLE, 2), reasons(model, TABLE, 99), strict=True):
        columns = [r for r in every if r["feature"] in TABLE.column_names]
        assert few == sorted(columns, key=lambda r: -r["evidence"])[:2]


def test_a_reason_is_the_weight_of_evidence_for_the_positive_class():
    table = pa.table({"colour": ["red"] * 4 + ["blue"] * 4, "label": [1, 1, 1, 5, 5, 5, 5, 5]})
    model = train(label="label", table=table, smoothing="laplace")
    weight = pytest.approx(np.log((5 / 7) / (1 / 5)))
    assert reasons(model, table, 3, positive=5)[3:5] == [
        [],
        [{"feature": "colour", "value": "blue", "evidence": weight, "own_value": "blue"}],
    ]


def test_values_are_in_the_users_words():
    model = train()
    ages = next(m.feature for m in model.margins if m.feature.column == "age")
    row = {"plan": "gold", "region": None, "autopay": True, "age": 99, "spend": float("nan")}
    assert {step.feature: step.value for step in bs.explain(model, row).steps} == {
        "plan": "gold",
        "region": "missing",
        "autopay": "true",
        "age": ages.states()[-1],
        "spend": "missing",
    }


def test_reasons_do_not_depend_on_the_other_rows():
    model, many = train("tan"), customers(70_000, seed=1)
    scores = bs.score(model, many, reasons=2)["reasons"]
    assert scores[-50:].to_pylist() == reasons(model, many[-50:], 2)


def test_a_value_that_rules_a_class_out_is_infinite_evidence_and_never_nan():
    table = pa.table({"a": list("xxyy"), "b": list("ppqq"), "label": list("mmnn")})
    model = train(label="label", table=table, smoothing="none")
    (found,) = reasons(model, pa.table({"a": ["y"], "b": ["p"]}), 2)
    assert [(r["feature"], r["evidence"]) for r in found] == [("b", np.inf)]
    explanation = bs.explain(model, {"a": "y", "b": "p"})
    assert explanation.impossible and "gets the prior" in repr(explanation)
    assert "nan" not in repr(explanation)


def test_an_unknown_positive_class_is_refused():
    with pytest.raises(bs.BayesError, match='Did you mean "yes"'):
        reasons(train(), TABLE, 1, positive="yess")


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_the_waterfall_leads_from_the_prior_to_the_posterior(classifier):
    model, row = train(classifier), TABLE.slice(3, 1)
    explanation = bs.explain(model, row, positive="yes")
    ((no, yes),) = model.predict_proba(row)
    assert (explanation.favoured, explanation.against) == ("yes", "no")
    assert explanation.probabilities == pytest.approx({"no": no, "yes": yes})
    total = explanation.prior + sum(step.evidence for step in explanation.steps)
    assert total == pytest.approx(np.log(yes / no), abs=1e-12)
    assert total == pytest.approx(explanation.log_odds, abs=1e-12)


def test_the_waterfall_notes_exact_numbers_and_unseen_values():
    printed = repr(bs.explain(train(), {"plan": "gold\x1b[2J", "age": 99}))
    assert r"gold\x1b[2J (unseen)" in printed and "or more (99)" in printed


@pytest.mark.parametrize(
    ("data", "said"), [(TABLE, "several"), (TABLE[:0], "none"), ({"agee": 3}, 'mean "age"')]
)
def test_explain_wants_one_row_of_known_columns(data, said):
    with pytest.raises(bs.BayesError, match=said):
        bs.explain(train(), data)


@pytest.mark.parametrize(
    "gap", [np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "m")]
)
def test_each_of_pandas_gaps_is_missing_in_any_column(gap):
    model, names = train(), ["plan", "autopay", "age"]
    assert bs.explain(model, dict.fromkeys(names, gap)) == bs.explain(model, {})


@pytest.mark.parametrize("prepare", [pd.DataFrame.copy, pd.DataFrame.convert_dtypes])
def test_a_pandas_row_is_explained_as_its_table_is(prepare):
    model, frame = train(), prepare(TABLE.to_pandas())
    frame.loc[3, "plan"] = np.nan
    expected = bs.explain(model, frame.iloc[3:4])
    assert bs.explain(model, frame.iloc[3].to_dict()) == expected
    assert bs.explain(model, frame.assign(note="new").iloc[3]) == expected


def test_a_pandas_row_may_hold_intervals_and_unread_periods():
    frame = TABLE.to_pandas()[["age", "churn"]]
    frame = frame.assign(age=pd.cut(frame["age"].to_numpy(), 3))
    model = bs.train(frame, label="churn", classifier="naive")
    frame["month"] = pd.Period("2026-01")
    assert bs.explain(model, frame.iloc[0]) == bs.explain(model, frame.iloc[[0]])


def test_an_integer_beyond_64_bits_is_a_number():
    model = train()
    assert bs.explain(model, {"age": 2**70}).log_odds == bs.explain(model, {"age": 999}).log_odds


def test_a_fraction_is_explained_where_training_had_whole_numbers():
    assert "(33.5)" in repr(bs.explain(train(), {"age": 33.5}))
    model = train(features="age", gaussian="age")
    assert reasons(model, pa.table({"age": [33.5]}), 1, positive="yes")[0][0]["value"] == "33.5"


@pytest.mark.parametrize("value", [object(), 10**400], ids=["object", "huge"])
def test_a_value_that_no_column_can_hold_is_refused_by_name(value):
    with pytest.raises(bs.BayesError, match='"age" cannot be read'):
        bs.explain(train(), {"age": value})


@pytest.mark.parametrize(
    ("zone", "mark"), [("Asia/Tokyo", " Asia/Tokyo"), ("UTC", " UTC"), (None, "")]
)
def test_times_have_no_empty_fraction_and_name_their_zone(zone, mark):
    hours = np.repeat([0, 1, 2], 40)
    times = pa.array(hours * 3600, pa.timestamp("s"))
    times = pc.assume_timezone(times, zone) if zone else times
    table = pa.table({"at": times, "label": hours % 2})
    model, cut = train(label="label", table=table), r"1970-01-01 \d\d:\d\d:\d\d"
    ranges = [f"before {cut}{mark}", f"{cut} to {cut}{mark}", f"{cut}{mark} or later"]
    for hour, pattern in enumerate(ranges):
        row = table.slice(40 * hour, 1)
        value = reasons(model, row, 1)[0][0]["value"]
        assert re.fullmatch(pattern, value)
        if hour != 1:  # The table cuts a long value short.
            assert f"{value} (1970-01-01 0{hour}:00:00{mark})" in repr(bs.explain(model, row))
    model = train(label="label", table=table, categorical="at")
    in_utc = f"{times.cast(pa.timestamp('s'))[0]}{' UTC' * bool(zone)}"
    assert reasons(model, table, 1)[0][0]["value"] == in_utc


def test_spark_gives_the_same_reasons_and_waterfall(spark, cli, tmp_path):
    model, table = train("tan"), customers(50)
    lake = write_lake(table, tmp_path / "lake")
    scores = bs.score(model, lake, reasons=2, keep_columns=["id"]).orderBy("id").collect()
    assert [[r.asDict() for r in row.reasons] for row in scores] == reasons(model, table, 2)

    bs.save(model, tmp_path / "model")
    arguments = ["--model", tmp_path / "model", "--input", lake, "--where", "id = 7", "--json"]
    status, out, _ = cli("explain", *arguments)
    assert status == 0
    assert json.loads(out)["text"] == repr(bs.explain(model, table, partition={"id": 7}))


LOAN = {"approve": {"yes": 9}, "review": {"yes": 2, "no": 0.3}, "decline": {"no": 1}}


@pytest.mark.parametrize("costs", [{"miss_cost": {"yes": 9}}, {"costs": LOAN}])
def test_with_costs_the_reasons_are_those_of_the_decision(costs):
    model = train()
    scores = bs.score(model, TABLE, reasons=2, **costs).to_pylist()
    sides = {side: reasons(model, TABLE, 2, positive=side) for side in ("no", "yes")}
    for i, row in enumerate(scores):
        assert row["reasons"] == sides["no" if row["decision"] in ("approve", "no") else "yes"][i]
    assert any(r["prediction"] == "no" and r["decision"] in ("decline", "yes") for r in scores)


@pytest.mark.parametrize(
    ("options", "warns"),
    [
        ({}, True),
        ({"positive": "no", "miss_cost": {"yes": 9}}, True),
        ({"positive": "no", "threshold": 0.8}, True),
        ({"threshold": 0.2}, False),
        ({"positive": "yes"}, False),
        ({"miss_cost": {"yes": 9}}, False),
    ],
)
def test_a_notice_names_positive_where_a_declined_row_may_get_good_reasons(caplog, options, warns):
    reasons(train(), TABLE, 1, **options)
    assert ("--positive yes" in caplog.text) == warns


def test_a_code_has_the_evidence_of_its_columns_and_quotes_the_strongest(tmp_path, caplog):
    file = tmp_path / "codes.toml"
    file.write_text(
        '[R1]\ntext = "Terms"\ncolumns = ["plan", "AutoPay"]\n[R2]\ntext = "Age"\ncolumns = "age"\n'
    )
    model = train()
    coded = bs.score(model, TABLE, reason_codes=file, positive="yes")["reasons"].to_pylist()
    for i, found in enumerate(coded[:40]):
        steps = bs.explain(model, TABLE.slice(i, 1), positive="yes").steps
        alone = {step.feature: step.evidence for step in steps}
        terms = {name: alone.pop(name) for name in ("plan", "autopay")}
        expected = {(n, "R2" if n == "age" else None): e for n, e in alone.items()}
        expected[max(terms, key=terms.get), "R1"] = sum(terms.values())
        speaking = {key: evidence for key, evidence in expected.items() if evidence > 1e-9}
        assert {(r["feature"], r["code"]): r["evidence"] for r in found} == pytest.approx(speaking)
        assert [r["evidence"] for r in found] == sorted(
            (r["evidence"] for r in found), reverse=True
        )
    assert "no reason code: region, spend" in caplog.text


@pytest.mark.parametrize(
    ("codes", "said"),
    [
        ({}, "has no codes"),
        ({"R1": ["age"]}, "expected a text and its columns"),
        ({"R1": {"text": "Age", "columns": ["aeg"]}}, 'Did you mean "age"'),
        (dict.fromkeys("AB", {"text": "Age", "columns": ["age"]}), "under both A and B"),  # noqa: RUF024
    ],
)
def test_faulty_reason_codes_are_refused(codes, said):
    with pytest.raises(bs.BayesError, match=said):
        reasons(train(), TABLE, 1, reason_codes=codes)


def test_a_reason_quotes_one_of_the_ranges_that_show_counts_and_it_holds_the_value():
    rng = np.random.default_rng(0)
    price = rng.normal(25_000, 40, 6000).round(2)
    table = pa.table({"price": price, "label": rng.normal(price, 15) > 25_000})
    model = train("auto", "label", table)
    quoted = [row[0]["value"] for row in reasons(model, table, 1)]
    assert len(set(quoted)) == bs.show(model)["columns"][0]["states"]
    for value, words in zip(price, quoted, strict=True):
        low, *_, high = [float(x) for x in re.findall(r"[\d.]+", words)] * 2
        assert words.startswith("under") or low <= value
        assert words.endswith("or more") or value <= high


def test_a_reason_from_a_date_names_the_part_of_the_calendar_that_matters():
    rng = np.random.default_rng(0)
    days = rng.integers(19_000, 19_700, 6000)
    friday = (days + 3) % 7 == 4
    late = rng.random(6000) < np.where(friday, 0.8, 0.1)
    table = pa.table({"day": pa.array(days.astype("i4"), pa.date32()), "late": late})
    model = train("auto", "late", table)
    found = reasons(model, table.filter(friday), 1, positive=True)
    assert {row[0]["value"] for row in found} == {"Friday"}
    shown = {evidence.column: evidence for evidence in evidence_of(model, 9, 9)}
    weekday = shown["day (weekday)"]
    assert weekday.values[weekday.weights[1].argmax()] == "Friday"
    assert abs(shown["day"].weights).max() < 0.2

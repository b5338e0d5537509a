"""`train --scorecard`, judged by the card that it exports."""

import csv
import io
from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.features.coarse import best_runs

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B"]
ORDERED = {"ordered": {"grade": GRADES}, "monotone": "grade=increasing"}


def loans(rows=6000, seed=0):
    """Grade A is out of line, 98 is a code, and most employers are rare."""
    rng = np.random.default_rng(seed)
    grade, state, use = rng.integers(0, 6, rows), rng.integers(0, 20, rows), rng.beta(2, 4, rows)
    late = np.where(rng.random(rows) < 0.01, 98, rng.poisson(0.6, rows))
    employer = np.where(
        rng.random(rows) < 0.3, rng.integers(0, 3, rows), rng.integers(3, 900, rows)
    )
    odds = -3.5 + np.array([0, 0.4, 1.4, 0.6, 1.5, 2])[grade] + 2.5 * use + 0.7 * (state % 2)
    odds += np.where(late == 98, -1, 0.5 * late) - 0.9 * (employer < 3)
    columns = {
        "grade": np.array(GRADES)[grade],
        "state": np.char.add("s;", state.astype(str)),
        "employer": np.char.add("e", employer.astype(str)),
        "use": pa.array(use, mask=rng.random(rows) < 0.01),
        "late": late,
        "part": np.full(rows, seed),
    }
    return pa.table(columns | {"bad": rng.random(rows) < 1 / (1 + np.exp(-odds))})


@pytest.fixture(scope="module")
def model():
    return bs.train(loans(), label="bad", scorecard=True, **ORDERED)


def card(model):
    return list(csv.DictReader(io.StringIO(bs.export(model, to="scorecard"))))


def holds(line, value):
    if value is None:
        return line["bin"] == "missing"
    if isinstance(value, str):
        return value in next(csv.reader([line["bin"]], delimiter=";", skipinitialspace=True))
    ends = line["from"], line["to"]
    return any(ends) and float(ends[0] or "-inf") <= value < float(ends[1] or "inf")


def assert_is_its_card(model, table):
    base, *lines = card(model)
    scores = bs.score(model, table, points=True)
    for row in scores.to_pylist():
        points = int(base["points"])
        for name in model.features:
            own = [int(n["points"]) for n in lines if n["column"] == name and holds(n, row[name])]
            assert len(own) <= 1
            points += sum(own)
        assert row["points"] == points
    odds = 50 * 2 ** ((scores["points"].to_numpy() - 600) / 20)
    bad = model.predict_proba(table)[:, model.positive_index()]
    np.testing.assert_allclose(bad, 1 / (1 + odds), rtol=1e-12)


def test_whole_points_are_exactly_the_model(model):
    assert_is_its_card(model, loans(200, seed=1))


def test_the_card_is_short_and_no_bin_is_small_but_for_missing_and_codes(model):
    lines = [line for line in card(model)[1:] if line["bin"] != "(unknown)"]
    assert {line["column"] for line in lines} == {"grade", "state", "employer", "use", "late"}
    assert len(lines) < 25
    small = {(line["column"], line["bin"]) for line in lines if float(line["rows"]) < 120}
    assert {column for column, _ in small} == {"use", "late"} and ("use", "missing") in small
    assert any(" to under " in line["bin"] for line in lines if line["column"] == "use")


def test_it_is_nearly_as_good_as_the_default_model():
    found, default = (bs.train(loans(), label="bad", scorecard=own) for own in (True, False))
    later = loans(seed=1)
    assert bs.evaluate(found, later).log_loss < 1.02 * bs.evaluate(default, later).log_loss


@pytest.mark.parametrize(
    "options", [{"scorecard": True}, {}, {"scorecard": True, "positive": False}], ids=str
)
def test_an_ordered_grade_is_monotone(options):
    way = "decreasing" if "positive" in options else "increasing"
    own = ORDERED | options | {"monotone": f"grade={way}", "features": "grade,use"}
    model = bs.train(loans(), label="bad", **own)
    bad = model.predict_proba([{"grade": grade, "use": 0.3} for grade in GRADES])[:, 1]
    assert (np.diff(bad) >= 0).all() and bad[-1] > 2 * bad[0]


def test_a_stored_scorecard_under_priors_is_updated_and_keeps_its_bins(tmp_path):
    options = {"scorecard": True, "update_by": "part", "priors": "true=0.05", "max_bins": 3}
    first = bs.train(loans(3000), label="bad", model=tmp_path, **options, **ORDERED)
    updated = bs.update(tmp_path, loans(3000, seed=1))
    assert_is_its_card(updated, loans(50, seed=2))
    ends = [
        [n["to"] for n in card(m) if n["column"] == "use" and n["to"]] for m in (first, updated)
    ]
    assert ends[0] == ends[1] and len(ends[0]) == 2


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"classifier": "tan"}, "--scorecard is not for the tan"),
        ({"label": "grade"}, "--scorecard needs two classes"),
        ({"gaussian": "use"}, "--gaussian does not allow"),
        ({"ordered": "grade=A:B"}, '"AA", which has no place'),
        ({"ordered": "grade=A:A"}, "each once"),
        ({"ordered": "use=1:2"}, "--ordered"),
        ({"monotone": "grade=increasing"}, "--ordered"),
    ],
)
def test_what_cannot_be_a_scorecard_is_refused(options, said):
    with pytest.raises(bs.BayesError, match=said):
        bs.train(loans(300), **{"label": "bad", "scorecard": True} | options)


def test_a_few_rows_or_a_column_that_is_nearly_empty_give_no_small_bin():
    table = loans(3000)
    seldom = pa.array(np.ones(3000), mask=~table["bad"].to_numpy() | (np.arange(3000) > 120))
    assert (
        "x" not in bs.train(table.append_column("x", seldom), label="bad", scorecard=True).features
    )
    assert_is_its_card(bs.train(table[:40], label="bad", scorecard=True), table[:40])


def test_only_a_scorecard_has_points():
    with pytest.raises(bs.BayesError, match="--scorecard"):
        bs.score(bs.train(loans(300), label="bad", classifier="naive"), loans(5), points=True)


def test_the_runs_are_the_likeliest_of_all_that_are_large_enough():
    counts = np.random.default_rng(0).integers(1, 400, (2, 8)).astype(float)

    def fit(splits):
        runs = np.array([counts[:, a:b].sum(axis=1) for a, b in pairwise([0, *splits, 8])])
        rows = runs.sum(axis=1, keepdims=True)
        return (runs * np.log(runs / rows)).sum() if rows.min() >= 450 else -np.inf

    assert best_runs(counts, 450, 3) == list(max(combinations(range(1, 8), 2), key=fit))

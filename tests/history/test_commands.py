"""Each command applies the model's recipe unaided."""

import json
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from payments import payments
from pyarrow import csv

import bayes_spark as bs
from bayes_spark.cli.main import run
from bayes_spark.options.history import parse_related

OPTIONS = {"label": "fraud", "time_column": "at", "classifier": "naive", "ignore": "id"}
HISTORY = {"history": "card", "history_windows": "1d,3d"}
COUNT = "rows of this card in the last day"


@pytest.fixture(scope="module")
def rows():
    return payments(4000, days=40, cards=60)


@pytest.fixture(scope="module")
def model(rows):
    return bs.train(rows[:3000], **OPTIONS, **HISTORY)


@pytest.fixture
def lake(rows, tmp_path):
    pq.write_to_dataset(rows, tmp_path / "lake", partition_cols=["dt"])
    return tmp_path / "lake"


def chances(scores):
    return dict(
        zip(map(int, scores["id"].to_pylist()), scores["probabilities"].to_pylist(), strict=True)
    )


def test_history_that_tells_is_kept_and_the_rest_is_not(model, rows):
    assert COUNT in model.features
    assert not any("channel" in name for name in model.recipe.derived)
    alone = bs.evaluate(bs.train(rows[:3000], **OPTIONS), rows[3000:])
    assert (
        bs.evaluate(model, rows[3000:], related={"history": rows}).log_loss < 0.9 * alone.log_loss
    )


def test_a_count_that_grows_with_the_calendar_is_not_kept(rows):
    late = pa.array(np.random.default_rng(0).random(4000) < np.linspace(0.3, 0.6, 4000))
    table = rows.select(["card", "at"]).append_column("fraud", late)
    trained = bs.train(table, **OPTIONS | {"ignore": None}, history="card", history_windows="1y")
    assert not trained.recipe.derived
    assert any("earned a place" in notice for notice in trained.notices)


def test_a_day_reads_its_window_alone_and_scores_as_all_days_do(lake, tmp_path):
    trained = bs.train(lake, model=tmp_path / "model", **OPTIONS, **HISTORY)
    assert bs.load(tmp_path / "model").recipe == trained.recipe
    whole = bs.score(trained, lake, engine="local")
    assert COUNT not in whole.column_names
    days = [date(2026, 1, 30) + timedelta(days=n) for n in range(3)]
    for file in lake.glob("dt=2026-01-1*/*"):
        file.write_bytes(b"not Parquet")
    for day in days:
        found = bs.score(trained, lake, partition={"dt": day}, engine="local")
        assert chances(found) == chances(whole.filter(pc.field("dt") == day))


def test_rows_from_elsewhere_find_their_past_in_the_training_table(rows, tmp_path):
    earlier, later = (
        rows.filter(pc.field("dt") < date(2026, 2, 1)),
        rows.filter(pc.field("dt") >= date(2026, 2, 1)),
    )
    pq.write_table(earlier, tmp_path / "earlier.parquet")
    csv.write_csv(later, tmp_path / "later.csv")
    trained = bs.train(tmp_path / "earlier.parquet", **OPTIONS, **HISTORY, label_delay="2d")
    found = bs.score(trained, tmp_path / "later.csv", engine="local")
    assert chances(found) == chances(bs.score(trained, rows)[len(earlier) :])


def test_rows_without_their_past_are_refused(model, rows):
    with pytest.raises(bs.BayesError, match=r"does not reach back.*--related history=INPUT"):
        bs.score(model, rows[3000:])


def test_an_update_derives_the_new_partition_from_those_before_it(rows, lake):
    early = rows.filter(pc.field("dt") < date(2026, 2, 9))
    trained = bs.train(early, **OPTIONS, **HISTORY, update_by="dt")
    updated = bs.update(trained, lake, partition={"dt": "2026-02-09"})
    derived = bs.features(trained, rows).filter(pc.field("dt") == date(2026, 2, 9))
    assert updated.recipe == trained.recipe
    assert updated.rows == len(rows)
    assert updated.version == bs.update(trained, derived).version


@pytest.mark.spark
def test_spark_trains_and_scores_a_day_as_the_local_engine_does(spark, rows, lake, tmp_path):
    cards = pa.table({"card": [f"c{n}" for n in range(50)], "tier": ["gold", "plain"] * 25})
    options = OPTIONS | HISTORY | {"related": {"cards": {"input": cards, "on": "card"}}}
    trained = bs.train(lake, **options, engine="spark")
    assert trained.recipe == bs.train(lake, **options, engine="local").recipe
    day = {"partition": {"dt": "2026-02-01"}, "related": {"cards": cards}}
    bs.score(trained, spark.read.parquet(str(lake)), output=tmp_path / "scores", **day)
    expected = chances(bs.score(trained, lake, engine="local", **day))
    assert chances(pq.read_table(tmp_path / "scores")) == expected


def test_cross_validation_and_comparison_derive_features(model, rows):
    with_history = bs.cross_validate(rows, **OPTIONS, **HISTORY, folds=2)
    assert with_history.log_loss < 0.95 * bs.cross_validate(rows, **OPTIONS, folds=2).log_loss
    other = bs.train(rows[:3000], **OPTIONS, history="card", history_windows="1d")
    contest = bs.compare([model, other], rows)
    losses = {result.version: result.log_loss for result in contest.standings}
    assert losses == pytest.approx(
        {m.version: bs.evaluate(m, rows).log_loss for m in (model, other)}
    )


def test_reasons_and_documents_name_features_in_words(model, rows, tmp_path):
    reasons = bs.score(model, rows, reasons=2, positive="true")["reasons"]
    assert COUNT in str(reasons.to_pylist())
    assert COUNT in str(bs.explain(model, rows[3500:3501], related={"history": rows}))
    assert COUNT in str(bs.export(model, to="scorecard"))
    bs.report(model, output=tmp_path / "report.html")
    assert COUNT in (tmp_path / "report.html").read_text()


def test_features_are_the_inputs_of_predict_proba_and_sql(model, rows, caplog):
    derived = bs.features(model, rows)
    expected = [dict(row)["true"] for row in bs.score(model, rows)["probabilities"].to_pylist()]
    assert model.predict_proba(derived)[:, 1] == pytest.approx(expected)
    with pytest.raises(bs.BayesError, match="Add them with `features`"):
        model.predict_proba(rows)
    assert f'"{COUNT}"' in bs.export(model, to="sql", dialect="duckdb")
    assert "bayes-spark features" in caplog.text


def test_the_command_line_trains_and_writes_features(rows, lake, tmp_path, capsys):
    pq.write_table(rows.select(["card", "at", "amount"]), tmp_path / "paid.parquet")
    common = ["--input", str(lake), "--model", str(tmp_path / "model")]
    related = ["--related", f"payments={tmp_path}/paid.parquet:card:at", "--history-windows", "1d"]
    train = ["train", *common, *related, "--label", "fraud", "--time-column", "at"]
    assert run([*train, "--classifier", "naive"]) == 0
    capsys.readouterr()
    day = ["--partition", "dt=2026-02-01", "--json", "--output"]
    assert run(["features", *common, *day, str(tmp_path / "out")]) == 0
    written = pq.read_table(tmp_path / "out")
    assert json.loads(capsys.readouterr().out)["rows"] == len(written) > 0
    assert "payments in the last day" in written.column_names
    assert run(["score", *common, *related[:2], *day, str(tmp_path / "scores")]) == 0


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("p=s3a://host:9000/lake/dt=1:card:at", ("s3a://host:9000/lake/dt=1", ("card",), "at")),
        ("p=table:db.paid:card,shop", ("table:db.paid", ("card", "shop"), None)),
        ("p=paid.csv:card:static", ("paid.csv", ("card",), None)),
        ("p=lake/paid", ("lake/paid", (), None)),
    ],
)
def test_the_flag_is_read_beside_a_uri(written, expected):
    found = parse_related(written + ",q=other:key")["p"]
    assert (found.input, found.on, found.time_column) == expected
    assert found.static == written.endswith("static")

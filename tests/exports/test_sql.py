import re
from datetime import datetime, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bayes_spark as bs

FEW = "autopay,plan.type,x,y"
MODELS = [
    ("tan", {}),
    ("auto", {}),
    ("kdb", {"missing": "value", "categorical": "day,seen,price"}),
    ("aode", {"features": FEW, "gaussian": "x,y"}),
    ("naive", {}),
    ("naive", {"calibrate": True, "smoothing": "none"}),
    ("tan", {"smoothing": "none"}),
    ("tan", {"smoothing": "constant"}),
    ("aode", {"smoothing": "none"}),
    ("gaussian", {"features": "x,y,day,autopay"}),
    ("multinet", {"features": FEW}),
    ("joint", {"features": FEW}),
    ("joint", {"features": FEW, "smoothing": "laplace"}),
    ("semi-naive", {}),
    ("selective", {}),
    ("tan", {"calibrate": True}),
    ("joint", {"features": FEW, "calibrate": True}),
]


def in_duckdb(model, table, **options):
    connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    connection.register("input", table)
    query = bs.export(model, to="sql", dialect="duckdb", **options)
    rows = connection.sql(query).arrow().read_all().sort_by("id")
    return [row | {"probabilities": dict(row["probabilities"])} for row in rows.to_pylist()]


def assert_same_scores(rows, model, table):
    found = [[row["probabilities"][name] for name in model.class_names] for row in rows]
    expected = model.predict_proba(table)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose([row["confidence"] for row in rows], expected.max(axis=1))
    assert [row["prediction"] for row in rows] == model.predict(table).tolist()
    assert {row["model_version"] for row in rows} == {model.version}


@pytest.mark.parametrize(("classifier", "options"), MODELS)
def test_duckdb_gives_our_probabilities(trained, new_rows, classifier, options):
    model = trained(classifier, **options)
    rows = in_duckdb(model, new_rows)
    assert list(rows[0])[: new_rows.num_columns] == new_rows.column_names
    assert_same_scores(rows, model, new_rows)


@pytest.mark.parametrize(("classifier", "options"), MODELS[:4])
def test_spark_gives_our_probabilities(spark, trained, new_rows, tmp_path, classifier, options):
    model = trained(classifier, **options)
    pq.write_table(new_rows, tmp_path / "rows.parquet")
    spark.read.parquet(str(tmp_path / "rows.parquet")).createOrReplaceTempView("new_rows")
    query = bs.export(model, to="sql", table="new_rows", keep_columns=["id"])
    rows = sorted((row.asDict() for row in in_spark(spark, query)), key=lambda row: row["id"])
    assert_same_scores(rows, model, new_rows)


def in_spark(spark, query):
    try:
        for setting in re.findall("^-- Run this first: (.*)", query, re.M):
            spark.sql(setting)
        return spark.sql(query).collect()
    finally:
        spark.conf.unset("spark.sql.analyzer.maxIterations")


def test_a_deep_tree_runs_in_spark_under_the_setting_that_its_query_names(spark, tmp_path):
    rng = np.random.default_rng(0)
    chain = np.cumsum(rng.random((20, 300)) < 0.1, axis=0) % 2
    columns = {f"x{i}": pa.array(x > 0, mask=rng.random(300) < 0.1) for i, x in enumerate(chain)}
    table = pa.table(columns | {"id": range(300), "label": rng.choice(["p", "q"], 300)})
    model = bs.train(table, label="label", classifier="tan", smoothing="laplace")
    pq.write_table(table[:20], tmp_path / "rows.parquet")
    spark.read.parquet(str(tmp_path / "rows.parquet")).createOrReplaceTempView("input")
    rows = in_spark(spark, bs.export(model, to="sql", keep_columns=["id"]))
    assert_same_scores([row.asDict() for row in rows], model, table[:20])


def test_struct_fields_zoned_times_and_integer_labels(spark, tmp_path):
    model, table = nested()
    pq.write_table(table, tmp_path / "rows.parquet")
    spark.read.parquet(str(tmp_path / "rows.parquet")).createOrReplaceTempView("input")
    frame = spark.sql(bs.export(model, to="sql", structs=["event"])).orderBy("id")
    assert_same_scores([row.asDict() for row in frame.collect()], model, table)
    assert_same_scores(in_duckdb(model, table, structs=["event"]), model, table)


def test_a_long_whole_decimal_label_is_predicted_exactly():
    labels = [Decimal(10**18 + i % 2) for i in range(40)]
    table = pa.table({"id": range(40), "x": ["a", "b"] * 20, "label": labels})
    model = bs.train(table, label="label", classifier="naive", ignore="id")
    assert [row["prediction"] for row in in_duckdb(model, table)] == labels


def nested():
    times = [datetime(2026, 1, 1, i // 10, tzinfo=timezone.utc) for i in range(40)]
    events = [{"at": at, "code": 2**60 + i % 2} for i, at in enumerate(times)]
    table = pa.table({"id": range(40), "event": events, "label": [1] * 19 + [5] * 21})
    options = {"ignore": "id", "categorical": "event.code", "smoothing": "laplace"}
    return bs.train(table, label="label", classifier="naive", **options), table


def test_priors_replace_the_base_rate(trained, new_rows):
    model = trained("naive")
    rows = in_duckdb(model, new_rows, priors="uniform")
    assert_same_scores(rows, model.for_scoring("uniform"), new_rows)


@pytest.mark.parametrize(
    ("classifier", "options", "why"),
    [("network", {}, "a network part"), ("naive", {"text": "shop"}, 'text part, over "shop"')],
)
def test_what_has_no_exact_sql_is_refused_with_the_reason(trained, classifier, options, why):
    with pytest.raises(bs.BayesError, match=why):
        bs.export(trained(classifier, **options), to="sql")


def scored_before(**options):
    table = pa.table({"id": range(40), "x": list("ab") * 20, "label": list("pq") * 20})
    table = table.append_column("Prediction", pa.array(list("uv") * 20))
    return bs.train(table, label="label", classifier="naive", **options), table


@pytest.mark.parametrize("keep", [None, ["id", "Prediction"], ["model_version"]])
def test_a_kept_column_that_is_named_like_a_score_is_refused(keep):
    with pytest.raises(bs.BayesError, match=r"a score of that name.*--keep-columns"):
        bs.export(scored_before()[0], to="sql", keep_columns=keep)


def test_a_feature_named_like_a_score_can_be_read_and_not_kept(caplog):
    model, table = scored_before()
    assert_same_scores(in_duckdb(model, table, keep_columns=["id"]), model, table)
    assert "--keep-columns" not in caplog.text


@pytest.mark.parametrize("options", [{"ignore": "Prediction"}, {"features": "x"}])
def test_an_unused_training_column_named_like_a_score_gets_a_warning(caplog, options):
    bs.export(scored_before(**options)[0], to="sql")
    assert 'had a column "Prediction"' in caplog.text


def test_a_dotted_feature_gets_a_warning_until_structs_are_named(caplog):
    model, table = nested()
    assert_same_scores(in_duckdb(model, table, structs=["event"]), model, table)
    assert "--structs" not in caplog.text
    bs.export(model, to="sql")
    assert "--structs event." in caplog.text

import re
from dataclasses import replace
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bayes_spark as bs
from bayes_spark.features.schema import Notation
from tests.exports.cases import (
    MODELS,
    ODD,
    assert_same_reasons,
    assert_same_scores,
    calendar_and_pairs,
    from_text,
    nested,
    wide,
    with_history,
    with_markers,
    with_types,
)


def in_duckdb(model, table, **options):
    connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'America/New_York'")
    if isinstance(table, pa.Table):
        connection.register("input", table)
    else:
        connection.read_parquet(str(table)).create_view("input")
    query = bs.export(model, to="sql", dialect="duckdb", **options)
    rows = connection.sql(query).arrow().read_all().sort_by("id")
    return [row | {"probabilities": dict(row["probabilities"])} for row in rows.to_pylist()]


@pytest.mark.parametrize(("classifier", "options"), MODELS)
def test_duckdb_gives_our_probabilities(trained, new_rows, classifier, options):
    model = trained(classifier, **options)
    rows = in_duckdb(model, new_rows)
    assert list(rows[0])[: new_rows.num_columns] == new_rows.column_names
    assert_same_scores(rows, model, new_rows)


@pytest.mark.parametrize(("classifier", "options"), MODELS)
def test_duckdb_gives_our_reasons(trained, new_rows, classifier, options):
    model = trained(classifier, **options)
    rows = in_duckdb(model, new_rows, reasons=4)
    assert_same_scores(rows, model, new_rows)
    assert_same_reasons(rows, model, new_rows, reasons=4)


def test_reasons_may_be_for_one_class_and_outnumber_the_columns(trained, new_rows):
    model, options = trained("auto"), {"reasons": 50, "positive": ODD[1]}
    assert_same_reasons(in_duckdb(model, new_rows, **options), model, new_rows, **options)


def test_spark_gives_our_reasons(spark, trained, new_rows, tmp_path):
    model = trained("naive", smoothing="none", features="autopay,plan.type,price,x")
    pq.write_table(new_rows, tmp_path / "rows.parquet")
    spark.read.parquet(str(tmp_path / "rows.parquet")).createOrReplaceTempView("input")
    rows = in_spark(spark, bs.export(model, to="sql", reasons=2))
    assert_same_reasons([row.asDict(recursive=True) for row in rows], model, new_rows, reasons=2)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "trino"])
@pytest.mark.parametrize(("classifier", "options"), [MODELS[0], MODELS[1], MODELS[3]])
def test_a_warehouse_query_parses_with_values_as_text(trained, dialect, classifier, options):
    sqlglot = pytest.importorskip("sqlglot")
    model = trained(classifier, **options)
    query = bs.export(model, to="sql", dialect=dialect, table="db.rows", reasons=2)
    (parsed,) = sqlglot.parse(query, read=dialect)
    scores = ["prediction", "confidence", "probabilities", "reasons", "model_version"]
    assert [column.alias for column in parsed.find(sqlglot.exp.Subquery).selects[1:]] == scores
    texts = {text.name for text in parsed.find_all(sqlglot.exp.Literal) if text.is_string}
    assert texts >= {*model.class_names, *model.features}


@pytest.mark.parametrize("classifier", ["tan", "joint"])
def test_no_lambda_for_snowflake_reads_an_outer_lambdas_parameter(trained, new_rows, classifier):
    """DuckDB then runs a translation, which shows that the inner lambdas count rightly."""
    sqlglot = pytest.importorskip("sqlglot")
    exp, model = sqlglot.exp, trained(classifier, features="autopay,day,x,y")
    query = bs.export(model, to="sql", dialect="snowflake", reasons=2, keep_columns=["id"])
    parsed = sqlglot.parse_one(query, read="snowflake")
    inner = [own for own in parsed.find_all(exp.Lambda) if own.find_ancestor(exp.Lambda)]
    read = {name.name for own in inner for name in own.this.find_all(exp.Identifier)}
    assert {name for name in read if not name.startswith("bayes ")} == {"s", "a", "b"}

    for node in reversed([*parsed.find_all(exp.GetExtract, exp.ToArray, exp.ArrayPosition)]):
        first, second = node.this, node.expression
        if isinstance(node, exp.ToArray):
            node.replace(exp.cast(first.this, "DOUBLE[]", dialect="duckdb"))
        elif isinstance(node, exp.ArrayPosition):
            node.replace(exp.Anonymous(this="list_position", expressions=[first, second.this]) - 1)
        else:
            place = second if second.is_string else exp.cast(second, "INT") + 1
            node.replace(exp.Anonymous(this="array_extract", expressions=[first, place]))
    connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    connection.register("input", new_rows)
    rows = connection.sql(parsed.sql("duckdb")).arrow().read_all().to_pylist()
    assert_same_scores(rows, model, new_rows)
    assert_same_reasons(rows, model, new_rows, reasons=2)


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


@pytest.mark.parametrize("case", [calendar_and_pairs, with_markers])
def test_derived_features_and_null_values_in_duckdb(case):
    model, table = case()
    rows = in_duckdb(model, table, reasons=9)
    assert_same_scores(rows, model, table)
    assert_same_reasons(rows, model, table, reasons=9)


@pytest.mark.parametrize("case", [calendar_and_pairs, with_markers, from_text])
def test_derived_features_and_null_values_in_spark(spark, tmp_path, case):
    model, table = case()
    pq.write_table(table, tmp_path / "rows.parquet")
    spark.read.parquet(str(tmp_path / "rows.parquet")).createOrReplaceTempView("input")
    rows = sorted(in_spark(spark, bs.export(model, to="sql")), key=lambda row: row.id)
    assert_same_scores([row.asDict() for row in rows], model, table)


def test_numbers_that_were_text_are_cast_with_a_warning_unless_a_cast_could_misread(caplog):
    table = pa.table({"id": range(40), "x": np.arange(40) / 4, "label": ["p"] * 20 + ["q"] * 20})
    model = bs.train(table, label="label", classifier="naive", ignore="id")

    def as_text(**notation):
        written = Notation(source="text", **notation)
        columns = (replace(c, notation=written) if c.name == "x" else c for c in model.columns)
        return replace(model, columns=tuple(columns))

    rows = pa.table({"id": range(4), "x": ["1.5", " 9 ", "N/A", ""]})
    assert_same_scores(in_duckdb(as_text(), rows), as_text(), rows)
    assert 'Column "x" was text in training' in " ".join(caplog.messages)
    with pytest.raises(bs.BayesError, match="a cast could misread"):
        bs.export(as_text(decimal="comma"), to="sql")


def test_times_that_were_text_are_read_as_text_or_cast_whatever_the_sessions_zone():
    model, table = from_text()
    for rows in (table, with_types(table)):
        assert_same_scores(in_duckdb(model, rows), model, table)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "trino"])
def test_a_warehouse_query_that_casts_text_parses(dialect):
    sqlglot = pytest.importorskip("sqlglot")
    sqlglot.parse_one(bs.export(from_text()[0], to="sql", dialect=dialect), read=dialect)


def test_a_long_whole_decimal_label_is_predicted_exactly():
    labels = [Decimal(10**18 + i % 2) for i in range(40)]
    table = pa.table({"id": range(40), "x": ["a", "b"] * 20, "label": labels})
    model = bs.train(table, label="label", classifier="naive", ignore="id")
    assert [row["prediction"] for row in in_duckdb(model, table)] == labels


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
    assert 'had a column "Prediction"' in " ".join(caplog.messages)


@pytest.mark.parametrize("name", ["prediction", "Confidence", "model_version", "reasons"])
def test_duckdb_refuses_a_table_that_has_a_column_named_like_a_score(name):
    model, table = scored_before(features="x")
    table = table.rename_columns(["id", "x", "label", name])
    with pytest.raises(duckdb.BinderException, match=f"(?i)duplicate.*{name}"):
        in_duckdb(model, table, reasons=1)
    assert_same_scores(in_duckdb(model, table, reasons=1, keep_columns=["id"]), model, table)


def test_spark_refuses_a_table_that_has_a_column_named_like_a_score(spark):
    query = bs.export(scored_before(features="x")[0], to="sql")
    spark.sql("SELECT 'a' AS x, 'old' AS Prediction").createOrReplaceTempView("input")
    with pytest.raises(Exception, match=r"(?i)ambiguous.*prediction"):
        in_spark(spark, query)


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_duckdb_reads_times_of_every_precision_from_parquet(tmp_path, unit, zone):
    rng = np.random.default_rng(0)
    at = np.datetime64("2026-01-01", "ms") + rng.integers(10**10, size=400)
    label = np.where(at.astype("M8[h]").astype(int) % 24 < 9, "p", "q")
    times = pa.array(at, mask=rng.random(400) < 0.1).cast(pa.timestamp(unit, zone))
    table = pa.table({"id": range(400), "at": times, "label": label})
    pq.write_table(table, tmp_path / "rows.parquet")
    for options in ({"classifier": "naive", "bins": "quantile"}, {}):
        model = bs.train(table, label="label", features="at", **options)
        assert_same_scores(in_duckdb(model, tmp_path / "rows.parquet", reasons=1), model, table)


def test_a_reason_tells_a_null_from_the_text_missing():
    table = pa.table({"id": range(60), "x": ["missing", None, "a"] * 20, "label": [*"pqp"] * 20})
    model = bs.train(table, label="label", classifier="naive", features="x", missing="value")
    rows = in_duckdb(model, table, reasons=1)
    assert [row["reasons"][0]["value"] for row in rows[:3]] == ["missing", "(missing)", "a"]
    assert_same_reasons(rows, model, table, reasons=1)


def test_a_dotted_feature_gets_a_warning_until_structs_are_named(caplog):
    model, table = nested()
    assert_same_scores(in_duckdb(model, table, structs=["event"]), model, table)
    assert "--structs" not in caplog.text
    bs.export(model, to="sql")
    assert "--structs event." in caplog.text


def test_a_column_named_reasons_clashes_only_with_reasons():
    model = scored_before(features="x")[0]
    assert "reasons" in bs.export(model, to="sql", keep_columns=["reasons"])
    with pytest.raises(bs.BayesError, match="a score of that name"):
        bs.export(model, to="sql", keep_columns=["reasons"], reasons=1)


def with_long_values(letters):
    values = [f"{i // 2:0{letters}}" for i in range(2000)]
    table = pa.table({"x": values, "label": list("pq") * 1000})
    return bs.train(table, label="label", classifier="naive", categorical="x")


def test_a_query_that_is_too_long_for_its_engine_names_the_limit(caplog):
    model = with_long_values(600)
    bs.export(model, to="sql", dialect="postgres")
    assert "characters" not in caplog.text
    bs.export(model, to="sql", dialect="trino")
    assert "Trino by default takes 1,000,000. Raise the server's query.max-length" in caplog.text
    with pytest.raises(bs.BayesError, match="BigQuery takes 1,024,000"):
        bs.export(model, to="sql", dialect="bigquery")
    bs.export(with_long_values(200), to="sql", dialect="bigquery")
    assert "a BigQuery view holds 256,000. Run it in CREATE TABLE AS" in caplog.text


def test_a_table_of_auto_is_written_once_for_both_classes_and_all_reasons():
    model, table = wide(10)
    cells = sum(own.evidence[0].size for own in model.blocks[0].lookups)
    query = bs.export(model, to="sql", dialect="bigquery", reasons=3)
    tables = re.findall(r"ARRAY<FLOAT64>\[([-\d,]+)\]", query)
    assert sum(own.count(",") + 1 for own in tables) == cells
    assert_same_reasons(in_duckdb(model, table, reasons=3), model, table, reasons=3)


def test_a_model_with_history_scores_the_table_that_features_writes():
    model, table, derived = with_history()
    rows = in_duckdb(model, derived, reasons=3)
    scores = bs.score(model, table).sort_by("id")["probabilities"].to_pylist()
    expected = [dict(own)["true"] for own in scores]
    assert [row["probabilities"]["true"] for row in rows] == pytest.approx(expected, abs=1e-12)
    assert_same_reasons(rows, model, table, reasons=3)
    with pytest.raises(duckdb.BinderException, match="this card"):
        in_duckdb(model, table)


@pytest.mark.parametrize("is_ansi", ["true", "false"])
def test_spark_fails_on_text_that_it_cannot_cast_and_needs_no_escapes(spark, is_ansi):
    table = pa.table({"id": range(70), "x": np.arange(70).astype(str), "kind": ODD * 10})
    table = table.append_column("label", pa.array([*"pqqpppq"] * 5 + [*"qqqpqqq"] * 5))
    model = bs.train(table, label="label", classifier="naive", numeric="x", ignore="id")
    query = bs.export(model, to="sql")
    settings = {"spark.sql.ansi.enabled": is_ansi, "spark.sql.parser.escapedStringLiterals": "true"}
    frame = spark.createDataFrame(table.to_pandas())
    try:
        for name, value in settings.items():
            spark.conf.set(name, value)
        frame.createOrReplaceTempView("input")
        assert_same_scores([row.asDict() for row in in_spark(spark, query)], model, table)
        frame.replace("7", "$1,200").createOrReplaceTempView("input")
        with pytest.raises(Exception, match=r'"x" has text that is no \w+: \$1,200'):
            in_spark(spark, query)
    finally:
        for name in settings:
            spark.conf.unset(name)

"""Each kind of input gives the model that its rows give."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import customers, write_lake
from pyarrow import csv, orc
from reading import read

import bayes_spark as bs

TABLE = customers(400)
OPTIONS = {"label": "churn", "classifier": "naive", "ignore": ["dt"]}


def assert_trains_like(data, table, **options):
    model, expected = bs.train(data, **OPTIONS, **options), bs.train(table, **OPTIONS)
    assert model.rows == len(table)
    np.testing.assert_allclose(model.predict_proba(TABLE), expected.predict_proba(TABLE))
    return model


def write_json_lines(table, path):
    path.write_text("\n".join(json.dumps(row, default=str) for row in table.to_pylist()))


@pytest.mark.parametrize("write", [orc.write_table, csv.write_csv, write_json_lines])
def test_the_format_is_detected_without_a_file_ending(spark, tmp_path, write):
    write(TABLE, tmp_path / "part-0")
    assert_trains_like(tmp_path, TABLE)


def test_a_catalog_table_and_a_query_prune_partitions(spark, tmp_path):
    lake = write_lake(TABLE, tmp_path)
    spark.sql(f"CREATE TABLE customers USING parquet LOCATION '{lake}'")
    spark.catalog.recoverPartitions("customers")
    day = TABLE.filter(pc.equal(pc.day(TABLE["dt"]), 2))
    model = assert_trains_like("table:customers", day, partition={"dt": "2026-01-02"})
    assert model.trained_on["source"] == "direct"
    older = TABLE.filter(pc.greater(TABLE["age"], 30))
    assert_trains_like("sql:SELECT * FROM customers", older, where="age > 30")
    spark.sql("DROP TABLE customers")


def test_a_column_that_later_days_gained_is_read(spark, tmp_path):
    days = [
        {"day": 1, "home": {"city": "Oslo"}},
        {"day": 9, "home": {"city": "Rome"}},
        {"day": 10, "home": {"city": "Bern", "zip": "3000"}, "plan": "pro"},
    ]
    for row in days:
        lake = write_lake(pa.Table.from_pylist([row]), tmp_path / "lake 100%", by=["day"])
    found = sorted((row["day"], row["home"]["zip"], row["plan"]) for row in read(lake).rows)
    assert found == [(1, None, None), (9, None, None), (10, "3000", "pro")]


def test_a_json_field_that_is_null_all_day_is_missing(spark, tmp_path):
    rows = [row | {"age": None, "autopay": None} for row in TABLE.slice(0, 3).to_pylist()]
    (tmp_path / "day.jsonl").write_text("\n".join(json.dumps(row, default=str) for row in rows))
    assert bs.score(bs.train(TABLE, **OPTIONS), tmp_path / "day.jsonl").count() == 3


def test_bad_inputs_get_a_plain_error(spark, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    (tmp_path / "empty").mkdir()
    for data, message in [
        (tmp_path / "absent", "nothing at"),
        (tmp_path / "empty", "no files"),
        (tmp_path / "cut.parquet", "cut.parquet"),
        ("table:absent", "absent"),
        ("sql:SELEC 1", "Syntax error"),
    ]:
        with pytest.raises(bs.BayesError, match=message) as raised:
            bs.train(data, label="churn")
        assert "\tat " not in str(raised.value)

import pyarrow.parquet as pq
import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from bayes_spark.formats.detect import detect_format, enclosing_tables
from bayes_spark.spark.write.outputs import write_new_table
from bayes_spark.storage.files import LocalFolder


@pytest.fixture(scope="module")
def model():
    return bs.train(customers(300).drop(["dt"]), label="churn", classifier="naive")


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_a_missing_connector_is_named_with_its_settings(spark, model, tmp_path, format):
    table = write_lake(customers(20), tmp_path / "customers")
    with pytest.raises(bs.BayesError, match=f"conf/{format}.conf"):
        bs.score(model, table, output=tmp_path / "scores", output_format=format)
    assert not (tmp_path / "scores").exists()
    place = tmp_path / "rows" if format == "delta" else "table:rows"
    with pytest.raises(bs.BayesError, match=f"conf/{format}.conf"):
        bs.sample(model, rows=1, output=place, output_format=format)


def test_a_new_table_in_csv_holds_no_formula(spark, tmp_path):
    frame = spark.sql("SELECT '=1+1' AS `a.b`, -1 AS `=n`, '' AS e, double(NULL) AS x")
    write_new_table(frame, str(tmp_path / "rows.csv"), None)
    (file,) = (tmp_path / "rows.csv").glob("*.csv")
    assert file.read_text() == "a.b,'=n,e,x\n'=1+1,-1,\"\",\n"


def test_a_folders_files_say_its_format_whatever_its_name(tmp_path):
    folder = LocalFolder(tmp_path / "scores.csv")
    folder.write("part.parquet", b"PAR1")
    assert detect_format(folder, folder.uri, None) == "parquet"


def test_scores_go_to_a_new_catalog_table_and_replace_their_own(spark, model, tmp_path):
    table = tmp_path / "customers.parquet"
    pq.write_table(customers(20), table)
    output = "table:spark_catalog.default.tag_scores"  # Not an Iceberg tag.
    bs.score(model, table, output=output)
    with pytest.raises(bs.BayesError, match="has scores already"):
        bs.score(model, table, output=output)

    bs.score(
        model,
        table,
        output=output,
        where="id < 5",
        overwrite=True,
    )

    assert sorted(row.id for row in spark.table("tag_scores").collect()) == [0, 1, 2, 3, 4]
    spark.sql("DROP TABLE tag_scores")


def test_same_version_needs_an_address_to_find_versions_at(model):
    with pytest.raises(bs.BayesError, match="address"):
        bs.score(model, "customers", output="scores", same_version=True)


@pytest.mark.parametrize(
    ("uri", "tables"),
    [
        ("file:/lake/t", set()),
        ("file:/lake/t/dt=1/region=north/", {"file:/lake/t"}),
        ("s3a://lake/t/data/dt=1/0.parquet", {"s3a://lake/t", "s3a://lake/t/data"}),
    ],
)
def test_a_partition_folder_leads_back_to_where_its_table_would_be(uri, tables):
    assert enclosing_tables(uri) == tables

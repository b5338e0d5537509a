import pyarrow.parquet as pq
import pytest
from made_up import customers

import bayes_spark as bs

TABLE = customers(200).drop(["dt"])


@pytest.fixture(scope="module")
def model():
    return bs.train(TABLE, label="churn", ignore=["id"], classifier="tan")


@pytest.fixture
def stream(spark, tmp_path):
    (tmp_path / "in").mkdir()
    pq.write_table(TABLE.slice(0, 120), tmp_path / "in/1.parquet")
    schema = spark.read.parquet(str(tmp_path / "in")).schema
    return spark.readStream.schema(schema).parquet(str(tmp_path / "in"))


def test_a_restarted_file_stream_scores_each_row_once(spark, model, stream, tmp_path):
    def run():
        scores = bs.score(model, stream, threshold=0.4, reasons=1, where="id >= 10")
        assert scores.isStreaming
        writer = scores.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
        writer.trigger(availableNow=True).start(str(tmp_path / "out")).awaitTermination()

    run()
    pq.write_table(TABLE.slice(120), tmp_path / "in/2.parquet")
    run()

    rows = sorted(spark.read.parquet(str(tmp_path / "out")).collect())
    expected = model.predict_proba(TABLE)[10:, 1]
    assert [row.id for row in rows] == list(range(10, 200))
    assert [row.probabilities["yes"] for row in rows] == pytest.approx(expected, abs=1e-9)
    assert [row.flagged for row in rows] == list(expected >= 0.4)


def test_what_needs_all_the_rows_is_refused(model, stream, tmp_path):
    for options in ({"top": 5}, {"output": tmp_path / "scores"}):
        with pytest.raises(bs.BayesError, match="foreachBatch"):
            bs.score(model, stream, **options)
    with pytest.raises(bs.BayesError, match="no guards"):
        bs.score(model, stream, min_rows=1)

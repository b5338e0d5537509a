import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from made_up import customers, write_lake

import bayes_spark as bs
from bayes_spark.engine.runner import MemoryInput
from bayes_spark.scoring import flags

TABLE = customers(1000)


@pytest.fixture(scope="module")
def fine():
    return bs.train(TABLE, label="churn", ignore=["id"], classifier="naive", gaussian=["spend"])


@pytest.fixture(scope="module")
def coarse():
    """It gives four different probabilities."""
    return bs.train(TABLE, label="churn", features=["plan"], classifier="naive")


def flagged(scores):
    return np.array(scores["flagged"].to_pylist())


def flagged_ids(scores):
    return sorted(scores["id"].filter(scores["flagged"]).to_pylist())


def in_three_tasks(self, columns, work):
    size = -(-len(self.table) // 3)
    shares = [self.table.select(columns).slice(n * size, size) for n in range(3)]
    return [work(n, iter(share.to_batches(100))) for n, share in enumerate(shares)]


def test_a_threshold_flags_the_rows_that_reach_it(fine):
    p = fine.predict_proba(TABLE)
    assert (flagged(bs.score(fine, TABLE, threshold=p[7, 1])) == (p[:, 1] >= p[7, 1])).all()
    assert (flagged(bs.score(fine, TABLE, threshold=0.3, positive="no")) == (p[:, 0] >= 0.3)).all()
    assert flagged(bs.score(fine, TABLE, threshold=0)).all()


@pytest.mark.parametrize(
    ("top", "rows"), [(0.05, 50), ("12.5%", 125), (1, 1), ("700", 700), (5000, 1000), (1e-9, 0)]
)
def test_top_flags_exactly_the_highest_rows(fine, coarse, top, rows):
    for model in (fine, coarse):
        p, chosen = model.predict_proba(TABLE)[:, 1], flagged(bs.score(model, TABLE, top=top))
        assert chosen.sum() == rows
        assert p[chosen].min(initial=1) >= p[~chosen].max(initial=0)


@pytest.mark.parametrize("top", [1, 333, 999])
def test_order_tasks_and_a_want_of_memory_change_no_flag(fine, coarse, top, monkeypatch):
    expected = [flagged_ids(bs.score(model, TABLE, top=top)) for model in (fine, coarse)]
    monkeypatch.setattr(MemoryInput, "gather", in_three_tasks)
    monkeypatch.setattr(flags, "MOST_KEYS", 0)
    shuffled = TABLE.take(np.random.default_rng(0).permutation(len(TABLE)))
    assert [flagged_ids(bs.score(model, shuffled, top=top)) for model in (fine, coarse)] == expected


def test_unsigned_ids_past_the_largest_integer_break_ties(coarse, tmp_path):
    table = TABLE.set_column(0, "id", pa.array(np.arange(1000, dtype=np.uint64) + np.uint64(2**63)))
    pq.write_table(table[::-1], tmp_path / "reversed.parquet")
    options = {"top": 333, "keep_columns": ["id"], "engine": "local"}
    from_file = bs.score(coarse, tmp_path / "reversed.parquet", **options)
    assert flagged_ids(from_file) == flagged_ids(bs.score(coarse, table, **options))


def test_of_equal_rows_the_first_are_flagged(coarse, monkeypatch):
    monkeypatch.setattr(MemoryInput, "gather", in_three_tasks)
    same = pa.table({"plan": ["plus"] * 900})
    assert flagged(bs.score(coarse, same, top=450)).tolist() == [True] * 450 + [False] * 450


def test_rows_that_change_between_the_passes_are_refused(fine, monkeypatch):
    tables = iter([TABLE, TABLE.slice(0, 500)])
    monkeypatch.setattr(
        MemoryInput, "gather", lambda _, columns, work: [work(0, iter(next(tables).to_batches()))]
    )
    with pytest.raises(bs.BayesError, match="changed in between"):
        bs.score(fine, TABLE, top=100)


def test_a_flagged_rows_reasons_favour_the_flagged_class(fine):
    scores = bs.score(fine, TABLE, top=0.5, reasons=2)
    assert flagged(scores).sum() == 500
    assert scores["reasons"] == bs.score(fine, TABLE, reasons=2, positive="yes")["reasons"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "share between 0 and 1"),
        ({"top": 2.5}, "whole number of rows"),
        ({"threshold": 30}, "probability from 0 to 1"),
        ({"threshold": "nan"}, "probability from 0 to 1"),
        ({"threshold": 0.5, "top": 5}, "only one"),
        ({"top": 5, "positive": "maybe"}, "not a class"),
    ],
)
def test_bad_options_are_refused(coarse, options, message):
    with pytest.raises(bs.BayesError, match=message):
        bs.score(coarse, TABLE, **options)


def test_more_than_two_classes_need_positive():
    model = bs.train(TABLE, label="region", features=["plan"], classifier="naive")
    with pytest.raises(bs.BayesError, match=r"4 classes\. Name the one to flag"):
        bs.score(model, TABLE, top=5)


def test_spark_flags_the_same_rows_on_every_route(spark, coarse, tmp_path):
    lake, options = write_lake(TABLE, tmp_path / "lake"), {"top": 100, "keep_columns": ["id", "dt"]}
    expected = flagged_ids(bs.score(coarse, TABLE, **options))
    for reader in ("auto", "spark"):
        summary = bs.score(coarse, lake, output=tmp_path / reader, reader=reader, **options)
        assert summary["flagged"] == 100
        assert flagged_ids(pq.read_table(tmp_path / reader)) == expected


def test_a_lazy_frame_of_equal_rows_keeps_its_count_in_a_union(spark, coarse):
    scores = bs.score(coarse, spark.range(0, 10, 1, 2).selectExpr("'pro' AS plan"), top=7)
    assert scores.union(scores).where("flagged").count() == 14

"""A caller's logging and warnings are as they were, after any call."""

import logging
import warnings

import pyarrow.parquet as pq
import pytest
from base_table import NAIVE, base

import bayes_spark as bs
from bayes_spark.spark import session


def settings():
    loggers = [logging.root, logging.getLogger("bayes_spark"), *session.query_loggers()]
    return [
        (x.level, x.disabled, x.propagate, [*x.filters], [(h, h.formatter) for h in x.handlers])
        for x in loggers
    ], [*warnings.filters]


@pytest.mark.parametrize("starts_spark", [False, True])
def test_refused_queries_leave_no_trace(spark, cli, tmp_path, caplog, monkeypatch, starts_spark):
    if starts_spark:
        monkeypatch.setattr(session, "_running", lambda: None)
        monkeypatch.setattr(session, "_launch", lambda settings: spark)
        monkeypatch.delenv("PYSPARK_GATEWAY_PORT", raising=False)
    (lake := tmp_path / "lake" / "dt=1").mkdir(parents=True)
    pq.write_table(base(), lake / "rows.parquet")
    for logger in session.query_loggers():
        monkeypatch.setattr(logger, "propagate", True)
    before = settings()
    # The filter is first tried on the folders' names, which lack x.
    assert bs.train(lake.parent, where="x > 20", **NAIVE).rows < 600
    with pytest.raises(bs.BayesError, match="absent"):
        bs.train(lake.parent, where="absent > 20", **NAIVE)
    assert cli("show", "--model", tmp_path / "none", "--verbose")[0] == 2
    assert settings() == before
    assert not [record for record in caplog.records if "QueryContext" in record.name]

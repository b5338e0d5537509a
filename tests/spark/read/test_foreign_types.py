"""A column of a type that Spark lacks does no harm until it is asked for."""

import pyarrow as pa
import pytest
from base_table import NAIVE, base
from pyarrow import orc

import bayes_spark as bs


def test_an_orc_union_is_left_out_or_refused_by_name(spark, tmp_path):
    which = pa.array([0, 1] * 300, pa.int8())
    union = pa.UnionArray.from_sparse(which, [pa.array(range(600)), pa.array(["a"] * 600)])
    orc.write_table(base(either=union), path := tmp_path / "rows.orc")
    twin = bs.train(base(), **NAIVE).predict_proba(base())
    for options in {"ignore": "either"}, {"where": "x > 0"}:
        model = bs.train(path, engine="spark", **NAIVE, **options)
        assert model.predict_proba(base()) == pytest.approx(twin)
    assert bs.score(model, path, keep_columns="x").count() == 600
    with pytest.raises(bs.BayesError, match='"either"'):
        bs.score(model, path, keep_columns="either")
    with pytest.raises(bs.BayesError, match='"either"'):
        bs.train(path, engine="spark", categorical="either", **NAIVE)

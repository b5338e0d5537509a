"""What a pandas DataFrame holds and an Arrow table does not."""

import numpy as np
import pandas as pd
import pytest
from made_up import customers

import bayes_spark as bs

FRAME = customers(600).to_pandas().set_axis(np.arange(600)[::-1] // 2)
NAIVE = {"label": "churn", "classifier": "naive"}


@pytest.mark.parametrize(
    "column",
    [pd.cut(FRAME["age"].to_numpy(), 3), pd.arrays.SparseArray(FRAME["age"])],
    ids=["cut", "sparse"],
)
def test_a_cut_or_sparse_column_is_a_feature_and_is_kept_as_it_was(column):
    frame = FRAME.assign(age=column)
    model = bs.train(frame, features="age", **NAIVE)
    assert list(model.features) == ["age"]
    assert bs.score(model, frame)[frame.columns].equals(frame)


def test_a_column_that_arrow_cannot_hold_is_refused_only_where_it_is_needed():
    frame = FRAME.assign(note=[1j, "a"] * 300)
    model = bs.train(frame, **NAIVE)
    assert any('"note" is left out' in notice for notice in model.notices)
    np.testing.assert_array_equal(model.predict(frame), model.predict(FRAME))
    assert bs.score(model, frame)["note"].equals(frame["note"])
    for read in (
        lambda: bs.train(frame, categorical="note", **NAIVE),
        lambda: bs.score(model, frame, miss_cost={"yes": "note"}),
        lambda: model.predict(frame.assign(plan=frame["note"].array)),
    ):
        with pytest.raises(bs.BayesError, match=r'"(note|plan)" cannot be read'):
            read()


def test_the_scores_of_a_partition_keep_their_index_and_types():
    frame, model = FRAME.astype({"age": "Int64"}), bs.train(FRAME, **NAIVE)
    scores = bs.score(model, frame, partition={"plan": "pro", "dt": "2026-01-02"})
    chosen = (frame["plan"] == "pro") & (frame["dt"].astype(str) == "2026-01-02")
    pd.testing.assert_frame_equal(scores, bs.score(model, frame)[chosen])

"""`cross_validate` trains each fold as `train` would on the same rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from base_table import base, log_loss

import bayes_spark as bs

ROWS = 2800
DAY = np.arange(ROWS) // 40


def daily(spell=lambda days: days):
    """The label follows `x`, but is true on most Saturdays."""
    table, days = base(ROWS), np.datetime64("2026-01-03") + DAY
    y = np.array(table["y"]) | ((DAY % 7 == 0) & (np.arange(ROWS) % 10 > 0))
    return table.set_column(0, "y", pa.array(y)).append_column("dt", pa.array(spell(days)))


@pytest.mark.parametrize("options", [{}, {"classifier": "naive"}, {"update_by": "dt"}], ids=str)
def test_a_fold_in_time_is_judged_as_training_on_its_past_is(options):
    table = daily()
    result = bs.cross_validate(table, label="y", time_column="dt", folds=2, **options)
    past, last = table[: -result.folds[-1].rows], table[-result.folds[-1].rows :]
    model = bs.train(past, label="y", time_column="dt", **options)
    assert result.results[0].folds[-1].log_loss == pytest.approx(log_loss(model, last), abs=1e-6)


def test_groups_go_with_a_date_in_update_by():
    table = daily().append_column("shop", pa.array(np.arange(ROWS) % 50))
    result = bs.cross_validate(table, label="y", update_by="dt", group_column="shop", folds=2)
    assert result.log_loss < 0.45


def test_a_half_life_goes_with_a_time_in_epoch_seconds():
    table = daily(lambda days: days.astype("datetime64[s]").astype(np.int64))
    assert bs.cross_validate(table, label="y", time_column="dt", half_life="30d", folds=2).auc > 0.8


def test_null_values_are_missing_in_every_fold():
    table = base(1000)
    is_lost = pa.array(np.arange(1000) % 3 == 0)
    marked, plain = (
        table.set_column(1, "x", pc.if_else(is_lost, v, table["x"])) for v in (-1, None)
    )
    options = {"label": "y", "classifier": "gaussian", "null_values": ["-1"], "folds": 2}
    found, twin = (bs.cross_validate(t, **options).log_loss for t in (marked, plain))
    assert found == pytest.approx(twin)

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers

import bayes_spark as bs

TABLE = customers(1000)
CHURNED = np.array(TABLE["churn"]) == "yes"
NOISE = np.random.default_rng(1).random(1000)


def warnings(table, **options):
    model = bs.train(table, label="churn", classifier="naive", **options)
    return [notice.text for notice in model.noted if notice.kind == "leak"]


@pytest.mark.parametrize(
    "column",
    [
        np.where(CHURNED ^ (NOISE < 0.003), "closed", "open"),
        CHURNED.astype(int),
        CHURNED + NOISE,
        pa.array(NOISE, mask=~CHURNED),
    ],
    ids=["a status", "a copy", "a threshold", "present for one class"],
)
def test_a_column_that_gives_the_label_away_is_named(column):
    (warning,) = warnings(TABLE.append_column("later", [column]), bins="quantile")
    assert '"later"' in warning


@pytest.mark.parametrize(
    "column",
    [CHURNED ^ (NOISE < 0.05), NOISE, NOISE.astype(str)],
    ids=["strong", "noise", "unique"],
)
def test_other_columns_are_not(column):
    table = TABLE.append_column("x", [column])
    assert not warnings(table, categorical=["x"] * (column.dtype.kind == "U"))


def test_a_rare_class_does_not_make_every_column_look_perfect():
    table = (
        customers(5000).drop_columns("churn").append_column("churn", [np.arange(5000) % 200 == 0])
    )
    assert not warnings(table)


def test_cross_validation_warns_once():
    table = TABLE.append_column("later", [CHURNED])
    (notice,) = bs.cross_validate(table, label="churn", classifier="naive,tan").notices
    assert '"later"' in notice

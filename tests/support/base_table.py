"""A label, a number that predicts it well, and a colour that does so weakly."""

import numpy as np
import pyarrow as pa

import bayes_spark as bs

NAIVE = {"label": "y", "classifier": "naive"}


def base(rows=600, seed=0, **changed):
    """Each of `changed` is a column, or a function of the numbers in `x`."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.5
    x = np.round(rng.normal(20 + 4 * y, 2), 2)
    colour = np.where(rng.random(rows) < 0.3 + 0.3 * y, "red", rng.choice(["blue", "green"], rows))
    made = {name: column(x) if callable(column) else column for name, column in changed.items()}
    return pa.table({"y": y, "x": x, "colour": colour} | made)


def scores(table, **options):
    return bs.train(table, **NAIVE | options).predict_proba(table)


def assert_twins(table, twin, **options):
    np.testing.assert_allclose(scores(table, **options), scores(twin, **options), atol=1e-12)


def log_loss(model, table):
    return -np.log(
        model.predict_proba(table)[np.arange(len(table)), table["y"].cast("int8")]
    ).mean()


def column_of(model, name):
    return next(column for column in model.columns if column.name == name)

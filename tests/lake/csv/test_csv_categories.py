"""What the options, a network and a model say of a column governs how its values are read."""

import pyarrow as pa
import pytest

import bayes_spark as bs
from bayes_spark.model.binding import hints_for


def column(*values):
    return "x,y\n" + "".join(f'"{value}",a\n' for value in values)


def trained_on(values, **options):
    rows = pa.table({"x": values * 10, "y": [str(value) for value in values] * 10})
    return bs.train(rows, label="y", classifier="naive", **options)


def for_scoring(model):
    return hints_for(model, model.features)


@pytest.mark.parametrize("neighbour", ["Good", "TA", "NA"])
def test_na_stays_missing_where_the_model_had_it_so_whatever_the_day_holds(read, neighbour):
    model = trained_on(["Good", "TA", None], missing="value")
    assert read(column("NA", neighbour), hints=for_scoring(model)).columns["x"][0] is None


def test_a_column_of_nothing_but_na_is_missing(read):
    assert read(column("NA", "NA")).columns["x"] == [None, None]

import pytest
from payments import payments

import bayes_spark as bs


@pytest.fixture(scope="package")
def table():
    return payments()


@pytest.fixture(scope="package")
def every_feature(table):
    """A model that has kept every candidate of its own table's history."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayes_spark.api.recipes.earning", lambda recipe, *_: list(recipe.derived))
        return bs.train(
            table,
            label="fraud",
            time_column="at",
            history="card",
            history_windows="6h,3d",
            label_delay="1d",
            ignore="id,dt",
            classifier="naive",
            bins="quantile",
        )


@pytest.fixture
def small_ranges(monkeypatch):
    """So that the busiest card is split among several."""
    monkeypatch.setattr("bayes_spark.api.tables.RANGE_ROWS", 48)

"""A count adds evidence, and a sampling weight does not."""

import numpy as np
import pyarrow as pa
import pytest
from base_table import NAIVE, base, log_loss
from made_up import customers

import bayes_spark as bs

TABLE, LATER = base(1000), base(4000, seed=1)
RANDOM = np.random.default_rng(0)


def weighted(weights, table=TABLE):
    return table.append_column("w", pa.array(np.broadcast_to(weights, len(table))))


@pytest.mark.parametrize("weight", [100, 0.001, 2.5])
@pytest.mark.parametrize("classifier", ["auto", "naive", "tan", "gaussian"])
def test_equal_weights_of_any_size_give_the_unweighted_model(classifier, weight):
    model = bs.train(weighted(weight), label="y", weight="w", classifier=classifier)
    plain = bs.train(TABLE, label="y", classifier=classifier)
    assert log_loss(model, LATER) == pytest.approx(log_loss(plain, LATER), abs=0.002)
    assert model.class_counts == pytest.approx(weight * plain.class_counts)


@pytest.mark.parametrize(
    ("weights", "kind"),
    [
        (2, "count"),
        (RANDOM.integers(1, 6, 1000), "count"),
        (RANDOM.zipf(2, 1000), "count"),
        (np.where(TABLE["y"], 1, 20), "sampling"),
        (RANDOM.choice([1, 7, 50], 1000), "sampling"),
        (RANDOM.integers(1, 300, 1000), "sampling"),
        (RANDOM.lognormal(size=1000), "sampling"),
    ],
    ids=["twos", "small", "long tail", "by class", "strata", "survey", "fractions"],
)
def test_the_kind_is_inferred_and_stored_and_sampling_is_announced(weights, kind):
    model = bs.train(weighted(weights), weight="w", **NAIVE)
    assert model.options.weight_kind == kind
    assert any("--weight-kind" in notice for notice in model.notices) == (kind == "sampling")


def test_a_grouped_table_with_large_counts_gives_the_model_of_its_rows():
    rows = customers(30_000).select(["plan", "region", "autopay", "churn"])
    grouped = rows.group_by(rows.column_names).aggregate([([], "count_all")])
    model = bs.train(grouped, label="churn", weight="count_all", classifier="tan")
    twin = bs.train(rows, label="churn", classifier="tan")
    np.testing.assert_allclose(model.predict_proba(grouped), twin.predict_proba(grouped), atol=1e-9)


def test_a_given_kind_overrules_the_weights():
    model = bs.train(weighted(8), weight="w", weight_kind="count", **NAIVE)
    copied = bs.train(pa.concat_tables([TABLE] * 8), **NAIVE)
    np.testing.assert_allclose(model.predict_proba(LATER), copied.predict_proba(LATER), atol=1e-12)


def test_an_update_counts_weights_in_the_unit_of_training():
    table = base(1000, day=np.arange(1000) // 500)
    model, plain = (
        bs.update(bs.train(rows[:500], update_by="day", **NAIVE | given), rows[500:])
        for rows, given in ((weighted(100, table), {"weight": "w"}), (table, {}))
    )
    np.testing.assert_allclose(model.predict_proba(LATER), plain.predict_proba(LATER), atol=1e-9)


def test_a_kind_needs_a_weight():
    with pytest.raises(bs.BayesError, match="Give --weight"):
        bs.train(TABLE, weight_kind="count", **NAIVE)

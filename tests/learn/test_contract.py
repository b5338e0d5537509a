"""What every classifier promises."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from made_up import VARIANTS, customers
from scipy.special import softmax

import bayes_spark as bs
from bayes_spark.engine import runner
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.schema import Schema
from bayes_spark.learn.setup import Setup

TABLE = customers(900, days=3).drop_columns("id")
NEW = customers(200, seed=1).drop_columns("id")
FEATURES = ["plan", "region", "autopay", "age", "spend"]
#: These choose nothing once and for all, so an update is a refit.
REFITTED = ["naive", "tan", "aode", "multinet", "joint", "gaussian", "naive with gaussian"]
#: These sum fractions, and the order of a sum decides its last digits.
ROUNDED = ["gaussian", "naive with gaussian", "tan with em"]

every_variant = pytest.mark.parametrize("variant", VARIANTS)


def fit(variant, table, **options):
    return bs.train(table, **{"label": "churn", "ignore": "dt"} | VARIANTS[variant] | options)


@cache
def trained(variant):
    return fit(variant, TABLE)


def assert_same_probabilities(found, expected):
    np.testing.assert_allclose(found.predict_proba(NEW), expected.predict_proba(NEW), atol=1e-9)


def with_column(table, name, values):
    return table.set_column(
        table.column_names.index(name), name, pa.array(values, table[name].type)
    )


@every_variant
def test_it_predicts_better_than_the_base_rate(variant):
    model = trained(variant)
    truth = (NEW["churn"].to_numpy() == "yes").astype(int)
    loss = -np.log(model.predict_proba(NEW)[np.arange(len(NEW)), truth]).mean()
    assert loss < 0.85 * -model.log_prior[truth].mean()


@every_variant
@pytest.mark.parametrize("smoothing", ["hierarchical", "none"])
def test_probabilities_sum_to_one_even_from_a_few_rows(variant, smoothing):
    model = fit(variant, TABLE[:25], smoothing=smoothing, bins="quantile")
    odd = with_column(NEW, "spend", np.resize([np.inf, -1e300, np.nan, 20], len(NEW)))
    probabilities = model.predict_proba(odd)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@every_variant
def test_row_order_and_batching_change_nothing(variant, monkeypatch):
    expected = trained(variant)
    monkeypatch.setattr(runner, "rebatch", iter)
    shuffled = TABLE.take(np.random.default_rng(0).permutation(len(TABLE)))
    batches = [*shuffled[:1].to_batches(), *shuffled[1:].to_batches(250)]
    model = fit(variant, pa.Table.from_batches(batches))
    assert_same_probabilities(model, expected)
    assert model.version == expected.version or variant in ROUNDED


@every_variant
def test_a_row_scores_the_same_alone(variant):
    model = trained(variant)
    alone = np.vstack([model.predict_proba(NEW[row : row + 1]) for row in range(12)])
    np.testing.assert_allclose(alone, model.predict_proba(NEW)[:12], atol=1e-12)
    assert model.predict_proba(NEW[:0]).shape == (0, 2)


@every_variant
def test_a_weight_counts_as_copies(variant):
    weights = np.arange(len(TABLE)) % 4
    weighted = fit(variant, TABLE.append_column("w", pa.array(weights)), weight="w")
    copied = fit(variant, TABLE.take(np.repeat(np.arange(len(TABLE)), weights)))
    assert_same_probabilities(weighted, copied)


@every_variant
def test_a_saved_model_loads_the_same(variant, tmp_path):
    bs.save(trained(variant), tmp_path / "model")
    loaded = bs.load(tmp_path / "model")
    assert (loaded.sealed().version, loaded.arcs) == (
        trained(variant).version,
        trained(variant).arcs,
    )
    assert_same_probabilities(loaded, trained(variant))


@every_variant
def test_an_unseen_value_is_scored_as_missing(variant):
    model = fit(variant, TABLE, missing="marginalize") if variant == "auto" else trained(variant)
    unseen, missing = (with_column(NEW, "plan", [value] * len(NEW)) for value in ("gold", None))
    np.testing.assert_allclose(model.predict_proba(unseen), model.predict_proba(missing))


@pytest.mark.parametrize("variant", [variant for variant in VARIANTS if variant != "auto"])
def test_a_row_of_blanks_gets_about_the_prior(variant):
    blanks = pa.table({name: pa.nulls(1, NEW[name].type) for name in FEATURES})
    model = trained(variant)
    tolerance = 0.02 if variant == "network" else 1e-12  # there the label may have parents
    np.testing.assert_allclose(
        model.predict_proba(blanks)[0], np.exp(model.log_prior), atol=tolerance
    )


@every_variant
def test_prior_and_terms_add_up_to_the_posterior(variant):
    model = trained(variant)
    records = NEW.combine_chunks().to_batches()[0]
    terms = list(model.terms(Batch(records, Binding.of(Schema(NEW.schema), model.features))))
    assert all(name in FEATURES or name.startswith("(") for name, _ in terms)
    total = model.log_prior[:, None] + sum(term for _, term in terms)
    np.testing.assert_allclose(softmax(total, axis=0).T, model.predict_proba(NEW), atol=1e-12)


@every_variant
def test_a_table_without_usable_columns_gives_the_base_rate(variant):
    table = pa.table({"dt": [1] * 50, "spend": [1.0] * 50, "churn": ["no"] * 40 + ["yes"] * 10})
    np.testing.assert_allclose(fit(variant, table).predict_proba(table)[0], [0.8, 0.2], atol=0.02)


def days():
    """Three days. The last has a new class and a new plan; numbers have bins that cannot move."""
    table = TABLE.drop_columns("age")
    table = with_column(table, "spend", pc.sign(pc.subtract(TABLE["spend"], 25)).to_pylist())
    first, second, third = (table[day::3] for day in range(3))
    third = with_column(third, "plan", ["gold"] * 30 + third["plan"].to_pylist()[30:])
    return (
        first,
        second,
        with_column(third, "churn", ["maybe"] * 20 + third["churn"].to_pylist()[20:]),
    )


@pytest.mark.parametrize("variant", REFITTED)
def test_an_update_equals_a_refit(variant):
    first, second, third = days()
    model = fit(variant, pa.concat_tables([first, second]), update_by="dt")
    model = bs.update(bs.update(model, third), third, window=2)
    expected = fit(variant, pa.concat_tables([second, third]))
    np.testing.assert_allclose(model.predict_proba(third), expected.predict_proba(third), atol=1e-9)


@pytest.mark.parametrize("variant", [variant for variant in VARIANTS if variant not in REFITTED])
def test_an_update_keeps_the_structure_and_counts_a_day_once(variant, tmp_path):
    first, second, third = days()
    model = fit(variant, pa.concat_tables([first, second]), update_by="dt")
    bs.save(model, tmp_path / "model")
    once = bs.update(tmp_path / "model", third)
    twice = bs.update(once, third)
    assert (once.arcs, once.classes) == (model.arcs, ("maybe", "no", "yes"))
    assert once.predict_proba(third)[:20, 0].mean() > 2 * once.predict_proba(third)[30:, 0].mean()
    np.testing.assert_allclose(twice.predict_proba(third), once.predict_proba(third), atol=1e-9)


@every_variant
def test_a_class_without_rows_is_unlikely(variant, monkeypatch):
    plan = Setup.plan
    monkeypatch.setattr(Setup, "plan", lambda setup: plan(setup, ("maybe",)))
    probabilities = fit(variant, TABLE).predict_proba(NEW)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert np.median(probabilities[:, 0]) < 0.01

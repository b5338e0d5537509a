"""Rows that repeat an entity and its label count as far as they are separate observations."""

import numpy as np
import pyarrow as pa
import pytest
from late_labels import dated, snapshots, with_column

import bayes_spark as bs

NAIVE, SIZE = {"label": "churn", "classifier": "naive"}, 1500
WHOLE = snapshots([*range(1, 15), 44], SIZE)
TABLE, LAST, LATER = WHOLE[:-SIZE], WHOLE[-2 * SIZE : -SIZE], WHOLE[-SIZE:]


def loss(model):
    return bs.evaluate(model, LATER).log_loss


@pytest.fixture(scope="module")
def one_row_each():
    return bs.train(LAST, **NAIVE, ignore="customer_id")


@pytest.mark.parametrize("options", [{}, {"ignore": "customer_id"}, {"update_by": "dt"}])
def test_no_one_is_memorised(one_row_each, options):
    model = bs.train(TABLE, **NAIVE, **options)
    assert model.options.entity == "customer_id" and "customer_id" not in model.features
    assert "The rows are snapshots" in model.notices[0]
    assert model.rows == len(TABLE) and model.class_counts.sum() == pytest.approx(len(TABLE))
    assert loss(model) < 1.03 * loss(one_row_each)
    assert loss(bs.train(TABLE, **NAIVE, **options, entity="")) > 1.2 * loss(one_row_each)


@pytest.mark.parametrize("weight", [None, "w"])
def test_nor_by_the_default_classifier(one_row_each, weight):
    table = TABLE.append_column("w", [np.random.default_rng(0).uniform(1, 3, len(TABLE))])
    given = {"label": "churn", "weight": weight, "features": "age,spend,score,plan,customer_id"}
    model = bs.train(table[:-SIZE], **given, update_by="dt")
    assert loss(bs.update(model, table[-SIZE:])) < 1.03 * loss(one_row_each)


def test_nor_by_updates(one_row_each):
    model = bs.train(TABLE[: 3 * SIZE], **NAIVE, update_by="dt")
    np.testing.assert_allclose(bs.update(model, TABLE[:SIZE]).class_counts, model.class_counts)
    model = bs.update(model, TABLE[3 * SIZE :])
    assert loss(model) < 1.03 * loss(one_row_each) and "snapshots" in model.notices[0]


def test_the_finding_does_not_depend_on_order_spelling_or_weights():
    expected = bs.train(TABLE, **NAIVE).notices[0]
    days = [f"{day:%d/%m/%Y}" for day in TABLE["dt"].to_pylist()]
    shuffled = with_column(TABLE, "dt", days).take(np.random.default_rng(0).permutation(len(TABLE)))
    assert bs.train(shuffled, **NAIVE).notices[0] == expected
    weighted = bs.train(TABLE.append_column("w", [np.full(len(TABLE), 2.5)]), **NAIVE, weight="w")
    assert loss(weighted) == pytest.approx(loss(bs.train(TABLE, **NAIVE)))


def test_an_entity_may_be_named_where_nothing_shows_it(one_row_each):
    table = TABLE.drop_columns("dt")
    model = bs.train(table, **NAIVE, entity="CUSTOMER_ID")
    assert loss(model) < 1.03 * loss(one_row_each)
    with pytest.raises(bs.BayesError, match="--entity"):
        bs.train(table, **NAIVE, entity="client")


@pytest.mark.parametrize(("days_apart", "stays"), [(365, 0.93), (1, 0.7)])
def test_a_panel_keeps_each_persons_past(days_apart, stays):
    rng = np.random.default_rng(0)
    habit = rng.random(500) < 0.3
    waves = [
        {"person_id": np.char.add("p", np.arange(500).astype(str))}
        | {"churn": np.where(rng.random(500) < stays, habit, rng.random(500) < 0.3)}
        | {"dt": [dated(days_apart * wave)] * 500}
        for wave in range(6)
    ]
    model = bs.train(pa.concat_tables(map(pa.table, waves)), **NAIVE)
    assert "person_id" in model.features and model.options.entity is None


def test_folds_keep_an_entity_together(one_row_each):
    found = bs.cross_validate(TABLE, **NAIVE, folds=3)
    assert found.method == 'by a hash of "customer_id"'
    assert found.log_loss == pytest.approx(loss(one_row_each), rel=0.15)
    later = bs.cross_validate(TABLE, **NAIVE, folds=3, time_column="dt")
    assert later.log_loss > 0.97 * found.log_loss
    assert sum(fold.rows for fold in later.folds) < len(TABLE) / 3


def test_copies_of_an_entity_do_not_narrow_an_interval(one_row_each):
    def widths(rows, **options):
        found = bs.evaluate(model, rows, **options).intervals
        (lead, *_) = bs.compare([model, one_row_each], rows, **options).differences
        return np.diff([found["log_loss"], found["accuracy"], found["auc"], (lead.low, lead.high)])

    model, copies = bs.train(TABLE, **NAIVE, features="spend"), pa.concat_tables([LATER] * 9)
    np.testing.assert_allclose(widths(copies), widths(LATER), rtol=0.15)
    np.testing.assert_allclose(3 * widths(copies, entity=""), widths(LATER, entity=""), rtol=0.05)
    assert bs.evaluate(model, LATER.drop_columns("customer_id")).rows == SIZE


@pytest.mark.spark
def test_spark_finds_the_same(spark):
    frame = spark.createDataFrame(TABLE.to_pandas()).repartition(3)
    found, expected = (bs.train(rows, **NAIVE, ignore="customer_id") for rows in (frame, TABLE))
    assert found.notices == expected.notices and loss(found) == pytest.approx(loss(expected))

"""Decimals as labels, categories, keys and ids."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs

BITS = np.arange(200) % 2
WHOLE = pa.decimal128(38, 0)


def decimals(numbers, start=0, dtype=WHOLE):
    return pa.array([Decimal(start + int(number)) for number in numbers], dtype)


@pytest.mark.parametrize("classifier", ["auto", "tan", "network"])
@pytest.mark.parametrize(("start", "dtype"), [(0, pa.decimal128(1, 0)), (10**18, WHOLE)])
def test_whole_decimals_are_exact_classes_and_categories(classifier, start, dtype, tmp_path):
    codes = decimals(BITS, start, dtype)
    table = pa.table({"code": codes, "y": codes, "dt": decimals(np.arange(200) // 100, start)})
    options = {"label": "y", "categorical": "code", "classifier": classifier}
    bs.train(table[:100], update_by="dt", model=tmp_path, **options)
    model = bs.update(tmp_path, table[100:])
    assert model.trained_on["added"] == [f"dt={start + 1}"]
    scores = bs.score(model, table)
    assert scores["prediction"].combine_chunks().equals(codes)
    assert list(dict(scores["probabilities"][0].as_py())) == [str(start), str(start + 1)]
    evaluation = bs.evaluate(model, table, by="dt")
    assert (evaluation.accuracy, len(evaluation.groups)) == (1, 2)
    for folds in ({"fold_column": "dt"}, {"folds": 2}):
        assert bs.cross_validate(table, ignore="dt", **folds, **options).accuracy == 1


def test_a_whole_decimal_past_64_bits_is_a_number_but_no_class():
    table = pa.table({"long": decimals(BITS.astype(object) * 10**30), "y": BITS})
    np.testing.assert_array_equal(bs.train(table, label="y").predict(table), BITS)
    with pytest.raises(bs.BayesError, match=r'"long".*64 bits.*to a string'):
        bs.train(table, label="long")


@pytest.mark.parametrize(("precision", "notices"), [(15, 0), (38, 1)])
def test_a_category_with_more_digits_than_a_double_gets_a_notice(precision, notices):
    table = pa.table({"code": decimals(BITS, dtype=pa.decimal128(precision, 2)), "y": BITS})
    model = bs.train(table, label="y", categorical="code", classifier="naive")
    assert sum("first 15 digits" in notice for notice in model.notices) == notices


@pytest.mark.parametrize("labels", [BITS * 1.0, decimals(BITS, dtype=pa.decimal128(5, 2))])
def test_a_class_is_named_by_any_equal_number(labels):
    model = bs.train(pa.table({"x": BITS, "y": labels}), label="y", priors="1=0.1")
    assert np.exp(model.log_prior) == pytest.approx([0.9, 0.1])


def test_a_decimal_id_is_left_out():
    table = pa.table({"id": decimals(range(200)), "y": np.sort(BITS)})
    assert bs.train(table, label="y", classifier="naive").columns[0].note == "a unique id"


def test_an_amount_with_whole_ends_is_no_id():
    cents = np.linspace(0, 999_900, 10_000).astype(int) + np.r_[0, np.full(9_998, 37), 0]
    amounts = pa.array([Decimal(int(cent)) / 100 for cent in cents], pa.decimal128(12, 2))
    table = pa.table({"amount": amounts, "y": cents > 500_000})
    assert bs.train(table, label="y", classifier="naive").columns[0].role == "numeric"

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv
import pytest
from made_up import customers

import bayes_spark as bs
from bayes_spark.metrics.impact import _ratios

TEST = customers(3000, seed=1, missing=0)
REGIONS = TEST["region"].to_numpy()


@pytest.fixture(scope="module")
def model():
    return bs.train(customers(), label="churn", classifier="naive", protected="Region,age")


def by_group(fairness):
    return {own.group: own for own in fairness.impact}


def test_protected_columns_are_never_features_and_an_update_remembers_them():
    table = customers(days=2)
    options = {"label": "churn", "classifier": "tan", "protected": "age", "update_by": "dt"}
    model = bs.train(table, partition={"dt": "2026-01-01"}, **options)
    model = bs.update(model, table, partition={"dt": "2026-01-02"})
    assert "age" not in model.features and model.options.protected == ("age",)
    assert len(bs.score(model, table.drop_columns("age"))) == len(table)


@pytest.mark.parametrize("option", ["features", "gaussian", "label"])
def test_an_option_that_would_learn_from_a_protected_column_is_refused(option):
    with pytest.raises(bs.BayesError, match=f'--{option} names "age", which is --protected'):
        bs.train(TEST, **{"label": "churn", option: "age"}, protected="age")


def test_the_group_that_is_flagged_most_has_the_lowest_ratio(model):
    cleared = model.predict_proba(TEST)[:, 1] < 0.4
    rates = {name: cleared[name == REGIONS].mean() for name in set(REGIONS)}
    result = bs.evaluate(model, TEST, threshold=0.4)
    found = by_group(result.fairness)
    for name, rate in rates.items():
        assert found[f"region={name}"].ratio == pytest.approx(rate / max(rates.values()))
    thirties = TEST["age"].to_numpy() // 10 == 3
    assert found["age=30 to 39"].favourable_rate == pytest.approx(cleared[thirties].mean())
    assert result.input["passes"] == 1


def test_a_protected_probability_is_grouped_by_tenth():
    table = TEST.append_column("share", [np.where(TEST["plan"].to_numpy() == "pro", 0.95, 0.3)])
    model = bs.train(table, label="churn", classifier="naive", protected="share")
    found = by_group(bs.evaluate(model, table, threshold=0.4).fairness)
    assert list(found) == ["share=0.3 to 0.4", "share=0.9 to 1"]
    cleared = model.predict_proba(table)[table["share"].to_numpy() > 0.5, 1] < 0.4
    assert found["share=0.9 to 1"].favourable_rate == pytest.approx(cleared.mean())


@pytest.mark.parametrize("flags", [{"threshold": 0.4}, {"top": 0.2}])
def test_rows_without_labels_count_and_an_input_needs_none(model, flags):
    expected = bs.evaluate(model, TEST, **flags).fairness
    hidden = pa.array(TEST["churn"].to_numpy(), mask=REGIONS == "east")
    assert bs.evaluate(model, TEST.set_column(6, "churn", hidden), **flags).fairness == expected
    assert bs.evaluate(model, TEST.drop_columns("churn"), **flags).impact == expected.impact


def test_the_command_reads_a_file_that_has_no_label(model, cli, tmp_path):
    csv.write_csv(TEST.drop_columns("churn"), tmp_path / "rows.csv")
    bs.save(model, tmp_path / "model")
    given = ["--input", tmp_path / "rows.csv", "--model", tmp_path / "model", "--engine", "local"]
    status, out, _ = cli("evaluate", *given, "--top", "0.2")
    assert status == 0 and "Favourable: not flagged" in out and "age=30 to 39" in out


def test_the_favourable_outcome_is_the_same_from_either_side_unless_it_is_named(model):
    def rate(**options):
        return by_group(bs.evaluate(model, TEST, **options).fairness)["region=east"].favourable_rate

    assert rate(threshold=0.6, positive="no") == pytest.approx(rate(threshold=0.4))
    assert rate(threshold=0.4, favourable="yes") == pytest.approx(1 - rate(threshold=0.4))


def test_the_interval_covers_the_true_ratio_nineteen_times_in_twenty():
    rng, covered = np.random.default_rng(0), []
    for low, high in rng.binomial([80, 500], [0.5, 0.8], (2000, 2)):
        groups = {"a": (True, low / 80, 80, 80), "b": (True, high / 500, 500, 500)}
        least, most = next(_ratios(groups)).interval
        covered.append(least <= 0.5 / 0.8 <= most)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)

import json

import numpy as np
import pyarrow as pa
import pytest
from made_up import customers
from rich.console import Console
from scipy import stats

import bayes_spark as bs
from bayes_spark.cli.measures import print_contest

TRAIN, TEST = customers(), customers(3000, seed=1)
WEAK = {"label": "churn", "classifier": "naive", "features": ["autopay"]}
STRONG = {"label": "churn", "classifier": "tan"}


@pytest.fixture(scope="module")
def models():
    return bs.train(TRAIN, **WEAK), bs.train(TRAIN, **STRONG)


def test_the_better_model_wins_by_a_paired_difference_in_one_pass(models):
    result, is_yes = bs.compare(models, TEST), TEST["churn"].to_numpy() == "yes"
    assert (result.winner, result.input["passes"]) == (models[1].version, 1)
    weak, strong = (-np.log(np.where(is_yes, *m.predict_proba(TEST).T[::-1])) for m in models)
    (loss,) = (d for d in result.differences if d.metric == "log_loss")
    assert (loss.version, loss.against) == (models[0].version, models[1].version)
    assert (loss.low, loss.high) == pytest.approx(
        stats.ttest_rel(weak, strong).confidence_interval()
    )
    for standing, model in zip(result.standings, models[::-1], strict=True):
        alone = bs.evaluate(model, TEST)
        assert (standing.auc, standing.brier) == pytest.approx((alone.auc, alone.brier))
    console = Console(width=120, markup=False)
    with console.capture() as capture:
        print_contest(console, json.loads(json.dumps(result.to_dict(), allow_nan=False)))
    assert f"Version {models[1].version} wins, on 3,000 rows" in capture.get()


@pytest.mark.parametrize("count", [2, 3])
def test_equally_good_models_seldom_have_a_winner(count):
    """Each reads its own noisy copy of the label through the same table."""
    seen, label = np.repeat(["a", "b", "a", "b"], [70, 30, 30, 70]), np.repeat([0, 1], 100)
    models = [
        bs.train(pa.table({f"x{i}": seen, "y": label}), label="y", classifier="naive")
        for i in range(count)
    ]
    rng, wins = np.random.default_rng(0), 0
    for _ in range(400):
        y = rng.integers(0, 2, 400)
        copies = {f"x{i}": np.where(y ^ (rng.random(400) < 0.3), "b", "a") for i in range(count)}
        wins += bs.compare(models, pa.table(copies | {"y": y})).winner is not None
    assert stats.binomtest(wins, 400, 0.05, alternative="greater").pvalue > 0.05


def test_each_model_reads_a_column_in_its_own_way():
    table = TRAIN.set_column(
        4, "age", pa.array(np.arange(len(TRAIN)) % 3 + 30 * (TRAIN["churn"].to_numpy() == "no"))
    )
    as_text = table.set_column(4, "age", table["age"].cast(pa.string()))
    options = {"label": "churn", "classifier": "naive", "features": ["age"]}
    pair = bs.train(table, **options), bs.train(as_text, categorical="age", **options)
    found = {s.version: s.log_loss for s in bs.compare(pair, table).standings}
    assert found == {m.version: pytest.approx(bs.evaluate(m, table).log_loss) for m in pair}


def test_only_a_winner_is_promoted(tmp_path):
    champion = bs.train(TRAIN, model=tmp_path, **WEAK).version
    challenger = bs.train(TRAIN, model=tmp_path, no_promote=True, **STRONG).version
    both = f"{tmp_path},{tmp_path}@latest"
    assert bs.compare(both, TEST[:3], promote=True).winner is None
    assert not bs.compare(both, TEST).promoted and bs.load(tmp_path).version == champion
    assert bs.compare(both, TEST, promote=True).promoted and bs.load(tmp_path).version == challenger
    retry = bs.compare(both, TEST, promote=True)
    assert (retry.winner, retry.promoted) == (None, False) and "none can win" in retry.notices[-1]


def test_rows_that_one_model_has_learned_are_warned_of(models):
    learned = bs.train(TEST, update_by="dt", **STRONG)
    (notice,) = bs.compare([models[1], learned], TEST).notices
    assert f"version {learned.version} has learned" in notice


def test_models_that_cannot_be_compared_are_refused(models):
    with pytest.raises(bs.BayesError, match="two or more"):
        bs.compare(models[:1], TEST)
    with pytest.raises(bs.BayesError, match="one address"):
        bs.compare(models, TEST, promote=True)
    with pytest.raises(bs.BayesError, match=r'"churn" \(string\), "plan"'):
        bs.compare([models[0], bs.train(TRAIN, label="plan", classifier="naive")], TEST)

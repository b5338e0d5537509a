import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from bayes_spark.engine.plan import merged
from bayes_spark.metrics.outcomes import MOST_KEYS
from bayes_spark.metrics.ranking import Ranking


def scores(rows, rate, centre, scale):
    rng = np.random.default_rng(0)
    member = rng.random(rows) < rate
    return expit(centre + scale * (rng.normal(size=rows) + 1.5 * member)), member


@pytest.mark.parametrize(
    ("rate", "centre", "scale"),
    [(0.3, 0, 1), (0.001, -7, 1.5), (0.3, 0, 1e-6), (0.3, -100, 80)],
    ids=["ordinary", "rare", "timid", "overconfident"],
)
def test_areas_past_the_key_limit_match_scikit_learn(rate, centre, scale):
    p, member = scores(300_000, rate, centre, scale)
    ranking = Ranking.of(p, member, None, MOST_KEYS)
    assert ranking.shift and len(ranking.keys) <= MOST_KEYS
    assert ranking.auc == pytest.approx(metrics.roc_auc_score(member, p), abs=1e-4)
    expected = metrics.average_precision_score(member, p)
    assert ranking.average_precision == pytest.approx(expected, abs=1e-4)


def test_a_ranking_does_not_depend_on_order_or_partitioning():
    p, member = scores(5000, 0.3, 0, 3)
    whole = Ranking.of(p, member, None, 100)
    parts = np.split(np.random.default_rng(1).permutation(5000), [0, 40, 3000])
    joined = merged(Ranking.of(p[i], member[i], np.ones(len(i)), 100) for i in parts)
    assert whole.shift == joined.shift
    assert np.array_equal(whole.keys, joined.keys) and np.array_equal(whole.counts, joined.counts)

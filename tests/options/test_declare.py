import pytest

from bayes_spark.errors import BayesError
from bayes_spark.options.declare import build
from bayes_spark.options.reading import Reading
from bayes_spark.options.scoring import Scoring


@pytest.mark.parametrize(
    ("given", "partition"),
    [
        ("dt=1, region = north", {"dt": "1", "region": "north"}),
        ("city=Paris, TX,k=a=b", {"city": "Paris, TX", "k": "a=b"}),
        (["k=a,b=c"], {"k": "a,b=c"}),
    ],
)
def test_a_partition_value_may_hold_commas_and_equals_signs(given, partition):
    assert build(Reading, {"partition": given}).partition == partition


@pytest.mark.parametrize("given", ["", " ", ",", [""], "=1"])
def test_a_partition_that_names_nothing_is_refused(given):
    with pytest.raises(BayesError, match=r"--partition .* expected key=value"):
        build(Reading, {"partition": given})


def test_a_class_may_hold_an_equals_sign():
    scoring = build(Scoring, {"priors": ">50K=0.3,<=50K=0.7", "miss_cost": "<=50K=2"})
    assert (scoring.priors, scoring.miss_cost) == ({">50K": 0.3, "<=50K": 0.7}, {"<=50K": "2"})

import pytest
from made_up import customers
from measuring import CountingSource, run_plan

from bayes_spark.engine.plan import together
from bayes_spark.learn.columns.roles import assign_roles
from bayes_spark.learn.train import train
from bayes_spark.options.training import Training

TABLE = customers(500)


def plan_for(source, **options):
    training = Training(label="churn", **options)
    return train(training, assign_roles(training, source.schema), TABLE["churn"].type)


@pytest.mark.parametrize("update_by", [(), ("dt",)])
@pytest.mark.parametrize(("classifier", "passes"), [("naive", 1), ("tan", 2)])
def test_naive_bayes_takes_one_pass_and_tan_two(classifier, passes, update_by):
    source = CountingSource(TABLE)
    run_plan(
        plan_for(source, classifier=classifier, update_by=update_by), TABLE, "churn", None, source
    )
    assert len(source.passes) == passes


def test_plans_share_their_passes_and_their_equal_requests():
    source = CountingSource(TABLE)
    settings = [("naive", "laplace"), ("tan", "laplace"), ("tan", "hierarchical")]
    plans = [plan_for(source, classifier=c, smoothing=s) for c, s in settings]
    models = run_plan(together(plans), TABLE, "churn", None, source)
    alone = CountingSource(TABLE)
    run_plan(plan_for(alone, classifier="tan"), TABLE, "churn", None, alone)
    assert [p.requests for p in source.passes] == [p.requests for p in alone.passes]
    assert [(m.options.classifier, m.options.smoothing) for m in models] == settings

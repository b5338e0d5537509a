"""Queries on a network or a model."""

from collections.abc import Sequence
from typing import Any

from bayes_spark.api.networks import Source, either
from bayes_spark.errors import BayesError
from bayes_spark.model.model import Model
from bayes_spark.network.convert import states_for, to_network
from bayes_spark.network.network import Posterior
from bayes_spark.options.declare import build, names, takes
from bayes_spark.options.network import Querying


@takes(Querying)
def query(
    network: Source | None = None,
    target: str | Sequence[str] = (),
    *,
    model: Source | None = None,
    **options: Any,
) -> Posterior:
    """The posterior of `target`, or the joint posterior of several, in a network or a model.

    The options are those of `bayes-spark query`. A given value is read as `score` reads it.
    """
    querying, source = build(Querying, options), either(network, model)
    if options.get("sampler") and querying.samples is None:
        raise BayesError("--sampler needs --samples, the number of samples to draw.")
    given = querying.given
    if isinstance(source, Model):
        given, source = states_for(source, given), to_network(source)
    if isinstance(target, str) and target not in source and "," in target:
        target = names(target)
    return source.query(
        target, given, samples=querying.samples, sampler=querying.sampler, seed=querying.seed
    )

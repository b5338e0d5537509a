"""A credible interval for each row's probability, from the posterior of the model's cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.model.blocks.lookup import LookupBlock
from bayes_spark.model.model import Model
from bayes_spark.scoring.scorer import Scored
from bayes_spark.stats.kernel import softmax


@dataclass(frozen=True)
class Interval:
    """So many `deviations` on each side of the log odds of one class against the rest.

    `positive` is the index of that class, or None for each row's prediction.
    """

    deviations: float
    positive: int | None

    fields = (pa.field("probability_low", pa.float64()), pa.field("probability_high", pa.float64()))
    columns = ()

    @classmethod
    def of(cls, model: Model, level: float, named: object) -> "Interval":
        if (classifier := model.options.classifier) != "auto":
            raise BayesError(
                f"--interval needs the posterior that only auto keeps, and this model is "
                f"{classifier}. Train with --classifier auto, or leave the option out."
            )
        if not _blocks(model):
            raise BayesError(
                "--interval needs the model's posterior, and this version was stored without it. "
                "Update the model or train it again, or leave the option out."
            )
        has_one = named is not None or len(model.classes) == 2
        positive = model.positive_index(named) if has_one else None
        return cls(-NormalDist().inv_cdf((1 - level) / 2), positive)

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        variances = sum(block.variances(scored.batch) for block in _blocks(scored.model))
        scores, rows = scored.model.log_odds(scored.log_joint), np.arange(len(scored.batch))
        chosen = scored.posterior.argmax(axis=0) if self.positive is None else self.positive
        others = scores.copy()
        others[chosen, rows] = -np.inf
        log_odds = scores[chosen, rows] - np.logaddexp.reduce(others)
        if len(scores) > 2:  # By the delta method, each rival counts by its share of the rest.
            slopes = softmax(others)
            slopes[chosen, rows] = 1
            variances = variances * slopes**2
        reach = self.deviations * np.sqrt(np.sum(variances, axis=0))
        return [pa.array(np.exp(-np.logaddexp(0, way * reach - log_odds))) for way in (1, -1)]


def _blocks(model: Model) -> list[LookupBlock]:
    return [block for block in model.blocks if isinstance(block, LookupBlock) and block.doubts]

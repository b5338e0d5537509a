"""The score columns that the options ask for, in their order."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.explanations.reasons import Reasons
from bayes_spark.model.blocks.network import NetworkBlock
from bayes_spark.model.model import Model, impossible_rows
from bayes_spark.model.points import points_of
from bayes_spark.options.scoring import Scoring
from bayes_spark.scoring.decisions import Costs, Decision
from bayes_spark.scoring.density import Density, check_density
from bayes_spark.scoring.flags import Flag
from bayes_spark.scoring.interval import Interval
from bayes_spark.scoring.scorer import Output, Prediction, Scored, Version

log = logging.getLogger("bayes_spark")

_LEAVE_ZEROS = ("none", "constant-prior")


def outputs_for(model: Model, options: Scoring) -> list[Output]:
    outputs: list[Output] = [Prediction(model.labels, tuple(model.class_names))]
    if options.interval is not None:
        outputs.append(Interval.of(model, options.interval, options.positive))
    if costs := Costs.of(options, model.classes):
        outputs.append(Decision(costs))
    positive = options.positive
    if options.threshold is not None or options.top is not None:
        outputs.append(flag := Flag.of(model, options))
        positive = model.classes[flag.positive]  # A flagged row's reasons say why it is flagged.
    if options.reasons or options.reason_codes is not None:
        codes = cast(Any, options.reason_codes)
        outputs.append(reasons := Reasons.of(model, options.reasons, positive, costs, codes))
        for notice in reasons.notices(model):
            log.warning("%s", notice)
    if options.points:
        if not model.options.scorecard or options.priors is not None:
            raise BayesError(
                "--points needs a model trained with --scorecard, and no other --priors."
            )
        outputs.append(Points())
    if options.density:
        check_density(model)
        outputs.append(Density())
    if _may_rule_out(model):
        outputs.append(Impossible())
    return [*outputs, Version()]


@dataclass(frozen=True)
class Points:
    fields = (pa.field("points", pa.int32()),)
    columns = ()

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        points = points_of(scored.log_joint, scored.model.positive_index() or 0)
        return [pa.array(np.rint(points).astype(np.int32))]


@dataclass(frozen=True)
class Impossible:
    """Flags the rows to which the network gives probability 0. Their scores are the prior."""

    fields = (pa.field("impossible", pa.bool_()),)
    columns = ()

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        return [pa.array(impossible_rows(scored.log_joint))]


def _may_rule_out(model: Model) -> bool:
    """Whether the options let a network's tables hold a 0. Its counts have no say, so that an
    update never changes the score columns."""
    nodes = [n for block in model.blocks if isinstance(block, NetworkBlock) for n in block.nodes]
    if nodes and model.options.smoothing in _LEAVE_ZEROS:
        return True
    fixed = set(model.options.fixed)
    return any(node.name in fixed and not node.table.all() for node in nodes)

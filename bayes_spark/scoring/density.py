"""log P(row), with the class summed out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.encoding import Categories
from bayes_spark.model.model import Model
from bayes_spark.scoring.scorer import Scored


def check_density(model: Model) -> None:
    if not all(block.is_density for block in model.blocks):
        raise BayesError(
            f"This {model.options.classifier} model weighs or backs off its evidence, so it gives "
            "no probability of a row. Train naive, tan, multinet, joint or gaussian for that."
        )


def log_density(scored: Scored) -> np.ndarray:
    """(rows,). An unseen value is evidence for no class, but it does make its row unlikely:
    it counts as half a training row, beside any rows whose values were too rare to keep."""
    total = np.logaddexp.reduce(scored.log_joint, axis=0)
    for margin in scored.model.margins:
        feature = margin.feature
        if isinstance(feature, Categories) and feature.column in scored.model.features:
            present = scored.batch.column(feature.column).is_valid().to_numpy(zero_copy_only=False)
            unseen = present & (scored.batch.codes(feature) == 0)
            rare = max(margin.counts[:, 0].sum() - margin.missing, 0)
            total[unseen] += np.log((rare + 0.5) / (rare + margin.counts[:, 1:].sum() + 1))
    return total


@dataclass(frozen=True)
class Density:
    fields = (pa.field("log_density", pa.float64()),)
    columns = ()

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        return [pa.array(log_density(scored))]

"""One table of the model, as it is being fitted."""

from dataclasses import dataclass

import numpy as np

from bayes_spark.learn.auto.drift import Drift
from bayes_spark.stats.cell_sums import Cells
from bayes_spark.stats.coded import View


@dataclass(eq=False)
class Table:
    """A term's cells by ascending `keys`, with their posterior `means` and variances, `doubts`,
    each (channels, cells). `cells` and `factors` place the rows in hand, and `stored` are the sums
    of the other rows. The marginal likelihood chooses `variance` unless it `is_settled`."""

    views: list[View]
    keys: np.ndarray
    cells: np.ndarray
    factors: np.ndarray | None
    stored: Cells | None
    means: np.ndarray
    doubts: np.ndarray
    variance: float = 0.0
    is_settled: bool = False
    evidence: float = np.inf
    drift: Drift | None = None

    @property
    def spell(self) -> View | None:
        return self.views[-1] if self.views and self.views[-1].kind == "spell" else None

    @property
    def is_offer(self) -> bool:
        """Whether it is another model's evidence, whose one weight serves all classes."""
        return any(view.kind == "offer" for view in self.views)

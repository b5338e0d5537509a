"""Coarse classing: a column as a few bins or groups, none of them small."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

from bayes_spark.features.batch import Batch
from bayes_spark.features.encoding import Feature, code_type, recoded

#: The least share of the rows in a bin, and the most bins for a column unless --max-bins says.
LEAST_SHARE, MOST_BINS = 0.02, 6


@dataclass(frozen=True)
class Grouping:
    """Categories in groups. `groups` has the code here for each code of `values`, 0 included."""

    values: Feature
    groups: tuple[int, ...]

    @property
    def column(self) -> str:
        return self.values.column

    @cached_property
    def size(self) -> int:
        return max(self.groups)

    @property
    def missing_code(self) -> int:
        return self.values.missing_code and self.groups[self.values.missing_code]

    @property
    def grouped(self) -> Feature:
        return self

    def encode(self, batch: Batch) -> np.ndarray:
        return recoded(batch.codes(self.values), np.array(self.groups, code_type(self.size)))

    def states(self) -> list[str]:
        named = list(zip(self.values.states(), self.groups[1:], strict=True))
        return ["; ".join(n for n, g in named if g == code) for code in range(1, self.size + 1)]

    def translate(self, target: Feature) -> np.ndarray:
        codes = np.arange(self.size + 1)
        if target != self:
            codes[list(self.groups)] = self.values.translate(target)
        return codes


def best_runs(
    counts: np.ndarray, least: float, most: int, doubt: Sequence[float] | None = None
) -> list[int]:
    """The splits of `counts`, (2, places), into at most `most` runs of `least` rows or more.

    They are the likeliest, where each split pays for its rate and its place. `doubt` is the rows
    that may lie on either side of the start of each place, and so count for neither.
    """
    if (size := counts.shape[1]) < 2:
        return []
    running = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
    within = (running[:, None, :] - running[:, :, None]).clip(0)
    rows, unsure = within.sum(axis=0), np.append(np.zeros(size) if doubt is None else doubt, 0)
    fits = (within * np.log((within + 1e-12) / (rows + 1e-12))).sum(axis=0).round(6)
    fits[rows - unsure - unsure[:, None] < max(least, 1e-9)] = -np.inf
    fits -= log(max(counts.sum(), 1) ** 0.5 * size) / 2
    # best[stop] is the fit of the places before `stop` in so many runs.
    best, starts = fits[0], []
    winner: tuple[float, list[int]] = fits[0, size], []
    for _ in range(1, most):
        joined = best[:, None] + fits
        best = joined.max(axis=0)
        starts.append(joined.argmax(axis=0))
        if best[size] > winner[0]:
            splits = [size]
            for start in reversed(starts):
                splits.append(int(start[splits[-1]]))
            winner = best[size], splits[:0:-1]
    return winner[1]

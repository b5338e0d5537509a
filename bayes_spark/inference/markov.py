"""The forward and backward recursions of discrete hidden Markov models (Rabiner, 1989).

Every step covers all the sequences that are still running, under several models at once.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

#: How many (model, state, symbol of a sequence) cells are held at once.
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class MarkovTables:
    """Probabilities or expected counts, for some models.

    `start` is (models, states), `transition` (models, from, to), and `emission`
    (models, states, symbols).
    """

    start: np.ndarray
    transition: np.ndarray
    emission: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.start, self.transition, self.emission

    @property
    def symbols_at_once(self) -> int:
        """How many symbols of sequences to pass in one call, to bound its memory."""
        return _CELLS_AT_ONCE // max(self.start.shape[1], 4)

    def __getitem__(self, models: slice) -> "MarkovTables":
        return MarkovTables(*(array[models] for array in self.arrays))

    def __add__(self, other: "MarkovTables") -> "MarkovTables":
        return MarkovTables(*map(np.add, self.arrays, other.arrays))


@dataclass(frozen=True)
class Steps:
    """Sequences by time, and within a time longest first, so that each step is one slice.

    `symbols` count from 1; 0 is unknown, and is summed out. `rows` says whose each one is.
    """

    symbols: np.ndarray
    rows: np.ndarray
    edges: list[int]

    @classmethod
    def of(cls, symbols: np.ndarray, rows: np.ndarray) -> "Steps":
        """From sequences that lie end to end, so that `rows` never falls."""
        lengths = np.bincount(rows)
        ranks = np.argsort(np.argsort(-lengths, kind="stable"))
        times = positions(rows)
        edges = np.append(0, np.cumsum(np.bincount(times)))
        order = np.empty(len(rows), np.intp)
        order[edges.take(times) + ranks.take(rows)] = np.arange(len(rows))
        return cls(symbols.take(order), rows.take(order), edges.tolist())


def positions(rows: np.ndarray) -> np.ndarray:
    """Each symbol's place in its sequence, from 0."""
    lengths = np.bincount(rows)
    return np.arange(len(rows)) - (np.cumsum(lengths) - lengths).take(rows)


def log_likelihoods(models: MarkovTables, steps: Steps, rows: int) -> np.ndarray:
    """log P(sequence | its length, model): (models, rows)."""
    count, states = models.start.shape
    at_once = max(_CELLS_AT_ONCE // max(states * len(steps.symbols), 1), 1)
    totals = []
    for first in range(0, count, at_once):
        some = models[first : first + at_once]
        _, scales = _forward(some, _emitted(some, steps), steps)
        totals += [np.bincount(steps.rows, each, rows) for each in np.log(scales[:, 0])]
    return np.array(totals, np.float64)


def expected_counts(
    models: MarkovTables, steps: Steps, weights: np.ndarray
) -> tuple[MarkovTables, np.ndarray]:
    """Each model's expected counts and log likelihood, for sequences of these weights, (rows,)."""
    emitted, each = _emitted(models, steps), weights.take(steps.rows)
    occupied, scales = _forward(models, emitted.copy(), steps)
    emitted /= scales
    moves, later = np.zeros(models.transition.shape), emitted[..., :0]
    for low, high in reversed(list(pairwise(steps.edges))):
        # The backward variable starts from a sequence's weight, which then scales every count.
        going_on = later.shape[2]
        backward = np.empty((*models.start.shape, high - low))
        backward[..., :going_on] = models.transition @ later
        backward[..., going_on:] = each[low + going_on : high]
        moves += occupied[..., low : low + going_on] @ later.transpose(0, 2, 1)
        occupied[..., low:high] *= backward
        later = emitted[..., low:high] * backward
    size = models.emission.shape[2] + 1
    emission = [[np.bincount(steps.symbols, state, size)[1:] for state in own] for own in occupied]
    counts = MarkovTables(
        occupied[..., : later.shape[2]].sum(axis=2),
        moves * models.transition,
        np.array(emission, np.float64),
    )
    return counts, np.log(scales[:, 0]) @ each


def _emitted(models: MarkovTables, steps: Steps) -> np.ndarray:
    with_unknown = np.pad(models.emission, ((0, 0), (0, 0), (1, 0)), constant_values=1)
    return with_unknown.take(steps.symbols, axis=2)


def _forward(
    models: MarkovTables, cells: np.ndarray, steps: Steps
) -> tuple[np.ndarray, np.ndarray]:
    """Turns emission probabilities, in place, into P(state | the symbols so far).

    Also gives the scales, P(symbol | those before it), whose logs add up without underflow.
    """
    scales = np.empty((len(cells), 1, cells.shape[2]))
    ahead, onward = models.start[:, :, None], models.transition.transpose(0, 2, 1)
    for low, high in pairwise(steps.edges):
        now, scale = cells[..., low:high], scales[..., low:high]
        now *= ahead[..., : high - low]
        now /= np.add.reduce(now, axis=1, keepdims=True, out=scale)
        ahead = onward @ now
    return cells, scales

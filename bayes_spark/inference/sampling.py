"""Drawing rows from a network, and estimating a posterior from them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from bayes_spark.errors import BayesError
from bayes_spark.inference.cpts import Tables
from bayes_spark.inference.graph import ancestral_set

_CHUNK_ROWS = 65_536
_DRAWS_PER_COUNTER = 4  # Philox gives four 64-bit words for each step of its counter


@dataclass(frozen=True, eq=False)
class Estimate:
    """A posterior and its standard errors, both shaped (*target states)."""

    probabilities: np.ndarray
    standard_errors: np.ndarray
    effective_samples: float


def forward_sample(tables: Tables, rows: range, seed: int) -> np.ndarray:
    """Codes, as (variables, rows). A row depends only on the seed and its own number."""
    return _simulate(tables, rows, seed, range(len(tables.sizes)), {})[0]


def estimate(
    tables: Tables,
    targets: Sequence[int],
    evidence: Mapping[int, int],
    *,
    samples: int,
    seed: int,
    reject: bool = False,
) -> Estimate:
    """P(targets | evidence) by likelihood weighting, or by rejection. Evidence is in codes."""
    shape = [tables.sizes[v] for v in targets]
    relevant = ancestral_set(tables.parents, [*targets, *evidence])
    # Sums of weights and of their squares, in units of the largest weight so far.
    sums, squares, log_unit = np.zeros(prod(shape)), np.zeros(prod(shape)), -np.inf
    for start in range(0, samples, _CHUNK_ROWS):
        rows = range(start, min(start + _CHUNK_ROWS, samples))
        codes, log_weights = _simulate(tables, rows, seed, relevant, {} if reject else evidence)
        for variable, code in evidence.items():
            log_weights[codes[variable] != code] = -np.inf
        log_peak = max(log_unit, log_weights.max())
        if log_peak == -np.inf:
            continue
        weights, shrink = np.exp(log_weights - log_peak), np.exp(log_unit - log_peak)
        cells = _cells(tables, codes, targets)
        sums = sums * shrink + np.bincount(cells, weights, len(sums))
        squares = squares * shrink**2 + np.bincount(cells, weights**2, len(sums))
        log_unit = log_peak
    if not sums.any():
        raise BayesError(
            f"None of the {samples:,} samples agrees with the evidence: it is impossible or very "
            f"rare. Check it, or take more samples{' or likelihood weighting' if reject else ''}."
        )
    return _summarise(sums.reshape(shape), squares.reshape(shape))


def _summarise(sums: np.ndarray, squares: np.ndarray) -> Estimate:
    total, total_squares = sums.sum(), squares.sum()
    p = sums / total
    effective = total**2 / total_squares
    variance = (squares * (1 - p) ** 2 + (total_squares - squares) * p**2) / total**2
    # The delta method calls a state that was never drawn certain; allow it one sample's doubt.
    return Estimate(p, np.sqrt(variance + effective**-2), float(effective))


def _simulate(
    tables: Tables, rows: range, seed: int, variables: Collection[int], clamped: Mapping[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Codes for `variables`, and the log-likelihood of the clamped ones in each row."""
    codes = np.zeros((len(tables.sizes), len(rows)), np.min_scalar_type(max(tables.sizes)))
    log_weights = np.zeros(len(rows))
    for variable in (v for v in tables.order if v in variables):
        context = _cells(tables, codes, tables.parents[variable])
        if variable in clamped:
            codes[variable] = clamped[variable]
            log_weights += tables.log_probabilities[variable][..., clamped[variable] - 1].take(
                context
            )
        else:
            uniforms = _uniforms(seed, variable, rows)
            codes[variable] = 1 + _invert(tables.probabilities[variable], context, uniforms)
    return codes, log_weights


def _cells(tables: Tables, codes: np.ndarray, variables: Sequence[int]) -> np.ndarray:
    """Each row's position among the combinations of states of some variables."""
    cells = np.zeros(codes.shape[1], np.intp)
    for variable in variables:
        cells = cells * tables.sizes[variable] + codes[variable] - 1
    return cells


def _invert(table: np.ndarray, context: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """The first state whose cumulative probability exceeds the uniform, by bisection."""
    states = table.shape[-1]
    cumulative = table.reshape(-1, states).cumsum(axis=1)
    cumulative /= cumulative[:, -1:]  # exactly 1 at the end, so a last state of 0 is never drawn
    first = context * states
    found = np.zeros(len(context), np.intp)
    for bit in reversed(range((states - 1).bit_length())):
        probe = np.minimum(found + (1 << bit), states) - 1
        found += (cumulative.take(first + probe) <= uniforms) << bit
    return found


def _uniforms(seed: int, variable: int, rows: range) -> np.ndarray:
    """A slice of the variable's own stream, reached by setting a counter and not by drawing."""
    counter, skipped = divmod(rows.start, _DRAWS_PER_COUNTER)
    stream = np.random.Philox(key=(variable << 64) | (seed % 2**64), counter=counter)
    return (stream.random_raw(skipped + len(rows))[skipped:] >> np.uint64(11)) * 2.0**-53

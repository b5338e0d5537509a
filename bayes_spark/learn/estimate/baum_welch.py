"""Baum-Welch: the best of several seeded starts on a sample, then passes over all the rows.

An update starts from the last version's tables, and the older partitions keep the expected counts
that they had then (incremental EM: Neal and Hinton, 1998).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.classes import Classes, align, union
from bayes_spark.engine.plan import Plan, Request, ask
from bayes_spark.engine.rows import Rows
from bayes_spark.features.tokens import Tokenizer
from bayes_spark.inference.markov import MarkovTables, Steps, expected_counts, positions
from bayes_spark.learn.estimate.em import expectation_maximisation
from bayes_spark.learn.smoothing import normalised
from bayes_spark.learn.task import Found, Kept, Task
from bayes_spark.model.blocks.sequence import HiddenMarkovBlock
from bayes_spark.model.settled import Choices
from bayes_spark.stats.sample import SampleRows
from bayes_spark.stats.token_counts import TokenCounts
from bayes_spark.stats.transitions import Symbols, align_axis


@dataclass(frozen=True)
class Expectations:
    """The expected counts of each class's hidden Markov model, and the rows' log likelihood."""

    classes: Classes
    symbols: Symbols
    counts: MarkovTables
    log_likelihood: float

    def merge(self, other: "Expectations") -> "Expectations":
        classes = union(self.classes, other.classes)
        counts = self.tables(classes, self.symbols) + other.tables(classes, self.symbols)
        likelihood = self.log_likelihood + other.log_likelihood
        return Expectations(classes, self.symbols, counts, likelihood)

    def narrowed(self) -> "Expectations":
        used = tuple(compress(self.symbols, self.counts.emission.sum(axis=(0, 1))))
        return replace(self, symbols=used, counts=self.tables(self.classes, used))

    def tables(self, classes: Classes, symbols: Symbols) -> MarkovTables:
        start, transition, emission = (align(a, self.classes, classes) for a in self.counts.arrays)
        return MarkovTables(start, transition, align_axis(emission, 2, self.symbols, symbols))


@dataclass(frozen=True, eq=False)
class ExpectTransitions(Request[Expectations]):
    """The expectation step of Baum-Welch: each row under the model of its own class."""

    tokenizer: Tokenizer
    symbols: Symbols
    classes: Classes
    models: MarkovTables

    @property
    def columns(self) -> Iterable[str]:
        return (self.tokenizer.column,)

    def measure(self, rows: Rows) -> Expectations:
        alphabet = pa.array(self.symbols, pa.string())
        totals = MarkovTables(
            *(np.zeros((len(rows.classes), *a.shape[1:])) for a in self.models.arrays)
        )
        log_likelihood = 0.0
        for label, value in enumerate(rows.classes):
            if value not in self.classes:  # It occurs only in a partition that is too old to count.
                continue
            own, place = rows.take(np.flatnonzero(rows.labels == label)), self.classes.index(value)
            weights = own.weights_or_ones
            for span, tokens in self.tokenizer.pieces(own.batch, self.models.symbols_at_once):
                steps = Steps.of(tokens.lookup(alphabet), tokens.rows)
                counts, fit = expected_counts(self.models[place : place + 1], steps, weights[span])
                for total, part in zip(totals.arrays, counts.arrays, strict=True):
                    total[label] += part[0]
                log_likelihood += float(fit[0])
        return Expectations(rows.classes, self.symbols, totals, log_likelihood)

    def adopt(self, statistic: Expectations) -> Expectations:
        counts = statistic.tables(statistic.classes, self.symbols)
        return Expectations(statistic.classes, self.symbols, counts, statistic.log_likelihood)


#: Learning stops when a round gains less log likelihood than this for each symbol.
_TOLERANCE = 2e-5
_SEED, _STARTS, _SAMPLE_ROUNDS = 0, 6, 60
#: The sample has about this many symbols of each class, cut into windows: short ones are quick.
_SAMPLE_SYMBOLS, _WINDOW, _LEAST_ROWS = 6000, 50, 4


def baum_welch(task: Task, tokenizer: Tokenizer, alphabet: TokenCounts) -> Plan[Found]:
    name, symbols = f"hmm:{tokenizer.column}", tuple(alphabet.tokens.values.to_pylist())
    shares = normalised(alphabet.tokens.totals)
    likelihoods = [-np.inf]

    def has_converged(_: MarkovTables, found: Expectations) -> bool:
        likelihoods.append(found.log_likelihood)
        return likelihoods[-1] - likelihoods[-2] <= _TOLERANCE * alphabet.total

    last = task.choices.hidden_markov.get(tokenizer.column)
    assert last is None or isinstance(last, Expectations)
    models, expected, found = yield from expectation_maximisation(
        task,
        (yield from _first_models(task, tokenizer, alphabet, last)),
        lambda models: Kept(name, ExpectTransitions(tokenizer, symbols, task.classes, models)),
        lambda found: _maximise(found.tables(task.classes, symbols), shares),
        has_converged,
        f'The hidden Markov models of "{tokenizer.column}" had not converged after '
        f"{task.options.max_iterations} passes. Raise --max-iterations, or give fewer "
        "--hidden-states.",
    )
    block = HiddenMarkovBlock(tokenizer, alphabet.tokens.values, models)
    return found + Found([block], choices=Choices(hidden_markov={tokenizer.column: expected}))


def _maximise(counts: MarkovTables, shares: np.ndarray) -> MarkovTables:
    """One is added to each count; an emission's is in proportion to the symbol's overall share."""
    smoothed = counts.start + 1, counts.transition + 1, counts.emission + shares * len(shares)
    # Single precision hides the order in which the tasks' sums were added.
    return MarkovTables(
        *(normalised(normalised(a).astype(np.float32).astype(float)) for a in smoothed)
    )


def _first_models(
    task: Task, tokenizer: Tokenizer, alphabet: TokenCounts, last: Expectations | None
) -> Plan[MarkovTables]:
    """Each class's tables as the last version left them, or else as fitted to a sample."""
    states, symbols = task.options.hidden_states or 1, alphabet.tokens.values
    shares = normalised(alphabet.tokens.totals)
    shapes: list[Any] = [(states,), (states, states), (states, len(symbols))]
    counts = MarkovTables(*(np.zeros((len(task.classes), *shape)) for shape in shapes))
    if last is not None:
        counts += last.tables(task.classes, tuple(symbols.to_pylist()))
    models = _maximise(counts, shares)
    is_new = alphabet.tokens.counts.any(axis=1) & ~counts.emission.any(axis=(1, 2))
    if is_new.any():
        per_class = int(_SAMPLE_SYMBOLS * alphabet.documents.sum() / alphabet.total)
        per_class = min(max(per_class, _LEAST_ROWS), _SAMPLE_SYMBOLS)
        sample = yield from ask(SampleRows((tokenizer.column,), per_class))
        rows = sample.rows(tuple(dict.fromkeys([*task.classes, *sample.classes])))
        for label in np.flatnonzero(is_new):
            own = rows.take(np.flatnonzero(rows.labels == label))
            best = _best_start(*_windows(own, tokenizer, symbols), states, shares)
            for table, fitted in zip(models.arrays, best.arrays, strict=True):
                table[label] = fitted[0]
    return models


def _windows(rows: Rows, tokenizer: Tokenizer, symbols: pa.Array) -> tuple[Steps, np.ndarray]:
    """The first part of each sequence as short sequences, and the weight of each of those."""
    assert rows.weights is not None
    pieces = [(t.lookup(symbols), t.rows + span.start) for span, t in tokenizer.pieces(rows.batch)]
    codes, owners = map(np.concatenate, zip(*pieces, strict=True))
    times = positions(owners)
    kept = times < _SAMPLE_SYMBOLS
    opens = times[kept] % _WINDOW == 0
    return Steps.of(codes[kept], np.cumsum(opens) - 1), rows.weights.take(owners[kept][opens])


def _best_start(steps: Steps, weights: np.ndarray, states: int, shares: np.ndarray) -> MarkovTables:
    random = np.random.default_rng(_SEED)
    # Half of the starts expect a state to last, as it does in most signals.
    stays = states * np.eye(states) * (np.arange(_STARTS) % 2 * 4)[:, None, None]
    models = MarkovTables(
        np.full((_STARTS, states), 1 / states),
        normalised(random.exponential(size=(_STARTS, states, states)) + stays),
        normalised(random.exponential(size=(_STARTS, states, len(shares))) * shares),
    )
    before, enough = np.full(_STARTS, -np.inf), _TOLERANCE * weights.take(steps.rows).sum()
    for _ in range(_SAMPLE_ROUNDS):
        counts, fits = expected_counts(models, steps, weights)
        models = _maximise(counts, shares)
        if (fits - before <= enough).all():
            break
        before = fits
    best = int(np.round(fits, 6).argmax())
    return models[best : best + 1]

"""The expected counts of hidden Markov models, as a statistic that adds up over rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bayes_spark.codec import stored
from bayes_spark.features.tokens import Tokenizer
from bayes_spark.inference.markov import Steps, Tables, expected_counts
from bayes_spark.stats.classes import Classes, align, union
from bayes_spark.stats.plan import Request
from bayes_spark.stats.rows import Rows
from bayes_spark.stats.transitions import Symbols, align_axis


@stored("expectations")
@dataclass(frozen=True)
class Expectations:
    """The expected counts of each class's hidden Markov model, and the rows' log likelihood."""

    classes: Classes
    symbols: Symbols
    counts: Tables
    log_likelihood: float

    def merge(self, other: "Expectations") -> "Expectations":
        classes = union(self.classes, other.classes)
        counts = self.tables(classes, self.symbols) + other.tables(classes, self.symbols)
        likelihood = self.log_likelihood + other.log_likelihood
        return Expectations(classes, self.symbols, counts, likelihood)

    def tables(self, classes: Classes, symbols: Symbols) -> Tables:
        start, transition, emission = (align(a, self.classes, classes) for a in self.counts.arrays)
        return Tables(start, transition, align_axis(emission, 2, self.symbols, symbols))


@dataclass(frozen=True, eq=False)
class Expect(Request[Expectations]):
    """The expectation step of Baum-Welch: each row under the model of its own class."""

    tokenizer: Tokenizer
    symbols: Symbols
    classes: Classes
    models: Tables

    @property
    def columns(self) -> Iterable[str]:
        return (self.tokenizer.column,)

    def measure(self, rows: Rows) -> Expectations:
        alphabet = pa.array(self.symbols, pa.string())
        totals = Tables(*(np.zeros((len(rows.classes), *a.shape[1:])) for a in self.models.arrays))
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

"""Text columns: multinomial, complement (Rennie et al., 2003) and Bernoulli naive Bayes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Plan
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Column
from bayes_spark.features.tokens import Tokenizer
from bayes_spark.learn.columns.vocabulary import HEADROOM, choose_vocabularies
from bayes_spark.learn.smoothing import Smoothing, normalised
from bayes_spark.learn.task import Found, SideLearner, Task, told
from bayes_spark.model.block import finite_log
from bayes_spark.model.blocks.text import TextBlock
from bayes_spark.options.training import EventModel, Training
from bayes_spark.stats.token_counts import CountTokens, TokenCounts, TokenProfile


def first_request(columns: Sequence[Column], options: Training) -> CountTokens:
    for column in columns:
        if options.word_pairs and column.kind == "vector":
            raise BayesError(
                f'--word-pairs needs the order of the words, and "{column.name}" is a vector of '
                "counts. Give the text itself, or leave the option out."
            )
    once = options.event_model == "bernoulli"
    tokenizers = (Tokenizer(c.name, pairs=options.word_pairs, once=once) for c in columns)
    return CountTokens(tuple(tokenizers), HEADROOM * options.max_values)


def learn(task: Task, columns: Sequence[Column], profile: TokenProfile) -> Plan[Found]:
    request, event_model = first_request(columns, task.options), task.options.event_model
    most = task.options.max_values
    chosen, found = yield from choose_vocabularies(task, "text", request, profile, most)
    for tokenizer in request.tokenizers:
        counted = chosen[tokenizer.column]
        if not len(counted.tokens.values):
            found += told("column", f'"{tokenizer.column}" has no words to learn from.')
            continue
        words, counts = _table(counted)
        tables = estimate(event_model, counts, counted.documents, task.smoothing)
        block = TextBlock(tokenizer, event_model, words, *tables, counts, counted.documents)
        found += Found([block])
    return found


def estimate(
    event_model: EventModel, counts: np.ndarray, documents: np.ndarray, smoothing: Smoothing
) -> tuple[np.ndarray, np.ndarray]:
    """The log weight of each word, (classes, words), and of a text with none, (classes,)."""
    if event_model == "multinomial":
        return finite_log(smoothing.margin(counts)), np.zeros(len(counts))
    if event_model == "complement":
        return -finite_log(smoothing.margin(counts.sum(axis=0) - counts)), np.zeros(len(counts))
    outcomes = np.stack([counts, np.maximum(documents[:, None] - counts, 0)], axis=-1)
    pooled = normalised(outcomes.sum(axis=0, keepdims=True) + 0.5)
    present, absent = np.moveaxis(finite_log(smoothing.conditional(outcomes, pooled)), -1, 0)
    return present - absent, absent.sum(axis=1)


def _table(counted: TokenCounts) -> tuple[pa.Array, np.ndarray]:
    """The words and their counts. A vector's words are all its positions, used or not."""
    if counted.size is None:
        return counted.tokens.values, counted.tokens.counts
    counts = np.zeros((len(counted.classes), counted.size))
    counts[:, counted.tokens.values.to_numpy()] = counted.tokens.counts
    return pa.array(np.arange(counted.size)), counts


SIDE_LEARNER = SideLearner(first_request, learn)

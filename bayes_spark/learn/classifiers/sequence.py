"""Sequence columns: a Markov chain for each class or, given `hidden_states`, a hidden one."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from bayes_spark.engine.plan import Plan, ask, together
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import Column
from bayes_spark.features.tokens import Tokenizer
from bayes_spark.learn.columns.vocabulary import HEADROOM, choose_vocabularies
from bayes_spark.learn.estimate.baum_welch import baum_welch
from bayes_spark.learn.task import Found, Kept, SideLearner, Task, told
from bayes_spark.limits import MAX_HIDDEN_STATES, MAX_SEQUENCE_CELLS
from bayes_spark.model.blocks.sequence import ChainBlock
from bayes_spark.options.training import Training
from bayes_spark.stats.token_counts import CountTokens, TokenCounts, TokenProfile
from bayes_spark.stats.transitions import CountTransitions


def first_request(columns: Sequence[Column], options: Training) -> CountTokens:
    if (options.hidden_states or 0) > MAX_HIDDEN_STATES:
        raise BayesError(
            f"--hidden-states is {options.hidden_states:,}, and the limit is {MAX_HIDDEN_STATES}: "
            "the work grows with its square. Give fewer."
        )
    tokenizers = tuple(Tokenizer(column.name, characters=True) for column in columns)
    return CountTokens(tokenizers, HEADROOM * options.max_values)


def learn(task: Task, columns: Sequence[Column], profile: TokenProfile) -> Plan[Found]:
    request, states = first_request(columns, task.options), task.options.hidden_states
    cells = MAX_SEQUENCE_CELLS // len(task.classes)
    most = min(task.options.max_values, cells // states if states else isqrt(cells))
    alphabets, found = yield from choose_vocabularies(task, "sequence", request, profile, most)
    fit = baum_welch if states else _chain
    # A column with no symbols is counted too: an update expects its part in every partition.
    plans: list[Plan[Found]] = [fit(task, t, alphabets[t.column]) for t in request.tokenizers]
    for name, fitted in zip(request.columns, (yield from together(plans)), strict=True):
        is_empty = not len(alphabets[name].tokens.values)
        found += told("column", f'"{name}" has no symbols to learn from.') if is_empty else fitted
    return found


def _chain(task: Task, tokenizer: Tokenizer, alphabet: TokenCounts) -> Plan[Found]:
    symbols = tuple(alphabet.tokens.values.to_pylist())
    found = yield from ask(Kept(f"chain:{tokenizer.column}", CountTransitions(tokenizer, symbols)))
    table = counts = np.pad(found.table(task.classes, symbols), ((0, 0), (1, 0), (0, 0)))
    if symbols:
        anywhere = task.smoothing.margin(alphabet.tokens.counts)[:, None]
        table = np.hstack([anywhere, task.smoothing.conditional(counts[:, 1:], anywhere)])
    return Found([ChainBlock(tokenizer, alphabet.tokens.values, table, counts)])


SIDE_LEARNER = SideLearner(first_request, learn)

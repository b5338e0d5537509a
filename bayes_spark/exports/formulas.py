"""A model as a tree of expressions: each block's terms, and the posterior."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import singledispatch

import numpy as np

from bayes_spark.errors import listed
from bayes_spark.exports.expressions import (
    LOG_ZERO,
    Expr,
    NotExact,
    axis,
    call,
    constant,
    fold,
    is_missing,
    lookup,
    named,
    total,
    vector,
    when,
)
from bayes_spark.exports.forest import RULED_OUT, Forest
from bayes_spark.exports.row import Row
from bayes_spark.features.crossed import parts_of
from bayes_spark.features.encoding import Feature
from bayes_spark.limits import MAX_SQL_COMBINATIONS, MAX_SQL_CORRELATED_COLUMNS
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.averaged import DEPENDENCIES, AveragedBlock
from bayes_spark.model.blocks.discriminant import DiscriminantBlock
from bayes_spark.model.blocks.gaussian import GaussianBlock
from bayes_spark.model.blocks.joint import JointBlock
from bayes_spark.model.blocks.lookup import LookupBlock
from bayes_spark.model.blocks.tree import MultinetBlock, TreeBlock
from bayes_spark.model.blocks.weighted import IMPOSSIBLE, WeightedBlock
from bayes_spark.model.model import Model

Terms = Iterator[tuple[str, Expr]]
#: Beyond this a Gaussian column counts as missing.
_LARGEST = 1e100


def log_joint(model: Model, row: Row, found: Iterable[Expr] | None = None) -> Expr:
    """(classes,): the prior plus the terms that were `found`, by default those of every block."""
    if found is None:
        found = (term for block in model.blocks for term in _summands(block, row))
    return row.summed("joint", [lookup(model.log_prior, row.c), *found])


def posterior(model: Model, row: Row, joint: Expr) -> Expr:
    """(classes,). A row that every class finds impossible gets the prior."""
    peak = named("peak", fold("max", joint))
    logs = when(peak < RULED_OUT, lookup(model.log_prior, row.c), joint[row.c] - peak)
    odds = row.by_class("odds", call("exp", logs))
    return row.by_class("chances", odds[row.c] / named("whole", fold("sum", odds)))


def _summands(block: Block, row: Row) -> Iterable[Expr]:
    """They add up to the block's terms, with less work where those are not needed one by one."""
    if isinstance(block, TreeBlock):
        return Forest(block, row).summands(row.c)
    if isinstance(block, MultinetBlock):
        return [_each_class(row, (Forest(t, row).summands(constant(0)) for t in block.trees))]
    if isinstance(block, LookupBlock):
        block = replace(block, is_centred=False)
    return (term for _, term in terms(block, row))


def _each_class(row: Row, summands: Iterable[Iterable[Expr]]) -> Expr:
    own = (named("tree", total(found)) for found in summands)
    return total(when(row.c.equals(c), term, 0) for c, term in enumerate(own))


@singledispatch
def terms(block: Block, row: Row) -> Terms:
    """As `Block.terms`, for the class `row.c`."""
    columns = listed(block.columns, 3, quote='"')
    kind = re.sub(r"\B(?=[A-Z])", " ", type(block).__name__.removesuffix("Block")).lower()
    raise NotExact(f"has a {kind} part, over {columns}, that only bayes-spark can evaluate")


@terms.register
def _tree(block: TreeBlock, row: Row) -> Terms:
    return zip(block.columns, Forest(block, row).terms(row.c), strict=True)


@terms.register
def _multinet(block: MultinetBlock, row: Row) -> Terms:
    by_class = [
        dict(zip(tree.columns, Forest(tree, row).terms(constant(0)), strict=True))
        for tree in block.trees
    ]
    for column in block.columns:
        yield column, _each_class(row, ([own[column]] for own in by_class))


@terms.register
def _lookups(block: LookupBlock, row: Row) -> Terms:
    return ((owner.column, term) for owner, term in shares(block, row))


def shares(block: LookupBlock, row: Row) -> Iterator[tuple[Feature, Expr]]:
    """As `LookupBlock.shares`, but a table that several features share is written only once."""
    for table in block.lookups:
        features = [block.features[i] for i in table.family]
        codes = list(map(row.code, features))
        term = lookup(table.evidence, row.c, *codes)
        if not block.is_centred:
            yield parts_of(features[-1])[-1], term
        elif len(features) > 1:
            known = total(when(code > 0, 1.0, 0) for code in codes)
            share = row.by_class("share", term / call("greatest", known, 1))[row.c]
            yield from ((f, when(row.code(f) > 0, share, 0)) for f in features)
        elif len(owners := parts_of(features[0])) > 1:
            share = row.by_class("share", term / len(owners))[row.c]
            yield from ((owner, share) for owner in owners)
        else:
            yield features[0], term


@terms.register
def _weighted(block: WeightedBlock, row: Row) -> Terms:
    for name, term in terms(block.block, row):
        yield name, when(term < RULED_OUT, IMPOSSIBLE, term) * block.weights.get(name, 1.0)


@terms.register
def _discriminant(block: DiscriminantBlock, row: Row) -> Terms:
    values = []
    for j, scale in enumerate(block.scales):
        number = row.number(scale.column)
        clipped = call("least", call("greatest", number, scale.low), scale.high)
        standard = (clipped - scale.centre) / scale.spread
        values.append(named("z", when(is_missing(number), 0, standard)))
        first, *slopes = (lookup(own, row.c) for own in block.coefficients[:, j, : j + 2].T)
        residual = total([first, *(slope * z for slope, z in zip(slopes, values, strict=True))])
        penalty = call("ln", call("square", residual) + 1) * block.steepness
        yield (
            scale.column,
            when(is_missing(number), 0, lookup(block.heights[:, j], row.c) - penalty),
        )


@terms.register
def _gaussian(block: GaussianBlock, row: Row) -> Terms:
    """The correlations are factored for each row, a column at a time, passing over the missing."""
    classes, size = block.means.shape
    if block.correlations is not None and size > MAX_SQL_CORRELATED_COLUMNS:
        raise NotExact(
            f"correlates {size} columns, and the limit here is {MAX_SQL_CORRELATED_COLUMNS}"
        )
    earlier: list[tuple[Expr, Expr]] = []
    for j, column in enumerate(block.columns):
        number = row.number(column)
        is_known = call("abs", number) < _LARGEST
        mean, scale = (lookup(array[:, j], row.c) for array in (block.means, block.scales))
        z = call("least", call("greatest", (number - mean) / scale, -_LARGEST), _LARGEST)
        if block.correlations is not None:
            by_class = np.broadcast_to(block.correlations[:, j], (classes, size))
            z, spread = _conditioned(z, is_known, by_class, earlier, row.c)
            scale *= spread
        density = call("square", z) * -0.5 - call("ln", scale * np.sqrt(2 * np.pi))
        yield column, when(is_known, density, 0)


def _conditioned(
    z: Expr, is_known: Expr, correlations: np.ndarray, earlier: list[tuple[Expr, Expr]], c: Expr
) -> tuple[Expr, Expr]:
    """A column's residual and spread given the `earlier` ones, which it then joins.

    Each has its residuals, (classes,), and its column of the Cholesky factor, (columns, classes).
    """
    classes, size = correlations.shape
    here, k = len(earlier) * classes, axis("k", size * classes)

    def define(prefix: str, index: Expr, body: Expr) -> Expr:
        return named(prefix, vector(index, when(is_known, body, 0)))

    known = total(call("square", factor[c + here]) for _, factor in earlier)
    spreads = define("spread", c, call("sqrt", constant(1.0) - known))
    expected = total(factor[c + here] * residual[c] for residual, factor in earlier)
    residuals = define("residual", c, (z - expected) / spreads[c])
    shared = total(factor[k] * factor[k % classes + here] for _, factor in earlier)
    left = lookup(correlations.T.ravel(), k) - shared
    earlier.append((residuals, define("factor", k, left / spreads[k % classes])))
    return residuals[c], spreads[c]


@terms.register
def _averaged(block: AveragedBlock, row: Row) -> Terms:
    codes = [row.code(feature) for feature in block.features]
    starts = np.cumsum([feature.size + 1 for feature in block.features])[:-1]
    logs, weights = [], []
    for estimator in block.estimators:
        parent = codes[estimator.parent]
        padded = np.pad(estimator.log_ratios, ((0, 0), (1, 0), (0, 0)))
        ratios = [
            lookup(table, row.c, parent, code)
            for code, table in zip(codes, np.split(padded, starts, 2), strict=True)
            if code is not parent
        ]
        own = row.summed("ratios", ratios)[row.c] + np.log(estimator.weight)
        logs.append(row.by_class("estimator", when(parent > 0, own, LOG_ZERO))[row.c])
        weights.append(when(parent > 0, float(estimator.weight), 0))
    peak = row.by_class("peak", call("greatest", -1e300, *logs))[row.c]
    weight = named("weight", total(weights))
    mean = peak + call("ln", total(call("exp", own - peak) for own in logs) / weight)
    yield DEPENDENCIES, when(weight > 0, mean, 0)


@terms.register
def _joint(block: JointBlock, row: Row) -> Terms:
    """Each row scans the combinations for those that agree with what it has."""
    size = block.shares.shape[1]
    if size > MAX_SQL_COMBINATIONS:
        raise NotExact(
            f"has a table of {size:,} combinations, and the limit here is {MAX_SQL_COMBINATIONS:,}"
        )
    alone = dict(terms(block.naive, row))
    yield from alone.items()
    codes = {branch.feature: row.code(branch.feature) for branch in block.naive.branches}
    naive = backoff = row.summed("naive", [*alone.values()])[row.c]
    if block.is_uniform:
        backoff = total(when(code > 0, -np.log(f.size), 0) for f, code in codes.items())
    joint = rest = lookup(block.log_rest, row.c) + backoff
    if size:
        s = axis("s", size)
        pairs = zip(codes.values(), block.codes, strict=True)
        differences = total(code * call("abs", lookup(own, s) - code) for code, own in pairs)
        each = when(differences > 0, 0, lookup(block.shares, row.c, s))
        share = row.by_class("share", fold("sum", vector(s, each)))[row.c]
        seen = call("ln", share)
        nearness = call("exp", call("abs", seen - rest) * -1)
        joint = when(share > 0, call("greatest", seen, rest) + call("ln", nearness + 1), rest)
    yield block.name, joint - when(naive < RULED_OUT, 0, naive)

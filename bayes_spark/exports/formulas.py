"""Each block's terms as expressions in the class index `c`, for SQL and for the report's page."""

import re
from collections.abc import Iterator
from functools import singledispatch

import numpy as np

from bayes_spark.exports.program import LOG_ZERO, NotExact, Program, double, log_add, total
from bayes_spark.inference.tree import NO_PARENT
from bayes_spark.limits import MAX_SQL_COMBINATIONS, MAX_SQL_CORRELATED_COLUMNS
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.averaged import DEPENDENCIES, AveragedBlock
from bayes_spark.model.blocks.discriminant import DiscriminantBlock
from bayes_spark.model.blocks.gaussian import GaussianBlock
from bayes_spark.model.blocks.joint import JointBlock
from bayes_spark.model.blocks.lookup import CALIBRATION, LookupBlock
from bayes_spark.model.blocks.tree import Branch, MultinetBlock, TreeBlock
from bayes_spark.model.blocks.weighted import IMPOSSIBLE, WeightedBlock
from bayes_spark.model.model import Model

Terms = Iterator[tuple[str, str]]
#: Anything below this has a log of 0 in it.
_RULED_OUT = double(LOG_ZERO / 1e6)


def posterior(model: Model, program: Program) -> str:
    """The name of the array of class probabilities."""
    p, classes = program, len(model.classes)

    def by_class(prefix: str, body: str) -> str:
        return p.define(prefix, p.vector(classes, "c", body))

    prior = p.lookup(model.log_prior, ["c"])
    found = [term for block in model.blocks for _, term in terms(block, p)]
    joint = by_class("joint", total([prior, *found]))
    peak = p.define("peak", p.fold(joint, double(-1e300), "greatest(a, b)"))
    # A row that every class finds impossible gets the prior.
    logs = p.when(f"{peak} < {_RULED_OUT}", prior, f"{p.at(joint, 'c')} - {peak}")
    odds = by_class("odds", f"exp({logs})")
    whole = p.define("whole", p.fold(odds, double(0), "a + b"))
    return by_class("chances", f"{p.at(odds, 'c')} / {whole}")


@singledispatch
def terms(block: Block, p: Program) -> Terms:
    """As `Block.terms`. A name is empty where the term is that of several columns together."""
    listed = ", ".join(f'"{column}"' for column in block.columns[:3])
    more = " and others" if len(block.columns) > 3 else ""
    kind = re.sub(r"\B(?=[A-Z])", " ", type(block).__name__.removesuffix("Block")).lower()
    raise NotExact(f"has a {kind} part, over {listed}{more}, that only bayes-spark can evaluate")


@terms.register
def _lookups(block: LookupBlock, p: Program) -> Terms:
    for lookup in block.lookups:
        family = [block.features[i] for i in lookup.family]
        yield family[-1].column, p.lookup(lookup.evidence, ["c", *map(p.code, family)])
    yield CALIBRATION, p.lookup(block.offset, ["c"])


@terms.register
def _discriminant(block: DiscriminantBlock, p: Program) -> Terms:
    values = ["1"]
    for j, scale in enumerate(block.scales):
        number = p.number(scale.column)
        clipped = f"least(greatest({number}, {double(scale.low)}), {double(scale.high)})"
        standard = f"({clipped} - {double(scale.centre)}) / {double(scale.spread)}"
        values.append(p.define("z", p.when(p.is_null(number), double(0), standard)))
        residual = total(
            f"{p.lookup(block.coefficients[:, j, k], ['c'])} * {z}" for k, z in enumerate(values)
        )
        height = p.lookup(block.heights[:, j], ["c"])
        term = f"{height} - {double(block.steepness)} * ln(1 + pow({residual}, 2))"
        yield scale.column, p.when(p.is_null(number), double(0), term)


@terms.register
def _gaussian(block: GaussianBlock, p: Program) -> Terms:
    """The correlations are factored for each row, a column at a time, passing over the missing."""
    classes, size = block.means.shape
    if block.correlations is not None and size > MAX_SQL_CORRELATED_COLUMNS:
        raise NotExact(
            f"correlates {size} columns, and the limit here is {MAX_SQL_CORRELATED_COLUMNS}"
        )
    earlier: list[tuple[str, str]] = []
    for j, column in enumerate(block.columns):
        number = p.number(column)
        mean, scale = (p.lookup(array[:, j], ["c"]) for array in (block.means, block.scales))
        z, spread = f"least(greatest(({number} - {mean}) / {scale}, -1e100), 1e100)", "1"
        if block.correlations is not None:
            by_class = np.broadcast_to(block.correlations[:, j], (classes, size))
            z, spread = _conditioned(z, number, by_class, earlier, p)
        density = f"-5e-1 * pow({z}, 2) - ln({scale} * {spread} * {double(np.sqrt(2 * np.pi))})"
        yield column, p.when(p.is_finite(number), density, double(0))


def _conditioned(
    z: str, number: str, correlations: np.ndarray, earlier: list[tuple[str, str]], p: Program
) -> tuple[str, str]:
    """A column's residual and spread given the `earlier` ones, which it then joins.

    Each has its residuals, (classes,), and its column of the Cholesky factor, (columns, classes).
    """
    classes, size = correlations.shape
    here = len(earlier) * classes

    def define(prefix: str, length: int, index: str, body: str) -> str:
        return p.define(prefix, p.vector(length, index, p.when(p.is_finite(number), body, "0e0")))

    known = total(f"pow({p.at(factor, f'{here} + c')}, 2)" for _, factor in earlier)
    spreads = define("spread", classes, "c", f"pow(1 - {known}, 5e-1)")
    expected = total(f"{p.at(f, f'{here} + c')} * {p.at(r, 'c')}" for r, f in earlier)
    residuals = define("residual", classes, "c", f"({z} - {expected}) / {p.at(spreads, 'c')}")
    shared = total(f"{p.at(f, 'k')} * {p.at(f, f'{here} + k % {classes}')}" for _, f in earlier)
    left = f"({p.lookup(correlations.T.ravel(), ['k'])} - {shared})"
    factor = define("factor", size * classes, "k", f"{left} / {p.at(spreads, f'k % {classes}')}")
    earlier.append((residuals, factor))
    return p.at(residuals, "c"), p.at(spreads, "c")


@terms.register
def _weighted(block: WeightedBlock, p: Program) -> Terms:
    for name, term in terms(block.block, p):
        if not name:
            raise NotExact(
                "has --calibrate weights on terms in which missing values are summed out"
            )
        finite = p.when(f"{term} < {_RULED_OUT}", double(IMPOSSIBLE), term)
        yield name, f"{double(block.weights.get(name, 1.0))} * {finite}"


@terms.register
def _averaged(block: AveragedBlock, p: Program) -> Terms:
    codes = [p.code(feature) for feature in block.features]
    starts = np.cumsum([feature.size + 1 for feature in block.features])[:-1]
    classes = len(block.estimators[0].log_ratios)
    logs, weights = [], []
    for estimator in block.estimators:
        parent = codes[estimator.parent]
        ratios = [
            p.lookup(table, ["c", f"({parent} - 1)", code])
            for code, table in zip(codes, np.split(estimator.log_ratios, starts, 2), strict=True)
            if code != parent
        ]
        own = total([double(np.log(estimator.weight)), *ratios])
        body = p.when(f"{parent} > 0", own, double(LOG_ZERO))
        logs.append(p.at(p.define("estimator", p.vector(classes, "c", body)), "c"))
        weights.append(p.when(f"{parent} > 0", double(estimator.weight), double(0)))
    peak = p.at(
        p.define("peak", p.vector(classes, "c", f"greatest(-1e300, {', '.join(logs)})")), "c"
    )
    weight = p.define("weight", total(weights))
    mean = f"{peak} + ln({total(f'exp({own} - {peak})' for own in logs)} / {weight})"
    yield DEPENDENCIES, p.when(f"{weight} > 0", mean, double(0))


@terms.register
def _joint(block: JointBlock, p: Program) -> Terms:
    """Each row scans the combinations for those that agree with what it has."""
    classes, size = block.shares.shape
    if size > MAX_SQL_COMBINATIONS:
        raise NotExact(
            f"has a table of {size:,} combinations, and the limit here is {MAX_SQL_COMBINATIONS:,}"
        )
    features = [branch.feature for branch in block.naive.branches]
    alone = p.vector(classes, "c", total(term for _, term in terms(block.naive, p)))
    naive = backoff = p.at(p.define("naive", alone), "c")
    if block.is_uniform:
        chances = ((p.code(f), double(-np.log(f.size))) for f in features)
        backoff = total(p.when(f"{code} > 0", chance, double(0)) for code, chance in chances)
    joint = rest = total([p.lookup(block.log_rest, ["c"]), backoff])
    if size:
        differences = total(
            f"{p.code(feature)} * abs({p.lookup(own.astype(float), ['s'])} - {p.code(feature)})"
            for feature, own in zip(features, block.codes, strict=True)
        )
        each = p.when(f"{differences} > 0", double(0), p.lookup(block.shares, ["c", "s"]))
        shares = p.vector(classes, "c", p.fold(p.vector(size, "s", each), double(0), "a + b"))
        share = p.at(p.define("share", shares), "c")
        joint = p.when(f"{share} > 0", log_add(f"ln({share})", rest), rest)
    yield "", p.when(f"{naive} < {_RULED_OUT}", naive, joint)


@terms.register
def _multinet(block: MultinetBlock, p: Program) -> Terms:
    for c, tree in enumerate(block.trees):
        own = p.define("tree", p.vector(1, "c", total(term for _, term in terms(tree, p))))
        yield "", p.when(f"abs(c - {c}) > 0", double(0), p.at(own, "0"))


@terms.register
def _tree(block: TreeBlock, p: Program) -> Terms:
    """Messages pass from the leaves up. One to an observed parent, or to none, is a term."""
    below: dict[int, list[str]] = {}
    for i, branch in reversed(list(enumerate(block.branches))):
        feature, name = branch.feature, ""
        if branch.parent != NO_PARENT:
            parent = p.code(block.branches[branch.parent].feature.grouped)
            message = _message(branch, parent, below.get(i, []), p)
            below.setdefault(branch.parent, []).append(message)
            term = p.when(f"{parent} > 0", p.at(message, "c"), double(0))
        elif i in below:
            term = p.at(_message(branch, "1", below[i], p), "c")
        else:
            name = feature.column
            term = p.lookup(block.nodes[i].log_lookup, ["c", p.code(feature.grouped)])
        if branch.detail is not None:
            term = total([term, p.lookup(branch.log_detail, ["c", p.code(feature)])])
        yield name, term


def _message(branch: Branch, parent: str, children: list[str], p: Program) -> str:
    """The log probability of a value or, if it is missing, of all that is observed below it.

    The array is (classes,) given an observed parent, and (parent's states, classes) otherwise.
    """
    classes, parent_states, states = branch.table.shape
    with np.errstate(divide="ignore"):
        logs = np.log(branch.table.T).reshape(states, -1)
    code, place = p.code(branch.feature.grouped), f"greatest({parent} - 1, 0) * {classes} + k"
    summed_out = double(0)
    if children:
        heard = (p.at(child, f"s * {classes} + k % {classes}") for child in children)
        summed_out = p.log_sum(p.vector(states, "s", total([p.lookup(logs, ["s", place]), *heard])))
    body = p.when(f"{code} > 0", p.lookup(logs, [f"({code} - 1)", place]), summed_out)
    size = p.when(f"{parent} > 0", classes, classes * parent_states)
    return p.define("message", p.vector(size, "k", body))

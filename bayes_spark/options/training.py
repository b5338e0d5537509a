"""What to learn, and from which columns."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from bayes_spark.limits import MAX_OWN_GROUPS
from bayes_spark.options.costs import tables_option
from bayes_spark.options.declare import Topic, names, option, pairs
from bayes_spark.options.network import NetworkOptions
from bayes_spark.options.times import Duration, parse_delay, parse_half_life, parse_zone

EventModel = Literal["multinomial", "complement", "bernoulli"]


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    TOPIC = Topic.TEXT
    text: tuple[str, ...] = option(
        (), "Columns to read as words: strings, arrays of tokens or MLlib count vectors."
    )
    event_model: EventModel = option("multinomial", "How the words of a text are modelled.")
    word_pairs: bool = option(False, "Also count each pair of adjacent words in a text.")
    sequence: tuple[str, ...] = option(
        (), "Columns whose order matters: arrays of symbols, or strings of characters."
    )
    hidden_states: int | None = option(
        None, "States of each class's hidden Markov model. Default: a Markov chain.", at_least=1
    )


WeightKind = Literal["sampling", "count"]
Covariance = Literal["full", "tied", "diagonal", "spherical", "tied-spherical"]

_MISSING = ("marginalize", "value", "em")


def parse_missing(value: Any) -> dict[str, str]:
    """Column to policy, where `*` stands for every other column."""
    if not isinstance(value, Mapping):
        value = [part if "=" in part else f"*={part}" for part in names(value)]
    policies = pairs(value, free_keys=True)
    if not set(policies.values()) <= set(_MISSING):
        raise ValueError(f"one of {', '.join(_MISSING)}, alone or as column=policy")
    return policies


def parse_priors(value: Any) -> str | dict[Any, float]:
    if value == "uniform":
        return "uniform"
    try:
        return {name: float(p) for name, p in pairs(value, free_keys=True).items()}
    except ValueError:
        raise ValueError("uniform, or class=probability for each class") from None


def priors_option() -> Any:
    help = "class=probability pairs, or uniform, to replace the base rate."
    return option(None, help, parse=parse_priors)


def parse_class(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_monotone(value: Any) -> dict[str, str]:
    directions = {name: str(way).lower() for name, way in pairs(value, free_keys=True).items()}
    if not set(directions.values()) <= {"increasing", "decreasing"}:
        raise ValueError("column=increasing or column=decreasing")
    return directions


def parse_cuts(value: Any) -> dict[str, tuple[float, ...]]:
    found = {}
    for name, cuts in pairs(value, free_keys=True).items():
        listed = cuts.split(":") if isinstance(cuts, str) else cuts
        try:
            found[name] = tuple(map(float, listed if isinstance(listed, Iterable) else [listed]))
        except ValueError:
            found[name] = ()
        ascends = all(a < b for a, b in pairwise((-math.inf, *found[name], math.inf)))
        if not found[name] or not ascends:
            raise ValueError("ascending numbers for each column, such as fico=600:660:720")
    return found


def parse_ordered(value: Any) -> dict[str, tuple[str, ...]]:
    found = {}
    for name, order in pairs(value).items():
        listed = [part.strip() for part in order.split(":")] if isinstance(order, str) else order
        found[name] = tuple(map(str, listed))
        if not 2 <= len(set(found[name])) == len(found[name]) <= MAX_OWN_GROUPS - 1:
            raise ValueError(f"2 to {MAX_OWN_GROUPS - 1} values, each once, as in grade=A:B:C")
    return found


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    TOPIC = Topic.COLUMNS
    features: tuple[str, ...] = option(
        (), "Columns to learn from. Default: every usable one but the partition columns."
    )
    protected: tuple[str, ...] = option(
        (), "Columns that are never features, such as sex,age. `evaluate` compares their groups."
    )
    entity: str | None = option(
        None, 'The id of whom a row is about, or "" for none. Default: found in snapshots.'
    )
    categorical: tuple[str, ...] = option((), "Columns whose values are categories.")
    numeric: tuple[str, ...] = option((), "Columns to cut into bins.")
    gaussian: tuple[str, ...] = option((), "Columns to model as normal within each class.")
    missing: dict[str, str] = option(
        {},
        "What a missing value means: marginalize, value or em; also as column=policy.",
        parse=parse_missing,
    )
    max_values: int = option(100_000, "The most values kept for a column.", at_least=2)
    time_zone: str | None = option(
        None,
        "The zone of hours and weekdays, such as Europe/Berlin. Default: the column's own, else "
        "Spark's session's, else UTC.",
        parse=parse_zone,
    )


@dataclass(frozen=True, kw_only=True)
class ClassOptions:
    TOPIC = Topic.CLASSES
    positive: str | None = option(
        None,
        "The class to flag, which the model keeps. Default, of two: true, the greater number, or "
        "the rarer name.",
        parse=parse_class,
    )
    priors: str | dict[Any, float] | None = priors_option()
    weight: str | None = option(None, "A column that says how many rows each row stands for.")
    weight_kind: WeightKind | None = option(
        None, "A count is so many observations, and a sampling weight one. Default: inferred."
    )
    half_life: Duration | None = option(
        None,
        "The age at which a row counts half, such as 90d, or never. Default: drift is learned.",
        parse=parse_half_life,
    )


@dataclass(frozen=True, kw_only=True)
class BinOptions:
    TOPIC = Topic.BINS
    scorecard: bool = option(False, "A short additive model, with coarse bins and whole points.")
    monotone: dict[str, str] = option(
        {},
        "column=increasing or decreasing: the one way that the positive class may move with it.",
        parse=parse_monotone,
    )
    ordered: dict[str, tuple[str, ...]] = option(
        {},
        "A category's order, such as grade=A:B:C, so that it may be monotone.",
        parse=parse_ordered,
    )
    cuts: dict[str, tuple[float, ...]] = option(
        {}, "Your own bins for a column, such as fico=600:660:720.", parse=parse_cuts
    )
    bins: Literal["mdl", "quantile"] | None = option(
        None, "How numbers are cut into bins. Default: the classifier's choice, usually mdl."
    )
    max_bins: int | None = option(
        None,
        "The most bins for a column. Default: 32 for mdl, 10 for quantile, 6 in a scorecard.",
        at_least=2,
    )


@dataclass(frozen=True, kw_only=True)
class ClassifierOptions:
    TOPIC = Topic.CLASSIFIERS
    classifier: str = option("auto", "The kind of model.")
    calibrate: bool = option(
        False, "Weigh each column's evidence on held-out rows. auto needs no such step."
    )
    smoothing: Literal[
        "hierarchical", "laplace", "m-estimate", "constant", "constant-prior", "none"
    ] = option("hierarchical", "How small counts become probabilities.")
    smoothing_strength: float | None = option(
        None,
        "The pseudo-count. Default: learned for hierarchical, 0.5 for constant, else 1.",
        at_least=0,
    )
    root: str | None = option(None, "The root of TAN's tree. Default: the first feature.")
    covariance: Covariance | None = option(
        None, "The form for Gaussian columns. Default: full, but diagonal in naive Bayes."
    )
    search: Literal["forward", "backward"] | None = option(
        None, "Start from no columns or from all. Default: forward, but backward for semi-naive."
    )
    parent_weights: Literal["uniform", "information"] = option(
        "uniform", "How aode weighs its parents: alike, or by what each says of the label."
    )


@dataclass(frozen=True, kw_only=True)
class KnowledgeOptions:
    TOPIC = Topic.KNOWLEDGE
    pseudo_counts: str | dict[str, Any] | None = tables_option(
        "--pseudo-counts", "A TOML file of counts to add, by column, class and value."
    )
    prior_model: Any = option(None, "A model whose beliefs are added to the counts.")
    prior_strength: float | None = option(
        None, "How many rows --prior-model is worth. Default: as many as it had.", at_least=1
    )
    use_unlabelled: bool = option(False, "Also learn from rows that have no label, by EM.")
    max_iterations: int = option(100, "The most passes that EM may take.", at_least=1)


@dataclass(frozen=True, kw_only=True)
class Training(
    ColumnOptions,
    ClassOptions,
    BinOptions,
    ClassifierOptions,
    KnowledgeOptions,
    TextOptions,
    NetworkOptions,
):
    label: str | None = option(None, "The column to predict.")
    time_column: str | None = option(
        None, "The column that says when a row happened. Default: a date in --update-by."
    )
    update_by: tuple[str, ...] = option(
        (), "Keep statistics for each value of these columns, so that the model can be updated."
    )
    label_delay: Duration | None = option(
        None,
        "How long a label takes to be final, such as 30d, or 0 for at once. Younger rows wait.",
        parse=parse_delay,
    )
    ignore: tuple[str, ...] = option((), "Columns to leave out.")

    @property
    def labels_lag(self) -> bool:
        return bool(self.label_delay and self.label_delay.amount)

"""Which column plays which role, from the schema and the options alone."""

from collections.abc import Iterable
from dataclasses import replace

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import (
    NUMBERS,
    ORDERED,
    SIMPLE,
    Column,
    Field,
    Kind,
    Role,
    Schema,
    exact_kind,
)
from bayes_spark.learn.registry import learner, takers
from bayes_spark.options.declare import flag
from bayes_spark.options.training import Training

_KINDS_FOR_ROLE: dict[Role, tuple[str, ...]] = {
    "categorical": SIMPLE,
    "numeric": ORDERED,
    "gaussian": ORDERED,
    "text": ("string", "list", "vector"),
    "sequence": ("string", "list"),
}
#: Options that only some classifiers take. The others refuse these, and "em" in `missing`,
_REFUSED = ("structure", "use_unlabelled", "pseudo_counts", "prior_model")
#: and ignore these with a notice, since one set of options may go to several classifiers.
_IGNORED = (
    "root",
    "search",
    "parent_weights",
    "max_parents",
    "order",
    "structure_score",
    "fixed",
    "hidden",
)
_ROUNDED = "told apart by their first 15 digits"


def resolve(options: Training, schema: Schema) -> Training:
    """The options with each column named as the input names it, and structs expanded."""
    _check_combination(options)
    resolved: dict = {}
    for name in ("features", "ignore", "update_by", *_KINDS_FOR_ROLE):
        if given := getattr(options, name):
            resolved[name] = tuple(field.name for field in schema.expand(given, flag(name)))
    schema.names_of(resolved.get("update_by", ()), "--update-by")
    for name in ("label", "weight", "root"):
        if (given := getattr(options, name)) is not None:
            resolved[name] = schema.require(given, flag(name)).name
    resolved["missing"] = {
        name if name == "*" else schema.require(name, "--missing").name: policy
        for name, policy in options.missing.items()
    }
    options, prepare = replace(options, **resolved), learner(options.classifier).prepare
    return prepare(options, schema) if prepare else options


def assign_roles(options: Training, schema: Schema) -> tuple[Column, ...]:
    """Every column of the input with its role, under options that are resolved."""
    if options.label is None and learner(options.classifier).needs_label:
        raise BayesError(f"The {options.classifier} classifier needs a label. Give --label.")
    given: dict[str, Role] = {}

    def give(name: str | None, role: Role, kinds: tuple[str, ...]) -> None:
        if name is None:
            return
        if given.setdefault(name, role) != role:
            raise BayesError(f'Column "{name}" is given as both {given[name]} and {role}.')
        schema.fields[name].check_kind(kinds, flag(role))

    give(options.label, "label", SIMPLE)
    give(options.weight, "weight", NUMBERS)
    for role, kinds in _KINDS_FOR_ROLE.items():
        for name in getattr(options, role):
            give(name, role, kinds)
    return tuple(_column(field, given, options, schema) for field in schema.fields.values())


def is_named(column: str, options: Training) -> bool:
    """Whether the user gave this column a role."""
    return any(column in getattr(options, role) for role in _KINDS_FOR_ROLE)


def ignored_options(options: Training) -> list[str]:
    """A notice for each option that is set, and that means nothing to this classifier."""
    takes, defaults = learner(options.classifier).takes, Training()
    return [
        f"{flag(name)} was ignored: it is for --classifier {takers(name)}."
        for name in _IGNORED
        if name not in takes and getattr(options, name) != getattr(defaults, name)
    ]


def rounding_notices(columns: Iterable[Column]) -> list[str]:
    return [
        f'Column "{column.name}" is a decimal whose values are {_ROUNDED}. If some differ only '
        "later, cast it to a string."
        for column in columns
        if column.note == _ROUNDED
    ]


def _is_too_fine(field: Field, kind: Kind) -> bool:
    return kind == "decimal" and getattr(field.type, "value_type", field.type).precision > 15


def _check_combination(options: Training) -> None:
    has_em = "em" in options.missing.values()
    given = {name: flag(name) for name in _REFUSED if getattr(options, name)}
    given |= {"em": "--missing em"} if has_em else {}
    for name, written in given.items():
        if name not in learner(options.classifier).takes:
            raise BayesError(
                f"{written} is not for the {options.classifier} classifier. "
                f"Use --classifier {takers(name)}."
            )
    if options.prior_strength is not None and not options.prior_model:
        raise BayesError("--prior-strength says what --prior-model is worth. Give that too.")
    if options.prior_strength == float("inf"):
        raise BayesError("--prior-strength is inf; expected a finite number of rows.")
    sources = [options.pseudo_counts, options.prior_model, has_em or options.use_unlabelled]
    if sum(map(bool, sources)) > 1:
        raise BayesError("--pseudo-counts, --prior-model and EM do not combine. Give one of them.")


def _column(field: Field, given: dict[str, Role], options: Training, schema: Schema) -> Column:
    name, kind = field.name, field.kind
    if given.get(name) in ("label", "categorical") or name in options.update_by:
        kind = exact_kind(field.type)
    if name in options.ignore and given.get(name) not in ("label", "weight"):
        return Column(name, kind, "left out", "named in --ignore")
    if name in given:
        may_merge = given[name] in ("label", "categorical") and _is_too_fine(field, kind)
        return Column(name, kind, given[name], _ROUNDED if may_merge else "")
    if options.features and name not in options.features:
        return Column(name, kind, "left out", "not named in --features")
    if not options.features and name in (*schema.partition_columns, *options.update_by):
        return Column(name, kind, "left out", "a partition column")
    field.check_readable()
    if kind in ORDERED:
        return Column(name, kind, learner(options.classifier).number_role)
    if kind in SIMPLE:
        return Column(name, kind, "categorical")
    why = "every value is missing" if kind == "null" else f"its type is {field.type}"
    return Column(name, kind, "left out", why)

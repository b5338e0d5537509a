"""Which column plays which role, from the schema and the options alone."""

import re
from collections.abc import Iterable
from dataclasses import replace

from bayes_spark.errors import BayesError
from bayes_spark.features.notation import at_width
from bayes_spark.features.parsing.conventions import FORM_OF
from bayes_spark.features.parsing.forms import Form
from bayes_spark.features.schema import (
    NUMBERS,
    ORDERED,
    SIMPLE,
    Column,
    Field,
    Notation,
    Role,
    Schema,
    exact_kind,
    source_of,
    value_type,
)
from bayes_spark.features.values import is_unsigned_64
from bayes_spark.learn.columns.notes import EMPTY, ITS_TYPE, ROUNDED, ROW_INDEX
from bayes_spark.learn.columns.time import uses_time, with_zone
from bayes_spark.learn.registry import learner, takers
from bayes_spark.options.declare import flag
from bayes_spark.options.training import Training

#: The roles whose columns the first pass counts by value.
PROFILED = ("categorical", "numeric", "gaussian")
#: Text may spell numbers or dates, which only its values can show.
_MAY_BE_ORDERED = ("string", *ORDERED)
_KINDS_FOR_ROLE: dict[Role, tuple[str, ...]] = {
    "categorical": SIMPLE,
    "numeric": _MAY_BE_ORDERED,
    "gaussian": _MAY_BE_ORDERED,
    "text": ("string", "list", "vector"),
    "sequence": ("string", "list"),
}
#: Options that only some classifiers take. The others refuse these, and "em" in `missing`,
_REFUSED = ("structure", "use_unlabelled", "pseudo_counts", "prior_model", "monotone", "scorecard")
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
    "time_column",
    "half_life",
)
_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")


def resolve(options: Training, schema: Schema) -> Training:
    """The options with each column named as the input names it, and structs expanded."""
    _check_combination(options)
    resolved: dict = {}
    for name in ("features", "ignore", "protected", "update_by", *_KINDS_FOR_ROLE):
        if given := getattr(options, name):
            resolved[name] = tuple(field.name for field in schema.expand(given, flag(name)))
    schema.names_of(resolved.get("update_by", ()), "--update-by")
    for name in ("label", "weight", "root", "time_column"):
        if (given := getattr(options, name)) is not None:
            resolved[name] = schema.require(given, flag(name)).name
    if options.entity:
        (resolved["entity"],) = schema.names_of([options.entity], "--entity")
        if resolved["entity"] in (resolved.get("label"), resolved.get("weight")):
            raise BayesError("--entity names the label or the weight. Name a column of ids.")
    resolved["missing"] = {
        name if name == "*" else schema.require(name, "--missing").name: policy
        for name, policy in options.missing.items()
    }
    for name in ("monotone", "cuts", "ordered"):
        given = getattr(options, name).items()
        resolved[name] = {schema.require(column, flag(name)).name: v for column, v in given}
    for name in resolved["ordered"]:
        schema.fields[name].check_kind(("string",), "--ordered")
    resolved["categorical"] = tuple(
        dict.fromkeys([*resolved.get("categorical", ()), *resolved["ordered"]])
    )
    options = _with_time(replace(options, **resolved), schema)
    prepare = learner(options.classifier).prepare
    return prepare(options, schema) if prepare else options


def assign_roles(options: Training, schema: Schema) -> tuple[Column, ...]:
    """Every column of the input with its role, under options that are resolved."""
    if options.label is None and learner(options.classifier).needs_label:
        raise BayesError(f"The {options.classifier} classifier needs a label. Give --label.")
    _check_protected(options)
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
    columns = tuple(_column(field, given, options, schema) for field in schema.fields.values())
    _check_constraints(columns, options)
    return tuple(with_zone(_as_written(c, schema, options), schema, options) for c in columns)


def columns_read(columns: Iterable[Column], options: Training) -> list[Column]:
    """Those that training and every update read."""
    always = (*options.update_by, options.time_column)
    return [column for column in columns if column.role != "left out" or column.name in always]


def is_named(column: str, options: Training) -> bool:
    """Whether the user gave this column a role, or an option that implies one."""
    named = (*_KINDS_FOR_ROLE, "cuts", "monotone")
    return any(column in getattr(options, option) for option in named)


def wants_numbers(column: str, options: Training) -> str:
    """The option that takes this column for numbers, if there is one."""
    asking = ("numeric", "gaussian", "cuts", "monotone")
    return next((option for option in asking if column in getattr(options, option)), "")


def number_role(column: str, options: Training) -> Role:
    if column in (*options.numeric, *options.gaussian):
        return "numeric" if column in options.numeric else "gaussian"
    return learner(options.classifier).number_role


def ignored_options(options: Training) -> list[str]:
    """A notice for each option that is set, and that means nothing to this classifier."""
    takes, defaults = learner(options.classifier).takes, Training()
    takes += ("time_column",) * bool(options.label_delay)
    return [
        f"{flag(name)} was ignored: it is for --classifier {takers(name)}."
        for name in _IGNORED
        if name not in takes and getattr(options, name) != getattr(defaults, name)
    ]


def _with_time(options: Training, schema: Schema) -> Training:
    """A date among the update keys is the time column, unless another is named."""
    if options.time_column is None:
        keys = [k for k in options.update_by if schema.fields[k].kind in ("date", "timestamp")]
        return replace(options, time_column=keys[0]) if keys and uses_time(options) else options
    schema.fields[options.time_column].check_kind(_MAY_BE_ORDERED, "--time-column")
    if options.time_column in (options.label, options.weight):
        raise BayesError(
            f'--time-column names "{options.time_column}", which is the label or the weight. '
            "Name the column that says when a row happened."
        )
    return options


def _check_protected(options: Training) -> None:
    """--cuts and --categorical may name a protected column, to say what its groups are."""
    uses = "features", "numeric", "gaussian", "text", "sequence", "monotone", "root", "time_column"
    for option in ("label", *uses):
        named = getattr(options, option) or ()
        for name in options.protected:
            if name in ([named] if isinstance(named, str) else named):
                raise BayesError(
                    f'{flag(option)} names "{name}", which is --protected, and so is never learned '
                    "from. Take it out of one of them."
                )


def _check_constraints(columns: Iterable[Column], options: Training) -> None:
    for column in columns:
        for option in ("cuts", "monotone"):
            if column.name not in getattr(options, option) or column.name in options.protected:
                continue
            is_text = (
                column.kind == "string"
                and column.provisional
                and column.name not in options.categorical
            )
            role = number_role(column.name, options) if is_text else column.role
            is_switch = option == "monotone" and (column.kind, role) == ("boolean", "categorical")
            is_switch |= (
                option == "monotone" and role == "categorical" and column.name in options.ordered
            )
            if role != "numeric" and not is_switch:
                found = f"left out: {column.note}" if role == "left out" else f"{role} here"
                raise BayesError(
                    f'{flag(option)} names "{column.name}", which is {found}; expected a '
                    f"number or a date that the {options.classifier} classifier cuts into bins. "
                    f"Name it in --numeric{' or --ordered' * (option == 'monotone')}, or take it "
                    f"out of {flag(option)}."
                )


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
    if options.scorecard:
        for name in ("text", "sequence", "gaussian", "max_parents", "bins", "calibrate"):
            if getattr(options, name):
                raise BayesError(
                    f"--scorecard gives each column points for a few bins of its own choice, which "
                    f"{flag(name)} does not allow. Leave one of them out."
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
    if is_unsigned_64(field.type) and name not in (options.label, *options.update_by):
        kind = "string" if given.get(name) == "categorical" or field.is_category else "decimal"
    if name in options.protected and given.get(name) != "weight":
        return Column(name, kind, "left out", "protected")
    if name in options.ignore and given.get(name) not in ("label", "weight"):
        return Column(name, kind, "left out", "named in --ignore")
    if name in given:
        role = "categorical" if kind == "string" and given[name] in PROFILED else given[name]
        is_too_fine = kind == "decimal" and value_type(field.type).precision > 15
        may_merge = is_too_fine and role in ("label", "categorical")
        return Column(name, kind, role, ROUNDED if may_merge else "", provisional=role in PROFILED)
    if options.features and name not in options.features:
        return Column(name, kind, "left out", "not named in --features")
    if not options.features:
        is_folder = name in schema.partition_columns and name != options.time_column
        if is_folder or name in options.update_by:
            return Column(name, kind, "left out", "a partition column")
        if _INDEX_NAME.fullmatch(name) and not wants_numbers(name, options):
            return Column(name, kind, "left out", ROW_INDEX)
    is_code = field.is_category and kind in NUMBERS and not wants_numbers(name, options)
    if kind in ORDERED and not is_code:
        return Column(name, kind, number_role(name, options), provisional=True)
    if kind in SIMPLE:
        return Column(name, kind, "categorical", provisional=True)
    dtype = "one that Arrow cannot hold" if field.fault else field.type
    why = EMPTY if kind == "null" else f"{ITS_TYPE}{dtype}"
    return Column(name, kind, "left out", why)


def _as_written(column: Column, schema: Schema, options: Training) -> Column:
    """The column with what its type and the options for reading say of its values."""
    if not columns_read([column], options):
        return column
    dtype, form = schema.fields[column.name].type, FORM_OF.get(column.kind)
    notation = replace(at_width(schema.notation(column.name), dtype), source=source_of(dtype))
    if column.kind != "string":
        decimal = notation.decimal if form is Form.NUMBER else None
        order = notation.date_order if form is Form.DATE else None
        notation = replace(notation, decimal=decimal, date_order=order)
    column = replace(column, may_be_codes=notation.digits and column.kind == "integer")
    return column if notation == Notation() else replace(column, notation=notation)

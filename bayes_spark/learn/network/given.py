"""Ties the variables of a network that the user gives to the columns of the training table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.encoding import Categories, Feature
from bayes_spark.features.schema import Column, Schema
from bayes_spark.features.values import text
from bayes_spark.learn.network.parameters import Outline
from bayes_spark.learn.task import Found, Task, told
from bayes_spark.model.blocks.network import Hidden, label_feature, state_names
from bayes_spark.network.columns import categories_for
from bayes_spark.network.variables import Variable, declare, definitions_of, position_of
from bayes_spark.options.declare import flag
from bayes_spark.options.training import Training


def prepare(options: Training, schema: Schema) -> Training:
    """Options that hold the network itself, under the input's names, and select its columns."""
    _check_combination(options)
    if options.network is None:
        return options
    variables = _declared(options)
    hidden = _named(options.hidden, variables, "--hidden")
    fixed = _fixed(options, variables)
    names = {v.name: v.name if v in hidden else _column_of(v, schema) for v in variables}
    if len(set(names.values())) < len(names):
        raise BayesError("Two variables of the network differ only in case. Rename one.")
    observed = [v for v in variables if v not in hidden and names[v.name] != options.label]
    if options.label and len(observed) + len(hidden) == len(variables):
        raise BayesError(
            f'The label "{options.label}" is not an observed variable of the network. '
            + suggest(options.label, [v.name for v in observed])
        )
    renamed = [
        Variable(
            names[v.name],
            v.states,
            tuple(map(names.__getitem__, v.parents)),
            v.table if v in fixed else None,
        )
        for v in variables
    ]
    stated = [names[v.name] for v in observed if v.states]
    stated = [name for name in stated if schema.fields[name].kind != "null"]
    return replace(
        options,
        network=definitions_of(renamed),
        # Supervised bins would drop a variable that tells of the label only through others.
        bins=options.bins or "quantile",
        fixed=tuple(names[v.name] for v in fixed),
        hidden=tuple(v.name for v in hidden),
        features=tuple(names[v.name] for v in observed),
        categorical=tuple(dict.fromkeys([*options.categorical, *stated])),
    )


def given_variables(task: Task) -> tuple[list[Outline], Found]:
    variables = _declared(task.options)
    position = {variable.name: v for v, variable in enumerate(variables)}
    outlines, found = [], Found()
    for variable in variables:
        feature, more = _feature(variable, task)
        found += more
        parents = tuple(position[parent] for parent in variable.parents)
        states = variable.states or state_names(feature)
        outlines.append(Outline(feature, states, parents, variable.table))
    return outlines, found


def _declared(options: Training) -> tuple[Variable, ...]:
    assert isinstance(options.network, Mapping), "`api` has read the file"
    return declare(options.network)


def _check_combination(options: Training) -> None:
    for name in ("fixed", "hidden") if options.network is None else ("structure", "order"):
        if getattr(options, name):
            need = "needs --network" if options.network is None else "cannot go with --network"
            raise BayesError(f"{flag(name)} {need}, which gives the whole structure.")


def _named(names: Sequence[str], variables: Sequence[Variable], named_by: str) -> list[Variable]:
    known = [variable.name for variable in variables]
    return [variables[v] for v in sorted({position_of(name, known, named_by) for name in names})]


def _fixed(options: Training, variables: Sequence[Variable]) -> list[Variable]:
    with_tables = [variable for variable in variables if variable.table is not None]
    if not options.fixed:
        return with_tables if len(with_tables) < len(variables) else []
    fixed = _named(options.fixed, variables, "--fixed")
    for variable in fixed:
        if variable not in with_tables:
            raise BayesError(f'--fixed names "{variable.name}", which has no table. Give it one.')
    return fixed


def _column_of(variable: Variable, schema: Schema) -> str:
    field = schema.find(variable.name)
    if field is None:
        raise BayesError(
            f'The network\'s variable "{variable.name}" is not a column of the input. '
            f"{suggest(variable.name, schema.fields)} If it is never observed, name it in --hidden."
        )
    return field.name


def _feature(variable: Variable, task: Task) -> tuple[Feature, Found]:
    name = variable.name
    if name in task.options.hidden:
        if not variable.states:
            raise BayesError(f'The hidden variable "{name}" has no states. List them.')
        return Hidden(name, len(variable.states)), Found()
    column = next(column for column in task.columns if column.name == name)
    if column.role == "label":
        own = label_feature(column, task.classes)
        return _stated(variable, column, own.values) if variable.states else own, Found()
    if variable.states and column.role == "categorical":
        stated = _stated(variable, column, task.profile.columns[name].values)
        return stated, Found(stated=[stated])
    for feature in task.features:
        if feature.column == name:
            return feature.grouped, Found()
    why = column.note or "it has no two categories or bins"
    unread = told("column", f'The network does not read the column "{name}": {why}.')
    return Hidden(name, len(variable.states) or 1), unread


def _stated(variable: Variable, column: Column, seen: pa.Array) -> Categories:
    feature = categories_for(column.name, column.kind, variable.states)
    if len(unknown := seen.filter(pa.array(feature.lookup(seen) == 0))):
        value = text(unknown.sort()[0].as_py())
        raise BayesError(
            f'Column "{column.name}" holds "{value}", which is not among its states in the '
            f"network. {suggest(value, variable.states)} Add the state, or mend those rows."
        )
    return feature

"""Cross-validation."""

from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import product
from typing import Any

import pyarrow as pa

from bayes_spark.api.history import open_tables
from bayes_spark.api.recipes import Drafter
from bayes_spark.api.train import network_states, training_hints, with_sources_read
from bayes_spark.errors import BayesError
from bayes_spark.features.schema import NUMBERS, SIMPLE, Schema
from bayes_spark.history.selection import SelectingSetup
from bayes_spark.learn.columns.time import uses_time
from bayes_spark.learn.registry import learner
from bayes_spark.learn.setup import Setup, prepare, shared_target
from bayes_spark.options.declare import build, build_all, flag, takes
from bayes_spark.options.evaluating import GRID, Candidates, Folding, Judging
from bayes_spark.options.history import Deriving
from bayes_spark.options.reading import Reading
from bayes_spark.options.training import Training
from bayes_spark.scoring.decisions import Costs
from bayes_spark.validation import cross_validation as plans
from bayes_spark.validation.comparison import Comparison
from bayes_spark.validation.folds import check_fold_count

_WAYS = ("fold_column", "group_column", "time_column")


@takes(Folding, Judging, Candidates, Deriving, Reading)
def cross_validate(data: Any, **options: Any) -> Comparison:
    """Train and judge on held-out folds. The options are those of `bayes-spark cross-validate`.

    `classifier`, `smoothing` and `smoothing_strength` may be lists; every combination is tried.
    """
    options = with_sources_read(options)
    # Training's `time_column` is one name, and that of the folds may be several.
    times = {"time_column": options.pop("time_column", None)}
    groups: list[type] = [Candidates, Deriving, Folding, Judging, Reading]
    grid, deriving, folding, judging, reading = build_all(groups, options)
    folding = replace(folding, time_column=build(Folding, times).time_column)
    _check(grid, folding, options)
    trainings = _trainings(grid, options)
    amounts = _amounts(judging)
    given = training_hints(trainings[0])
    categories = [*given.categories, *_split_by(folding)]
    hints = replace(given, categories=categories, numbers=[*given.numbers, *amounts])
    with open_tables(data, reading, hints) as tables:
        folding = _resolved(folding, tables.main.schema)
        timed = replace(trainings[0], time_column=next(iter(folding.time_column), None))
        drafter = Drafter.of(tables, timed, deriving)
        recipe = drafter and drafter.candidates()
        opened = tables.derive(recipe) if recipe and recipe.links else tables.main
        schema = opened.schema
        if drafter and recipe:
            trainings = [drafter.options_for(training, recipe) for training in trainings]
        setups = [_setup(training, folding, schema) for training in trainings]
        others = [*schema.names_of(amounts, "A cost", NUMBERS)]
        others += _split_by(folding) or _identifying(tables.main.schema)
        if recipe and recipe.links:
            setups = [SelectingSetup(**vars(setup), recipe=recipe) for setup in setups]
            others += [column.name for column in recipe.columns]
        kinds = {name: schema.fields[name].kind for name in others}
        kinds |= {c.name: c.kind for c in setups[0].columns if c.name in kinds}
        kinds |= schema.whole_decimals(filter(None, [folding.fold_column, *folding.time_column]))
        target = shared_target(setups, schema, network_states(setups[0].options), kinds)
        content = tuple(target.binding.fields)
        target = replace(target, binding=target.binding.with_columns(schema, amounts, "A cost"))
        result = opened.run(
            plans.cross_validate(setups, folding, judging, target.binding, content), target
        )
    return replace(result, input=opened.origin)


def _check(grid: Candidates, folding: Folding, given: dict[str, Any]) -> None:
    if grid.label is None:
        raise BayesError("Cross-validation needs a label. Give --label.")
    if len(ways := [flag(way) for way in _WAYS if getattr(folding, way)]) > 1:
        raise BayesError(f"{' and '.join(ways)} each decide the folds. Give one of them.")
    if folding.fold_column and given.get("folds") is not None:
        raise BayesError("Each value of --fold-column is a fold, so leave out --folds.")
    check_fold_count(folding.folds)


def _trainings(grid: Candidates, given: dict[str, Any]) -> list[Training]:
    declared = {field.name for field in fields(Training)}
    shared = {name: value for name, value in given.items() if name in declared}
    trainings = [
        build(Training, shared | dict(zip(GRID, values, strict=True)))
        for values in product(*(getattr(grid, name) or [None] for name in GRID))
    ]
    for training in trainings:
        learner(training.classifier)
    return trainings


def _amounts(judging: Judging) -> tuple[str, ...]:
    """The columns that costs depend on. The classes are not known yet, so any name will do."""
    tables = judging.costs.values() if isinstance(judging.costs, dict) else [judging.miss_cost]
    named = [name for table in tables if isinstance(table, Mapping) for name in table]
    costs = Costs.of(judging, ("", *named))
    return costs.columns if costs else ()


def _split_by(folding: Folding) -> list[str]:
    named = [folding.fold_column, *folding.group_column, *folding.time_column]
    return [name for name in named if name]


def _resolved(folding: Folding, schema: Schema) -> Folding:
    named = schema.names_of(filter(None, [folding.fold_column]), "--fold-column")
    return replace(
        folding,
        fold_column=next(iter(named), None),
        group_column=schema.names_of(folding.group_column, "--group-column"),
        time_column=schema.names_of(folding.time_column, "--time-column"),
    )


def _setup(options: Training, folding: Folding, schema: Schema) -> Setup:
    """As `train` would with this time column. A fold's or group's name is no evidence."""
    if schema.require(str(options.label), "--label").name in _split_by(folding):
        raise BayesError(f'The label "{options.label}" cannot decide the folds. Name another.')
    if len(folding.time_column) == 1 and uses_time(options):
        options = replace(options, time_column=folding.time_column[0])
    return prepare(options, schema, () if folding.time_column else _split_by(folding))


def _identifying(schema: Schema) -> list[str]:
    """Ignored columns count too: an id tells rows apart, and folds stay as features change."""
    return [f.name for f in schema.fields.values() if f.kind in SIMPLE and f.type != pa.uint64()]

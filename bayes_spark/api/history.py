"""Opens an input with the columns that a model's recipe derives."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from bayes_spark.api.engines import WhySpark
from bayes_spark.api.inputs import open_input
from bayes_spark.api.tables import Tables, hints_of
from bayes_spark.engine.runner import Input
from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.batch import Binding
from bayes_spark.features.recipe import Recipe
from bayes_spark.features.schema import Hints
from bayes_spark.model.model import Model, bind
from bayes_spark.options.reading import Reading


@contextmanager
def open_for(
    model: Model, data: Any, reading: Reading, hints: Hints, *, needs_spark: WhySpark = lambda _: ""
) -> Iterator[Input]:
    """As `open_input`, with those of the model's derived columns that `hints` expect."""
    check_related([model], reading)
    recipe = model.recipe and model.recipe.only(hints.expected or {})
    with open_tables(data, reading, with_keys(hints, recipe), needs_spark) as tables:
        lacking = [name for name in recipe.derived if not tables.has(name)] if recipe else []
        yield tables.derive(recipe.only(lacking)) if recipe and lacking else tables.main


@contextmanager
def open_for_each(
    models: Sequence[Model], data: Any, reading: Reading, hints: Hints
) -> Iterator[tuple[Input, list[Binding]]]:
    """The input for several models, and each one's binding.

    Two recipes may mean different things by one name, so all but the first use names of their own.
    """
    check_related(models, reading)
    for model in models:
        hints = with_keys(hints, model.recipe)
    with open_tables(data, reading, hints) as tables:
        opened, bindings = tables.main, []
        for place, model in enumerate(models):
            lacking = [name for name in model.derived if not tables.has(name)]
            aliases = {name: f"{name} #{place}" if place else name for name in lacking}
            if model.recipe and lacking:
                opened = tables.derive(model.recipe.only(lacking).renamed(aliases), opened)
            own = {name: kind for name, kind in model.features.items() if name not in aliases}
            binding = bind(model, opened.schema, own)
            fields = {name: opened.schema.fields[alias] for name, alias in aliases.items()}
            bindings.append(
                replace(binding, fields={**binding.fields, **fields}, kinds=model.features)
            )
        yield opened, bindings


@contextmanager
def open_tables(
    data: Any, reading: Reading, hints: Hints, needs_spark: WhySpark = lambda _: ""
) -> Iterator[Tables]:
    with open_input(data, reading, hints, needs_spark=needs_spark) as main, ExitStack() as stack:
        yield Tables(main, data, reading, hints, stack)


def with_keys(hints: Hints, recipe: Recipe | None) -> Hints:
    """A file that states no types is to give the recipe's columns as training had them."""
    if not (recipe and recipe.links):
        return hints
    own = hints_of(recipe.columns)
    expected = {**(own.expected or {}), **(hints.expected or {})}
    return replace(hints, expected=expected, notations={**own.notations, **hints.notations})


def check_related(models: Sequence[Model], reading: Reading) -> None:
    known = [name for model in models if model.recipe for name in model.recipe.tables]
    for name in reading.related.keys() - known:
        raise BayesError(
            f'--related names "{name}", and the model was trained with no such table. '
            + suggest(name, known)
        )

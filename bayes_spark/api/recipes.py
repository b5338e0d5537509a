"""Writes a new model's recipe: the candidates of each table, and then those worth keeping."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bayes_spark.api.sources import Studied, clock_of
from bayes_spark.api.tables import Tables, title
from bayes_spark.engine.plan import ask
from bayes_spark.engine.runner import MemoryInput, Target
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Binding
from bayes_spark.features.clock import UNMISTAKABLE
from bayes_spark.features.recipe import Link, Recipe
from bayes_spark.features.schema import NUMBERS, Column, Schema, fold
from bayes_spark.history.selection import earning, sample_of
from bayes_spark.learn.columns.time import uses_time
from bayes_spark.learn.setup import Setup, prepare
from bayes_spark.model.model import Model
from bayes_spark.model.notices import notices_of
from bayes_spark.options.history import OWN, Deriving, Related
from bayes_spark.options.training import Training


@dataclass
class Drafter:
    """`setup` is for the main table alone, and `options` may also name derived columns."""

    tables: Tables
    options: Training
    deriving: Deriving
    setup: Setup
    clock: Column | None
    notices: list[str] = field(default_factory=list)
    _dropped: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, tables: Tables, options: Training, deriving: Deriving) -> "Drafter | None":
        """None if nothing is to be derived."""
        if not (deriving.history or tables.reading.related):
            if deriving.history_windows:
                raise BayesError("--history-windows needs --history or --related. Give one.")
            return None
        if not options.label:
            raise BayesError("Derived features are chosen by the label. Give --label.")
        tables.pin()
        own: dict[str, Any] = {
            name: {n: v for n, v in getattr(options, name).items() if tables.has(n)}
            for name in ("monotone", "cuts", "missing")
        }
        own["ignore"] = tuple(n for n in options.ignore if " " not in n or tables.has(n))
        setup = prepare(replace(options, **own), tables.main.schema)
        named = setup.options.time_column
        keys = [named] if named else setup.options.update_by
        clocks = (clock_of(tables.main, name, options, "--time-column") for name in keys)
        clock = next((c for c in clocks if named or _is_surely_time(c)), None)
        if clock and clock.kind == "string" and not clock.time_spelling:
            raise BayesError(f'--time-column names "{named}", which holds no times. Name another.')
        return cls(tables, options, deriving, setup, clock)

    def candidates(self) -> Recipe:
        related = self.tables.reading.related
        links: list[Link] = []
        if OWN in related and (related[OWN].on or not self.deriving.history):
            raise BayesError(f'The name "{OWN}" is for --history. Give the related table another.')
        if self.deriving.history:
            if self.clock is None:
                raise BayesError("--history needs to know what is earlier. Give --time-column.")
            own = replace(related.get(OWN, Related()), on=self.deriving.history)
            data = self.tables.data if own.input is None else own.input
            related = related | {OWN: replace(own, input=data, time_column=self.clock.name)}
        for name, given in related.items():
            if given.input is None or not given.on:
                raise BayesError(
                    f'The related table "{name}" needs an input and a key, as in --related '
                    f"{name}=lake/{name}:customer_id:paid_at."
                )
            given = replace(given, windows=given.windows or self.deriving.history_windows)
            links += Studied(self.tables, self.setup, self.clock, name, given).links(self.notices)
        own_links = (link for link in links if link.source.name == OWN)
        spelt = {c.name: c for link in own_links for c in link.columns if c.kind in NUMBERS}
        read = (spelt.get(c.name, c) if c.kind == "string" else c for c in self.setup.read)
        numbers = (Column(c.name, "float", "numeric", notation=c.notation) for c in read)
        recipe = Recipe(self.clock, tuple(self._named_apart(links)), tuple(numbers), tuple(related))
        self._dropped = recipe.derived.keys() & set(self.options.ignore)
        return recipe.only(recipe.derived.keys() - self._dropped)

    def selected(self) -> Recipe:
        """Every candidate is derived for a sample of the rows, and only the kept ones for all."""
        recipe, main = self.candidates(), self.tables.main
        request = sample_of(self.setup, recipe)
        kinds = {name: main.schema.fields[name].kind for name in request.names}
        target = Target(Binding.of(main.schema, kinds), self.setup.options.label, None)
        drawn = replace(main, origin={}).run(ask(request), target, pins=False)
        if not (drawn.by_class and recipe.links):
            return recipe.only(())
        table, labels = drawn.rows()
        schema = Schema(table.schema, (), main.schema.notations, main.schema.zone)
        sample = self.tables.derive(recipe, MemoryInput(table, schema=schema))
        assert isinstance(sample, MemoryInput)
        setup = replace(self.setup, options=self.options)
        kept = recipe.only(earning(recipe, setup, sample.table, labels))
        offered, used = ({link.source.name for link in one.links} for one in (recipe, kept))
        for name in sorted(offered - used):
            self.notices.append(f"No feature from {title(name)} earned a place in the model.")
        return kept

    def options_for(self, options: Training, recipe: Recipe) -> Training:
        """The time column has served, even if the classifier has no use for it."""
        needs_time = uses_time(options) or options.label_delay or options.entity
        return replace(
            options,
            features=options.features and (*options.features, *recipe.derived),
            ignore=tuple(name for name in options.ignore if name not in self._dropped),
            time_column=options.time_column if needs_time else None,
        )

    def attached(self, model: Model, recipe: Recipe) -> Model:
        """The model with as much of the recipe as it, or an update of it, reads."""
        settled = model.settled.columns if model.settled else ()
        read = {*model.features, *(c.name for c in settled if c.role != "left out")}
        noted = (*model.noted, *notices_of("finding", dict.fromkeys(self.notices)))
        return replace(model, recipe=recipe.only(read), noted=noted).sealed()

    def _named_apart(self, links: Sequence[Link]) -> Iterator[Link]:
        """Values that differ only in case or punctuation would give two columns one name."""
        taken = {fold(name).replace(" ", "") for name in self.tables.main.schema.fields}
        for link in links:
            named = []
            for derived in link.derived:
                name, copies = derived.name, 1
                while (folded := fold(name).replace(" ", "")) in taken:
                    name = f"{derived.name} - {(copies := copies + 1)}"
                taken.add(folded)
                named.append(replace(derived, name=name))
            yield replace(link, derived=tuple(named))


def _is_surely_time(column: Column) -> bool:
    return column.kind in ("date", "timestamp") or column.time_spelling in UNMISTAKABLE

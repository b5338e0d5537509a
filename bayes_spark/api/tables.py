"""The main input and the sources of its history: opened, checked against it, and joined."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.api.addresses import absolute
from bayes_spark.api.inputs import open_input
from bayes_spark.engine.plan import Request, ask, together
from bayes_spark.engine.runner import Input, Target
from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.batch import Binding
from bayes_spark.features.clock import ZONES_APART, Clock
from bayes_spark.features.recipe import Link, Recipe
from bayes_spark.features.schema import Column, Field, Hints, Schema
from bayes_spark.features.zones import UTC
from bayes_spark.formats.local import LocalInput
from bayes_spark.formats.local_history import Post, answer_locally, with_answers
from bayes_spark.history.exchange import Exchange, Join, Teller
from bayes_spark.history.folders import Period
from bayes_spark.history.keys import bound, floored, key_kind, renamed, zone_of
from bayes_spark.history.moments import Cuts, Moments
from bayes_spark.history.survey import Extent, Survey
from bayes_spark.options.history import OWN, Related
from bayes_spark.options.reading import Reading
from bayes_spark.options.updating import REPEATED_CSV
from bayes_spark.storage.files import redacted

#: The rows of a range, which a task holds. Large tables have up to 32 times as many.
RANGE_ROWS = 2**18
_POINTS_IN_RANGE = 128
#: So many keys must be expected to match before it is a fault that none does.
_SURE_MATCHES = 20


def address_of(data: Any) -> str:
    """What a later run can open the data by, if anything. A password is never kept."""
    uri = os.fspath(data) if isinstance(data, str | os.PathLike) else ""
    if not uri or redacted(uri) != uri:
        return ""
    return uri if uri.startswith(("table:", "sql:")) else absolute(uri)


def measured(table: Input, binding: Binding, requests: Sequence[Request[Any]]) -> list[Any]:
    """In one pass, which leaves no trace in the input's origin."""
    plan = together(map(ask, requests))
    return replace(table, origin={}).run(plan, Target(binding, None, None), pins=False)


def title(name: str) -> str:
    return "the table of earlier rows" if name == OWN else f'the related table "{name}"'


def check_key(key: Column, main: Input, table: Input, name: str, on: str) -> Field:
    """The key in the other table. Digits in a CSV file have no type, and so match either."""
    ours = main.schema.require(key.name, f"The key of {title(name)}")
    if (theirs := table.schema.find(on)) is None:
        raise BayesError(
            f'There is no key "{on}" in {title(name)}. {suggest(on, table.schema.fields)}'
        )
    kinds = {key_kind(ours), key_kind(theirs)} - {"null"}
    is_untyped = "csv" in (main.origin.get("format"), table.origin.get("format"))
    if len(kinds) > 1 and not (is_untyped and kinds == {"string", "integer"}):
        raise BayesError(
            f'The key "{key.name}" is {ours.kind} in the input, and "{on}" is {theirs.kind} in '
            f"{title(name)}. Cast one of them, so that both have one type."
        )
    return theirs


@dataclass
class Tables:
    """The main input and the sources of its history, which stay open until `stack` closes."""

    main: Input
    data: Any
    reading: Reading
    hints: Hints
    stack: ExitStack
    _opened: dict[tuple[str, object], Input] = field(default_factory=dict)
    _is_pinned: bool = False

    def has(self, name: str) -> bool:
        return self.main.schema.find(name) is not None

    def pin(self) -> None:
        """A stream can be read only once."""
        if not self._is_pinned and isinstance(self.main, LocalInput) and self.main.is_costly:
            self.main = self.stack.enter_context(self.main.pinned(self.main.schema.arrow.names))
        self._is_pinned = True

    def open(self, name: str, data: Any, hints: Hints) -> Input:
        """All of a table's rows. One that is opened for training serves the whole run."""
        is_main = data is self.data or (address_of(data) or None) == address_of(self.data)
        is_whole = not (self.reading.where or self.reading.partition or self.hints.since)
        if is_main and is_whole and (name == OWN or not address_of(data)):
            return self.main
        if known := self._opened.get(place := (name, address_of(data) or id(data))):
            return known
        settings: dict[str, Any] = {"engine": self.reading.engine, "reader": self.reading.reader}
        settings |= {"engine": "spark"} if self.main.engine == "spark" else {}
        settings |= {n: getattr(self.reading, n) for n in (*REPEATED_CSV, "format") if is_main}
        try:
            opening = open_input(data, Reading(**settings), hints, is_main=False)
            table = self.stack.enter_context(opening)
        except BayesError as error:
            raise BayesError(f"In {title(name)}: {error}") from None
        if isinstance(table, LocalInput) and not isinstance(data, str | os.PathLike):
            table = self.stack.enter_context(table.pinned(table.schema.arrow.names))
        self.main.locations += table.locations
        if hints.expected is None or not isinstance(data, str | os.PathLike):
            self._opened[place] = table
        return table

    def extents(
        self, main: Input, clock: Column | None, keys: Sequence[Column]
    ) -> dict[Column, Extent]:
        keys = list(dict.fromkeys(keys))
        binding = bound(main.schema, filter(None, [clock]), (k.name for k in keys), "the input")
        surveys = [Survey(key, clock, _stride()) for key in keys]
        return dict(zip(keys, measured(main, binding, surveys), strict=True))

    def derive(self, recipe: Recipe, main: Input | None = None) -> Input:
        """The main input, or these rows of it, with the recipe's columns."""
        self.pin()
        main = main or self.main
        if getattr(self.data, "isStreaming", False) is True:
            raise BayesError(
                "This model derives features from other rows, which a stream cannot look up. Call "
                "it within foreachBatch, or give the stream the columns that `features` writes."
            )
        extents, joins = self.extents(main, recipe.clock, [link.key for link in recipe.links]), {}
        tellers = []
        for source in dict.fromkeys(link.source for link in recipe.links):
            links = {i: link for i, link in enumerate(recipe.links) if link.source == source}
            period = _period(list(links.values()), extents, recipe.clock)
            found = self._read(period, list(links.values()), main, extents)
            for place, (index, link) in enumerate(links.items()):
                points = [extents[link.key].points, *(part.extents[place].points for part in found)]
                joins[index] = Join(link, _cuts(link, Moments.joined(points)))
            own = {index: joins[index] for index in links}
            for part in found:
                after = max(np.nextafter(period.start, -np.inf), part.after)
                read = part.binding.fields
                able = {i: j for i, j in own.items() if all(c.name in read for c in j.link.columns)}
                until = period.end + period.ahead
                tellers.append((part.table, Teller(able, part.binding, after, until)))
        exchange = Exchange(recipe, tuple(joins[i] for i in sorted(joins)), _binding(main, recipe))
        derived = self._exchanged(main, exchange, tellers)
        plain = main.schema
        arrow = pa.schema([*plain.arrow, *exchange.fields], plain.arrow.metadata)
        schema = Schema(arrow, plain.partition_columns, plain.notations, plain.zone)
        return replace(derived, schema=schema, derived=(*main.derived, *recipe.derived))

    def _exchanged(self, main: Any, exchange: Exchange, tellers: Sequence[Any]) -> Input:
        if main.engine == "spark":
            from bayes_spark.spark.history import DerivedInput

            return main.recast(DerivedInput, main, exchange, tellers)
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="bayes-spark-")))
        post = Post(folder)
        post.send_from(main, exchange.binding.roots(), exchange.ask)
        if on_spark := [table for table, _ in tellers if table.engine == "spark"]:
            from bayes_spark.spark.history import answer_on_spark

            answer_on_spark(on_spark[0].spark, post, exchange, tellers)
        else:
            answer_locally(post, exchange, tellers)
        return with_answers(main, exchange, post, folder)

    def _read(
        self, needed: Period, links: Sequence[Link], main: Input, extents: Mapping[Column, Extent]
    ) -> list["_Part"]:
        """The tables that hold a source's rows, once they are known to suit the main rows."""
        source, start, end = needed.source, needed.start, needed.end
        given = self.reading.related.get(source.name, Related())
        silence = source.max_silence
        if given.max_silence and source.clock:
            silence = Clock.of(source.clock).length(given.max_silence, "max_silence")
        # A little more is read, to tell a quiet spell from the table's start or end.
        earliest = min(start - source.lull * (source.name == OWN), end - source.max_silence)
        period = replace(needed, start=earliest) if np.isfinite(source.max_silence) else needed
        columns = [*(c for link in links for c in link.columns), *filter(None, [source.clock])]
        keys = [renamed(link.key, link.on) for link in links]
        hints = replace(hints_of([*columns, *keys]), skips=period.skips, since=period.since)

        def part(data: Any, may_lack: bool = False) -> _Part:
            table, read = self.open(source.name, data, hints), columns
            if may_lack:  # The label of rows that are yet to be scored.
                read = [c for c in columns if c.role != "label" or table.schema.find(c.name)]
            for link in links:
                check_key(link.key, self.main, table, source.name, link.on)
            binding = bound(table.schema, read, (key.name for key in keys), title(source.name))
            if table is main and source.name == OWN:
                return _Part(table, binding, [extents[link.key] for link in links])
            sought = (tuple(extents[link.key].some_keys.tolist()) for link in links)
            surveys = [
                Survey(k, source.clock, _stride(), s) for k, s in zip(keys, sought, strict=True)
            ]
            return _Part(table, binding, measured(table, binding, surveys))

        other = given.input if given.input is not None else source.address or None
        if source.name == OWN:
            address = address_of(self.data)
            is_same = other is self.data or bool(address and address == address_of(other))
            own = part(self.data, may_lack=not is_same)
            is_whole = own.extents[0].first <= max(start, source.start) and given.input is None
            is_whole &= all(column.name in own.binding.fields for column in columns)
            if is_same or is_whole or start == np.inf:
                return [own]
            end = own.extents[0].first
        if other is None:
            lacks = "The input does not reach back far enough, or lacks the label. "
            raise BayesError(
                f"{lacks * (source.name == OWN)}The model needs {title(source.name)}, which "
                f"training had no address for. Give it as --related {source.name}=INPUT, or in "
                f'Python as related={{"{source.name}": table}}.'
            )
        found = part(other)
        last = found.extents[0].last
        if source.clock and np.isfinite(silence) and last < end - silence:
            words = Clock.of(source.clock).in_words
            ending = f"none after {words(last)}" if np.isfinite(last) else "none near them"
            raise BayesError(
                f"The input has rows of {words(end)}, and {title(source.name)} has {ending}, so "
                "their history would be missing. Bring it up to date, or name another with "
                f"--related {source.name}=INPUT. If it has really been quiet, set its max_silence."
            )
        if source.name == OWN:
            return [found, replace(own, after=last)]
        for link, extent in zip(links, found.extents, strict=True):
            share = max((s for window, s in link.matched if window <= link.reach), default=0)
            if share * len(extent.latest) >= _SURE_MATCHES and np.isneginf(extent.latest).all():
                raise no_match(link)
        return [found]


@dataclass(frozen=True)
class _Part:
    """A table of a source, with an extent for each link. Only its rows `after` a time count."""

    table: Input
    binding: Binding
    extents: Sequence[Extent]
    after: float = -np.inf


def no_match(link: Link) -> BayesError:
    return BayesError(
        f'The key "{link.key.name}" matches no "{link.on}" of {title(link.source.name)}. '
        "Check that it is the right table and key, and that both spell the key alike."
    )


def _stride() -> int:
    return max(RANGE_ROWS // _POINTS_IN_RANGE, 1)


def _cuts(link: Link, points: Moments) -> Cuts:
    """Each batch writes to every range, so a large table has larger ones."""
    step = RANGE_ROWS // _stride()
    cuts = Cuts.every(int(np.clip(points.tallies.sum() // 256, step, 32 * step)), points)
    return Cuts(cuts.keys, np.full(len(cuts.keys), -np.inf)) if link.lends else cuts


def _period(
    links: Sequence[Link], extents: Mapping[Column, Extent], clock: Column | None
) -> Period:
    """When the source's rows must be to matter to the main rows."""
    source, extent = links[0].source, extents[links[0].key]
    if source.clock is None:
        return Period(source, -np.inf, np.inf)
    if extent.first > extent.last:
        return Period(source, np.inf, -np.inf)
    # A row looks back from the start of its day or month, perhaps on the other table's clocks.
    zones = {zone_of(one) for one in (clock, source.clock) if one} - {"", UTC}
    may_shift = zones or (source.grain and clock and clock.kind == "timestamp")
    apart = ZONES_APART * bool(may_shift and (source.name, source.clock) != (OWN, clock))
    first = floored(np.array([extent.first - apart]), source.grain)[0] - apart
    return Period(source, first - max(link.reach for link in links), extent.last, apart)


def _binding(main: Input, recipe: Recipe) -> Binding:
    columns = [*recipe.own, *filter(None, [recipe.clock])]
    return bound(main.schema, columns, (link.key.name for link in recipe.links), "the input")


def hints_of(columns: Sequence[Column]) -> Hints:
    notations = {column.name: column.notation for column in columns if column.notation}
    spelt = {name for name, notation in notations.items() if notation.source == "text"}
    kinds: Any = {c.name: "string" if c.name in spelt else c.kind for c in columns}
    return Hints(kinds, notations=notations)

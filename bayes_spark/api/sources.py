"""Studies one table in training, up to the main table's last time, and proposes its links."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.api.tables import Tables, address_of, check_key, measured, no_match, title
from bayes_spark.engine.plan import Request
from bayes_spark.engine.runner import Input
from bayes_spark.errors import BayesError
from bayes_spark.features.batch import Batch
from bayes_spark.features.clock import Clock
from bayes_spark.features.notation import forms_of
from bayes_spark.features.recipe import Derived, Link, Source
from bayes_spark.features.schema import NUMBERS, SIMPLE, Column, Hints, Names, Notation, Schema
from bayes_spark.features.zones import UTC, wall_clock
from bayes_spark.history.candidates import Proposer, choose_windows, gaps_of, plain_name
from bayes_spark.history.folders import FindStrays, dating_keys
from bayes_spark.history.keys import (
    are_instants,
    bound,
    key_hashes,
    key_kind,
    renamed,
    shifted,
    times_of,
    zone_of,
)
from bayes_spark.history.survey import Draw, Extent, MeasurePace, Pace, Survey
from bayes_spark.learn.columns.roles import PROFILED
from bayes_spark.learn.columns.time import MAY_SPELL, TrySpellings, spelt_as, with_zone
from bayes_spark.learn.columns.written import Written, kind_for
from bayes_spark.learn.setup import Setup
from bayes_spark.options.history import OWN, Related
from bayes_spark.options.times import DAY
from bayes_spark.options.training import Training

_SAMPLE_ROWS = 20_000
_KEY_KINDS = ("string", *NUMBERS, "date")
#: A table has ended once it is silent for so many times its longest pause in training.
_PAUSES = 3


def clock_of(table: Input, name: str, options: Training, named_by: str) -> Column:
    (name,) = table.schema.names_of([name], named_by)
    kind = table.schema.fields[name].kind
    column = Column(name, kind, "numeric", notation=table.schema.notation(name))
    if kind in MAY_SPELL:
        binding = bound(table.schema, [column], (), "the input")
        column = spelt_as(column, *measured(table, binding, [TrySpellings(name)]))
    return with_zone(column, table.schema, options)


class Studied:
    """`now` is the main table's clock, and `clock` this table's."""

    def __init__(
        self, tables: Tables, setup: Setup, now: Column | None, name: str, given: Related
    ) -> None:
        self.tables, self.setup, self.now, self.name, self.given = tables, setup, now, name, given
        self.title = title(name)[0].upper() + title(name)[1:]
        pairs = [(key.partition("=")[0], key.rpartition("=")[2]) for key in given.on]
        kinds = {name: found.kind for name, found in tables.main.schema.fields.items()}
        hints = Hints(texts=[theirs for ours, theirs in pairs if kinds.get(ours) == "string"])
        self.table = tables.open(name, given.input, tables.hints if name == OWN else hints)
        self.keys = dict(self._key(*pair) for pair in pairs)
        self.clock = now if given.input is tables.data and name == OWN else self._clock()
        self.is_counter = bool(self.clock and Clock.of(self.clock).is_counter)

    def links(self, notices: list[str]) -> Iterator[Link]:
        schema, clock, keys = self.table.schema, self.clock, self.keys
        columns, timed = self._columns(), [clock] if clock else []
        extents = self.tables.extents(self.tables.main, self.now, list(keys))
        main = next(iter(extents.values()))
        if main.first > main.last:
            return
        until = main.last if clock else np.inf
        names = tuple(dict.fromkeys([*(c.name for c in (*columns, *timed)), *keys.values()]))
        binding = bound(
            schema, [*columns, *timed], names + schema.partition_columns, title(self.name)
        )
        folders = dating_keys(schema.partition_columns, clock) if clock else []
        own = {key: renamed(key, on) for key, on in keys.items()}
        sought = {key: tuple(extents[key].some_keys.tolist()) for key in keys}
        hour = 1 if self.is_counter else 3600
        requests: list[Request[Any]] = [
            Draw(names, names, _SAMPLE_ROWS, clock, until),
            *(Survey(own[key], clock, 2**30, sought[key], until) for key in keys),
            *(MeasurePace(own[key], clock, until, hour) for key in keys),
            *(FindStrays(some, column) for some in folders for column in timed),
        ]
        found = iter(measured(self.table, binding, requests))
        drawn, surveyed, paces = (
            next(found),
            [next(found) for _ in keys],
            [next(found) for _ in keys],
        )

        source = Source(self.name, address_of(self.given.input), clock)
        for (key, on), extent in zip(keys.items(), surveyed, strict=True):
            if extent.first > until:
                raise BayesError(f"{self.title} has no rows as early as the input's. Check it.")
            if np.isneginf(extent.latest).all():
                raise no_match(Link(source, key, on))
        sample, columns = self._read(drawn.rows()[0], columns, timed)
        times = times_of(sample, clock)
        source = self._timed(self._dated(source, sample), paces[0], surveyed[0].first)
        for some, strays in reversed(list(zip(folders, found, strict=True))):
            if strays.margins:
                source = replace(source, folder_keys=some, margins=strays.margins)
        for (key, on), extent, pace in zip(keys.items(), surveyed, paces, strict=True):
            link = Link(source, key, on, tuple(c for c in columns if c.role != "label"))
            subject = "rows" if self.name == OWN else self.name
            subject += f" of this {key.name}" * (self.name == OWN or len(keys) > 1)
            gaps = gaps_of(pace.moments)
            if self.name != OWN and not len(gaps) and pace.moments.tallies.max() == 1:
                yield _lending(link, subject, extent)
            elif clock and extent.last < until - source.max_silence:
                notices.append(self._ended(Clock.of(clock), extent.last, main.first))
            else:
                windows = self._windows(gaps, until - source.start)
                hashes = key_hashes(sample, own[key])[0]
                proposer = Proposer(subject, windows, gaps, self.is_counter, sample, hashes, times)
                yield from self._summing(_matching(link, extent, windows), proposer, columns)

    def _summing(self, link: Link, proposer: Proposer, columns: Sequence[Column]) -> Iterator[Link]:
        own = [c.name for c in self.setup.columns if c.role in PROFILED and c.kind in NUMBERS]
        if self.given.input is self.tables.data:  # Text that spells numbers does so on both sides.
            own += [column.name for column in link.columns if column.kind in NUMBERS]
        measures = (derived for c in link.columns for derived in proposer.of_column(c, own))
        yield replace(link, derived=(*proposer.of_rows(), *measures))
        delay = self.setup.options.label_delay
        for label in (column for column in columns if column.role == "label"):
            if self.clock and delay:
                lag = Clock.of(self.clock).length(delay, "--label-delay")
                proposer = replace(proposer, subject="settled " * bool(lag) + proposer.subject)
                derived = tuple(proposer.of_column(label, ()))
                yield replace(link, columns=(label,), derived=derived, lag=lag)

    def _key(self, ours: str, theirs: str) -> tuple[Column, str]:
        main = self.tables.main
        (ours,) = main.schema.names_of([ours], f"The key of {title(self.name)}", _KEY_KINDS)
        if ours == self.setup.options.label:
            raise BayesError(f'The label "{ours}" cannot be a key. Name another column.')
        if ours in self.setup.options.protected:
            raise BayesError(f'"{ours}" is --protected, so no feature may be derived by it.')
        markers = main.schema.notation(ours).null_values
        notation = Notation(markers) if markers else None
        key = Column(ours, key_kind(main.schema.fields[ours]), "left out", notation=notation)
        on = check_key(key, main, self.table, self.name, theirs)
        return replace(key, kind="string") if on.kind == "string" else key, on.name

    def _clock(self) -> Column | None:
        if not (name := self.given.time_column):
            return None
        if self.given.static:
            raise BayesError(f"{self.title} has a time_column, so it is not static. Give one.")
        if self.now is None:
            raise BayesError(
                f"{self.title} has a time column, so the input needs one too, to say which rows "
                "are earlier. Give --time-column."
            )
        named_by = f"The time_column of {title(self.name)}"
        clock = clock_of(self.table, name, self.setup.options, named_by)
        if clock.kind in ("string", "boolean", "null") and not clock.time_spelling:
            raise BayesError(f'{named_by}, "{name}", holds no times. Name another.')
        if Clock.of(self.now).is_counter != Clock.of(clock).is_counter:
            raise BayesError(
                f'Of "{self.now.name}" in the input and "{name}" in {title(self.name)}, one holds '
                "dates and the other plain numbers, so they cannot be compared. Convert one."
            )
        return clock

    def _columns(self) -> list[Column]:
        """Those that may be used. What training leaves out of the main table stays out."""
        options, schema = self.setup.options, self.table.schema
        names = schema.names_of(self.given.columns, f"`columns` of {title(self.name)}")
        skipped = [*self.keys.values(), *options.protected]
        skipped += [self.clock.name] if self.clock else []
        if not names:
            skipped += [*schema.partition_columns, *options.ignore, "__index_level_0__"]
        if not names and self.name == OWN:
            skipped += [c.name for c in self.setup.columns if c.role not in (*PROFILED, "label")]
        is_skipped, is_label = Names(set(skipped)).find, Names([str(options.label)]).find
        return [
            Column(n, kind, "label" if is_label(n) else "numeric", notation=schema.notation(n))
            for n in names or schema.fields
            if (kind := schema.fields[n].kind) in SIMPLE and not is_skipped(n)
        ]

    def _read(
        self, rows: pa.Table, columns: Sequence[Column], timed: Sequence[Column]
    ) -> tuple[Batch, list[Column]]:
        """The sample, and its columns with any text that spells numbers read as such."""
        schema, options, read = self.table.schema, self.setup.options, []
        (records,) = rows.combine_chunks().to_batches()
        for column in columns:
            name, notation = column.name, column.notation or Notation()
            if (column.kind, column.role) == (
                "string",
                "numeric",
            ) and name not in options.categorical:
                forms = forms_of(records[name].drop_null().unique(), notation)
                if (kind := kind_for(forms, "", notation)) in NUMBERS:
                    notation = Written({name: forms}).read(name, kind, notation)[1]
                    notation = replace(notation, source="text", lenient=True)
                    column = replace(column, kind="float", notation=notation)
            read.append(with_zone(column, schema, options))
        plain = Schema(rows.schema, (), schema.notations, schema.zone)
        return Batch(records, bound(plain, [*read, *timed], self.keys.values(), "it")), read

    def _dated(self, source: Source, sample: Batch) -> Source:
        """With its grain, and with a zone only if its times are instants."""
        if (clock := source.clock) is None or self.is_counter:
            return source
        times, zone = times_of(sample, clock), zone_of(clock) or self.setup.options.time_zone or UTC
        grain = "" if (times % DAY).any() else "D"
        if (self.name, clock) != (OWN, self.now):
            zone = zone if are_instants(sample, clock).any() and not grain else ""
            grain = "" if (shifted(times, wall_clock, zone) % DAY).any() else "D"
            clock = replace(clock, notation=replace(clock.notation or Notation(), zone=zone))
        grain = "M" if clock.time_spelling in ("months", "YYYYMM") else grain
        return replace(source, clock=clock, grain=grain)

    def _timed(self, source: Source, pace: Pace, start: float) -> Source:
        if source.clock is None:
            return source
        clock, given = Clock.of(source.clock), self.given.max_silence
        lull = float(np.diff(pace.hours).max(initial=1 if clock.is_counter else DAY))
        silence = clock.length(given, "max_silence") if given else _PAUSES * lull
        return replace(source, start=float(start), lull=lull, max_silence=silence)

    def _windows(self, gaps: np.ndarray, span: float) -> Sequence[float]:
        if self.clock:
            clock = Clock.of(self.clock)
            lengths = {clock.length(window, "--history-windows") for window in self.given.windows}
            return sorted(lengths) or choose_windows(gaps, span, clock.is_counter)
        are_dated = all(
            any(found.kind in ("date", "timestamp") for found in table.schema.fields.values())
            for table in (self.tables.main, self.table)
        )
        if not self.given.static and (self.now or are_dated):
            raise BayesError(
                f"{self.title} has several rows for a key and no time column, so a row might see "
                "its future. Give its time_column (NAME=INPUT:KEY:TIME). If all of it was known "
                "before any row of the input, say static = true (NAME=INPUT:KEY:static)."
            )
        return [np.inf]

    def _ended(self, clock: Clock, last: float, first: float) -> str:
        said = f"{self.title} ends at {clock.in_words(last)}, long before the input"
        advice = "Bring it up to date or, if it has really been quiet, set its max_silence."
        if last < first:
            raise BayesError(f"{said} begins. {advice}")
        return f"{said} does, and is left out. {advice}"


def _lending(link: Link, subject: str, extent: Extent) -> Link:
    lent = (
        Derived(plain_name(f"{c.name} in {subject}"), "lent", column=c.name, kind=c.kind)
        for c in link.columns
    )
    source = replace(link.source, max_silence=np.inf)
    return replace(_matching(link, extent, [np.inf]), source=source, derived=tuple(lent))


def _matching(link: Link, extent: Extent, windows: Sequence[float]) -> Link:
    latest = extent.latest
    shares = (float((np.isfinite(latest) & (latest >= extent.last - w)).mean()) for w in windows)
    return replace(link, matched=tuple(zip(windows, shares, strict=True)))

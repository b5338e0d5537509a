"""What must be known of the rows before they are learned: which are ripe, and which are copies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from bayes_spark.engine.classes import Classes
from bayes_spark.engine.plan import Plan, ask, done, together
from bayes_spark.errors import BayesError
from bayes_spark.features.clock import UNMISTAKABLE, Clock
from bayes_spark.features.schema import Column, Schema
from bayes_spark.learn.columns.time import with_time
from bayes_spark.learn.periods import CountTimes, latest, periods_of, words_of
from bayes_spark.learn.ripening import Ripe, check_finished, ripe_at, young_notice
from bayes_spark.learn.row_weights import sum_weights
from bayes_spark.learn.snapshots import SampleEntities, Snapshots, snapshots_in
from bayes_spark.learn.train import check_rows
from bayes_spark.metrics.lost_class import MOST_CLASSES
from bayes_spark.options.training import Training
from bayes_spark.stats.profile import Profile, ProfileColumns

_MOST_CLOCKS, _MOST_IDS = 3, 4
_MAY_BE_ID = ("string", "integer")
_MAY_BE_TIME = ("date", "timestamp", *_MAY_BE_ID)
_TIME = words_of("dt ds date day week month period time ts timestamp snapshot asof year")
#: A date with such a name is a fact about the entity, and not the time of the row.
_FACT = words_of(
    "last first prev previous next birth born dob since start end signup sign join joined open "
    "opened close closed due expiry expires hire earliest latest"
)
_ENTITY = words_of(
    "entity customer cust client user account acct member subscriber patient employee person "
    "borrower loan policy contract card device machine msisdn"
)
_ID = words_of("id key uuid guid no nbr num number code ref")


@dataclass(frozen=True)
class Watched:
    """The columns that may say when a row happened, and whom it is about, the likeliest first.

    They are looked at even if they are not learned from. `keys` are the time column and the keys.
    """

    clocks: tuple[Column, ...] = ()
    ids: tuple[Column, ...] = ()
    keys: tuple[str | None, ...] = ()

    @classmethod
    def of(cls, columns: Sequence[Column], options: Training, schema: Schema) -> "Watched":
        if not options.label:
            return cls()
        keys = (options.time_column, *options.update_by, *schema.partition_columns)
        usable = [
            (column, words_of(column.name))
            for column in columns
            if column.role not in ("label", "weight", "text", "sequence")
            and not schema.fields[column.name].fault
        ]
        clocks = [c for key in dict.fromkeys(keys) for c, _ in usable if c.name == key]
        clocks = [c for c in clocks if c.kind in _MAY_BE_TIME or c.name == options.time_column]
        if not options.time_column:
            dated = [(c, words) for c, words in usable if c not in clocks and not words & _FACT]
            clocks += [c for c, _ in dated if c.kind in ("date", "timestamp")]
            clocks += [c for c, words in dated if c.kind in _MAY_BE_ID and words & _TIME]

        def likelihood(column: Column, words: set[str]) -> int:
            is_apart = column.name in options.ignore or column is columns[0]
            return 2 * bool(words & _ENTITY) + 2 * bool(words & _ID) + is_apart

        taken = {*keys, *options.categorical, *options.numeric, *options.gaussian}
        ids = [(c, likelihood(c, words)) for c, words in usable if c.kind in _MAY_BE_ID]
        ranked = [c for c, n in sorted(ids, key=lambda each: -each[1]) if n and c.name not in taken]
        if options.entity is not None or not clocks:
            ranked = [column for column in columns if column.name == options.entity]
        return cls(tuple(clocks[:_MOST_CLOCKS]), tuple(ranked[:_MOST_IDS]), keys)


@dataclass(frozen=True, eq=False)
class Survey:
    """`periods` are when those of the time column start."""

    ripe: Ripe | None = None
    latest: float | None = None
    notices: Sequence[str] = ()
    snapshots: Snapshots | None = None
    periods: Sequence[float] = ()

    def before(self, start: float) -> "Survey | None":
        """For a model that is trained at this time, if it has any rows."""
        ripe = self.ripe
        if ripe and self.latest is not None:
            ripe = replace(ripe, until=start - (self.latest - ripe.until))
        known = sum(time < start and not (ripe and time > ripe.until) for time in self.periods)
        if snapshots := self.snapshots:
            snapshots = replace(snapshots, copies=min(snapshots.copies, known or np.inf))
        return None if ripe and not known else replace(self, ripe=ripe, snapshots=snapshots)


def survey(watched: Watched, columns: Sequence[Column], options: Training) -> Plan[Survey]:
    """In one pass. Refuses labels that look unfinished, unless their delay is stated."""
    if options.labels_lag and not options.label:
        raise BayesError("--label-delay says how long a label takes. Give --label too.")
    if options.label_delay and not options.labels_lag and not watched.ids:
        return Survey()
    names = tuple(column.name for column in watched.clocks)
    plans: list[Plan[Any]] = [
        together(ask(CountTimes(name, not options.labels_lag)) for name in names),
        together(ask(SampleEntities(c.name, str(options.label), names)) for c in watched.ids),
        sum_weights(options) if names else done(None),
    ]
    counted, samples, weights = yield from together(plans)
    read = [(t.read(c), t.profile) for c, t in zip(watched.clocks, counted, strict=True)]
    timed = [(*found, profile) for found, profile in read if found]
    clocks: list[Clock | None] = [clock for clock, _, _ in timed]
    each = (
        snapshots_in(sample, column.name, clock, bool(options.entity))
        for column, sample in zip(watched.ids, samples, strict=True)
        for clock in clocks or [None]
    )
    found = Survey(snapshots=next(filter(None, each), None))
    timed = [one for one in timed if _is_rows_time(one[0], options)]
    if timed:
        clock, histogram, profile = timed[0]
        times, counts = periods_of(histogram, clock)
        found = replace(found, periods=times.tolist())
        if options.label_delay is None and len(profile.classes) <= MOST_CLASSES:
            units = {c: weights.units[c] if weights else 1.0 for c in profile.classes}
            is_sure = clock.column in watched.keys
            suspects = profile.classes if is_sure else _suspects(counts, profile)
            check_finished(clock, times, counts, units, suspects)
    if not (options.labels_lag and options.label_delay):
        return found
    if not timed or (timed[1:] and clock.column not in options.update_by):
        check_rows((yield from ask(ProfileColumns())), options)
        yield from with_time(columns, [], replace(options, update_by=()))  # which names the cause
        raise BayesError("No row has a time, so --label-delay cannot tell which are ripe.")
    now = latest(histogram, clock)
    ripe = ripe_at(clock, now, options.label_delay)
    if histogram.low > ripe.until:
        raise BayesError(
            f'No label is final yet: "{clock.column}" runs from {clock.in_words(histogram.low)} to '
            f"{clock.in_words(now)}, and --label-delay is {options.label_delay}. Read older rows."
        )
    return replace(found, ripe=ripe, latest=now, notices=young_notice(ripe, histogram))


def _suspects(counts: np.ndarray, profile: Profile) -> Classes:
    """The classes that may be unfinished, by a date that may be no more than a telling feature.

    Rows go on arriving until a table ends, and an outcome that is awaited is a rare one or null.
    """
    sizes, waiting = counts.sum(axis=0), profile.unlabelled * counts.sum() / profile.rows
    last = sizes[-max(len(sizes) // 10, 3) :]
    if (last.sum() + waiting) / len(last) < sizes @ sizes / sizes.sum() / 4:
        return ()
    early = counts[:, : len(sizes) // 3 + 1].sum(axis=1)
    is_suspect = (early < 0.6 * early.sum()) | (waiting > last.sum())
    return tuple(compress(profile.classes, is_suspect))


def _is_rows_time(clock: Clock, options: Training) -> bool:
    """Plain numbers are times only if they are named so, or are a key that sounds so."""
    is_key = clock.column in options.update_by and words_of(clock.column) & _TIME
    is_time = clock.spelling in (*UNMISTAKABLE, "months", "YYYYMM") or bool(is_key)
    return clock.column == options.time_column if options.time_column else is_time

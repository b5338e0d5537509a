"""Keeps each partition's statistics while a model is trained or updated."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from bayes_spark import codec
from bayes_spark.engine.keyed import ByColumns, Keyed
from bayes_spark.engine.plan import Plan, Request, ask, merged
from bayes_spark.engine.transforms import Parts, Transformed
from bayes_spark.errors import BayesError
from bayes_spark.features.keys import Partitioning, PartitionKey
from bayes_spark.learn.subtotals import Run, split, subtotal_names, with_subtotals
from bayes_spark.learn.task import Kept
from bayes_spark.model.history import Packed, Partition
from bayes_spark.stats.narrowing import narrowed
from bayes_spark.stats.profile import ProfileColumns

FINGERPRINT = "fingerprint"


def _as_it_is(statistic: Any) -> Any:
    return statistic


class PartitionStatistics:
    """Answers a kept request from the new rows and the stored statistics of the other partitions.

    A partition that the new rows hold replaces the stored one; only the latest `window` count.
    One with no labelled rows takes no place in the window, unless the model `uses_unlabelled`.
    A run of partitions that has not changed is read from its stored subtotal, if that is whole.
    """

    def __init__(
        self,
        partitioning: Partitioning,
        history: Iterable[Partition] = (),
        window: int | None = None,
        uses_unlabelled: bool = False,
    ) -> None:
        self.partitioning, self.keys = partitioning, partitioning.names
        self.window = window
        self.uses_unlabelled = uses_unlabelled
        self._stored = {partition.key: partition for partition in history}
        self._new: dict[PartitionKey, dict[str, Any]] = {}
        stored = self._stored.values()
        self._subtotals = {packed.name: packed for part in stored for packed in part.subtotals}
        self._names = subtotal_names(list(stored))
        # Read only if they count, so that damaged ones can be replaced.
        self._opened: dict[Run, Mapping[str, Any] | None] = {}
        self._adopt: dict[str, Callable[[Any], Any]] = {"profile": _as_it_is}
        #: The latest kept request of each name.
        self.asked: dict[str, Request[Any]] = {}
        #: Whether the model is losing values, with the rows that had them.
        self.has_lost_values = False

    @property
    def counted(self) -> list[PartitionKey]:
        known = self.partitioning.in_order({*self._stored, *self._new}, surely=bool(self.window))
        if not self.window:
            return known
        places = [i for i, key in enumerate(known) if self.teaches(key)]
        return known[places[-self.window] :] if len(places) >= self.window else known

    @property
    def known(self) -> list[PartitionKey]:
        """Those that teach something, in the window or not."""
        return self.partitioning.in_order(filter(self.teaches, {*self._stored, *self._new}))

    @property
    def arrived(self) -> list[PartitionKey]:
        return self.partitioning.in_order(self._new)

    def teaches(self, key: PartitionKey) -> bool:
        """Whether the model learns anything from the partition's rows."""
        part = self._new[key]["profile"] if key in self._new else self._stored[key]
        return self.uses_unlabelled or part.rows > 0

    def has_changed(self, key: PartitionKey) -> bool:
        """Whether the new rows of a stored partition count otherwise than its old rows did."""
        with suppress(BayesError):
            old = self._stored[key].statistics()["profile"]
            return codec.digest(old) != codec.digest(narrowed(self._new[key]["profile"]))
        return True

    def only_repeat(self, history: Iterable[Partition]) -> bool:
        """Whether the partitions that count are those of `history`, with the very same rows."""
        if FINGERPRINT not in self._adopt or self.counted != [part.key for part in history]:
            return False
        with suppress(BayesError, KeyError):
            return all(
                self._stored[key].statistics()[FINGERPRINT] == self._new[key][FINGERPRINT]
                for key in self._new.keys() & set(self.counted)
            )
        return False

    def record(self, name: str, parts: Mapping[PartitionKey, Any]) -> None:
        if parts.keys() - self._new.keys():
            for key in self.partitioning.respelt(parts, self._stored):
                del self._stored[key]
        for key, statistic in parts.items():
            self._new.setdefault(key, {})[name] = statistic

    def revise(self, name: str, change: Callable[[Any], Any]) -> None:
        """Store the named statistic so changed. The change must leave it ready to merge."""
        self._adopt[name] = change
        self.change_new(name, change)

    def change_new(self, name: str, change: Callable[[Any], Any]) -> None:
        for statistics in self._new.values():
            statistics[name] = change(statistics[name])

    def total(self, name: str, adopt: Callable[[Any], Any] = _as_it_is) -> Any:
        """The named statistic of all the partitions that count, or None if none does."""
        counted = tuple(self.counted)
        return self._total(counted, name, adopt) if counted else None

    def resolve(self, request: Request[Any]) -> Plan[Any]:
        if not isinstance(request, Kept):
            if self.window and self._new.keys() - (counted := frozenset(self.counted)):
                request = Transformed(request, Parts(ByColumns(self.keys), counted))
            return (yield from ask(request))
        if not self.keys:
            return (yield from ask(request.request))
        wanted = {request.name: request.request}
        if self.window and not self._new:
            # The window needs the labels now, and the whole profile is not recorded yet.
            wanted["profile"] = ProfileColumns()
        answers = yield [Keyed(one, ByColumns(self.keys)) for one in wanted.values()]
        for name, by_key in zip(wanted, answers, strict=True):
            self.record(name, by_key.parts)
        self.asked[request.name] = request.request
        self._adopt.setdefault(request.name, request.request.adopt)
        return self.total(request.name, request.request.adopt)

    def history(self, afresh: bool = False) -> tuple[Partition, ...]:
        """`afresh` stores every partition again, under the values that the model has now.

        A request that `imputes` counts values that a partition's own rows lack, so it needs that
        whenever a value goes.
        """
        if not self.keys:
            return ()
        imputes = any(getattr(request, "imputes", False) for request in self.asked.values())
        afresh |= imputes and self.has_lost_values
        history = [
            Partition.of(key, self._new[key]["profile"].rows, narrowed(self._new[key]))
            if key in self._new
            else (self._renewed(key) if afresh else self._stored[key])
            for key in self.counted
        ]
        subtotals: dict[Run, Packed] = {}
        made: dict[Run, Any] = {}
        for run, name in subtotal_names(history).items():
            if self.window and run[0] == history[0].key:
                continue  # The next update would outdate it.
            if afresh or self._opened.get(run, ()) is None:
                totals = {n: self._total(run, n, adopt, made) for n, adopt in self._adopt.items()}
                made[run] = {n: s for n, s in totals.items() if getattr(s, "is_exact", True)}
                subtotals[run] = Packed.of(narrowed(made[run]), name)
            elif name in self._subtotals:
                subtotals[run] = self._subtotals[name]
        return with_subtotals(history, subtotals)

    def _renewed(self, key: PartitionKey) -> Partition:
        own = self._partition(key)
        statistics = {name: adopt(own[name]) for name, adopt in self._adopt.items()}
        return Partition.of(key, self._stored[key].rows, narrowed(statistics))

    def _total(
        self, run: Run, name: str, adopt: Callable[[Any], Any], made: Mapping[Run, Any] = {}
    ) -> Any:
        """`made` are subtotals that are not stored yet."""
        if len(run) == 1:
            return adopt(self._partition(run[0])[name])
        held = made.get(run) or self._subtotal(run) or {}
        if name in held:
            return adopt(held[name])
        return merged(self._total(part, name, adopt, made) for part in split(run))

    def _partition(self, key: PartitionKey) -> Any:
        if key not in self._new and (key,) not in self._opened:
            self._opened[key,] = self._stored[key].statistics()
        return self._new.get(key) or self._opened[key,]

    def _subtotal(self, run: Run) -> Mapping[str, Any] | None:
        if not self._new.keys().isdisjoint(run):
            self._opened[run] = None
        elif run not in self._opened:
            packed = self._subtotals.get(self._names.get(run, ""))
            self._opened[run] = packed.unpacked() if packed else None
        return self._opened[run]

"""Keeps each partition's statistics while a model is trained or updated."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from bayes_spark.engine.keyed import ByColumns, Keyed
from bayes_spark.engine.plan import Plan, Request, ask, merged
from bayes_spark.features.values import by_value
from bayes_spark.learn.task import Kept
from bayes_spark.model.history import Partition
from bayes_spark.stats.profile import ProfileColumns

PartitionKey = tuple[Any, ...]


class PartitionStatistics:
    """Answers a kept request from the new rows and the stored statistics of the other partitions.

    A partition that the new rows hold replaces the stored one; only the latest `window` count.
    One with no labelled rows takes no place in the window, unless the model `uses_unlabelled`.
    """

    def __init__(
        self,
        keys: tuple[str, ...],
        history: Iterable[Partition] = (),
        window: int | None = None,
        uses_unlabelled: bool = False,
    ) -> None:
        self.keys = keys
        self.window = window
        self.uses_unlabelled = uses_unlabelled
        self._stored = {partition.key: partition for partition in history}
        # Read only if they count, so that damaged ones can be replaced.
        self._old = cache(lambda key: self._stored[key].statistics())
        self._new: dict[PartitionKey, dict[str, Any]] = {}

    @property
    def counted(self) -> list[PartitionKey]:
        known = sorted({*self._stored, *self._new}, key=by_value)
        if not self.window:
            return known
        places = [i for i, key in enumerate(known) if self.teaches(key)]
        return known[places[-self.window] :] if len(places) >= self.window else known

    @property
    def arrived(self) -> list[PartitionKey]:
        return sorted(self._new, key=by_value)

    def teaches(self, key: PartitionKey) -> bool:
        """Whether the model learns anything from the partition's rows."""
        part = self._new[key]["profile"] if key in self._new else self._stored[key]
        return self.uses_unlabelled or part.rows > 0

    def record(self, name: str, parts: Mapping[PartitionKey, Any]) -> None:
        for key, statistic in parts.items():
            self._new.setdefault(key, {})[name] = statistic

    def parts(self, name: str) -> list[Any]:
        """The named statistic of each partition that counts."""
        return [(self._new.get(key) or self._old(key))[name] for key in self.counted]

    def resolve(self, request: Request[Any]) -> Plan[Any]:
        if not isinstance(request, Kept):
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
        parts = self.parts(request.name)
        return merged(map(request.request.adopt, parts)) if parts else None

    def history(self) -> tuple[Partition, ...]:
        if not self.keys:
            return ()
        return tuple(
            Partition.of(key, self._new[key]["profile"].rows, self._new[key])
            if key in self._new
            else self._stored[key]
            for key in self.counted
        )

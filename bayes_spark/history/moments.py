"""Sums over windows of time, as differences of running sums. Both engines run this.

The sums are of whole numbers, so a window's is exact, whatever came before or after it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np


def _pairs(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """Complex numbers sort by their real part, and then by their imaginary part."""
    pairs = np.empty(len(major), np.complex128)
    pairs.real, pairs.imag = major, minor
    return pairs


def in_order(keys: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The permutation that sorts by key and then by time."""
    order = np.argsort(keys)
    if not len(order):
        return order
    ordered, bits = keys[order], len(keys).bit_length()
    by_time = np.argsort(times, kind="stable")
    time_rank = np.empty(len(keys), np.int64)
    time_rank[by_time] = np.arange(len(keys))
    # Sorting plain integers is several times as fast as `lexsort`.
    ranks = np.cumsum(np.append(False, ordered[1:] != ordered[:-1])) << bits | time_rank[order]
    return by_time[np.sort(ranks) & (1 << bits) - 1]


@dataclass(frozen=True)
class Moments:
    """Pairs of a key's hash and a time, in order, with (tallies, moments) sums of their rows."""

    keys: np.ndarray
    times: np.ndarray
    tallies: np.ndarray

    @classmethod
    def of(
        cls, keys: np.ndarray, times: np.ndarray, tallies: np.ndarray | None = None
    ) -> "Moments":
        """Rows of one key and time become one moment. By default they are counted."""
        tallies = np.ones((1, len(keys)), np.int64) if tallies is None else tallies
        rows = cls(keys, times, tallies)[in_order(keys, times)]
        is_new = np.ones(len(keys), bool)
        is_new[1:] = (rows.keys[1:] != rows.keys[:-1]) | (rows.times[1:] != rows.times[:-1])
        if is_new.all():
            return rows
        first = np.flatnonzero(is_new)
        return cls(rows.keys[first], rows.times[first], np.add.reduceat(rows.tallies, first, 1))

    @classmethod
    def joined(cls, parts: Sequence["Moments"]) -> "Moments":
        columns = zip(*((part.keys, part.times, part.tallies) for part in parts), strict=True)
        return cls.of(*(np.concatenate(column, axis=-1) for column in columns))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray | slice) -> "Moments":
        tallies = self.tallies[:, rows] if isinstance(rows, slice) else self.tallies.take(rows, 1)
        return Moments(self.keys[rows], self.times[rows], tallies)


@dataclass(frozen=True)
class Cuts:
    """Points that cut the order of keys and times into ranges. Range r starts at cut r - 1."""

    keys: np.ndarray
    times: np.ndarray

    @classmethod
    def every(cls, step: int, sample: Moments) -> "Cuts":
        """So that a range has about `step` of the rows that the sample counts."""
        chosen = np.flatnonzero(np.diff(np.cumsum(sample.tallies[0]) // step)) + 1
        return cls(sample.keys[chosen], sample.times[chosen])

    def range_of(self, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        found = np.searchsorted(self.keys, keys)
        if len(self.keys):
            split = np.flatnonzero(self.keys.take(found, mode="clip") == keys)
            cuts = _pairs(np.searchsorted(self.keys, self.keys), self.times)
            found[split] = np.searchsorted(cuts, _pairs(found[split], times[split]), "right")
        return found

    def holds(self, number: int, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Whether each point is in this range, given that some point of its key is."""
        inside = np.ones(len(keys), bool)
        if number > 0:
            inside &= (keys != self.keys[number - 1]) | (times >= self.times[number - 1])
        if number < len(self.keys):
            inside &= (keys != self.keys[number]) | (times < self.times[number])
        return inside

    def deal(self, moments: Moments) -> Iterator[tuple[int, Moments]]:
        """Each range's moments. Where a cut splits a key, the range after it is also told of that
        key's earlier moments: the last as it is, and the others as one sum."""
        ranges = self.range_of(moments.keys, moments.times)
        starts = np.searchsorted(ranges, np.arange(len(self.keys) + 2))
        firsts = np.searchsorted(moments.keys, self.keys)
        for number in range(len(self.keys) + 1):
            start, stop = starts[number : number + 2]
            first = firsts[number - 1] if number else start
            if start - first > 1:
                total = moments.tallies[:, first : start - 1].sum(axis=1, keepdims=True)
                yield number, Moments(moments.keys[first : first + 1], np.array([-np.inf]), total)
            if (start := max(start - 1, first)) < stop:
                yield number, moments[start:stop]


class RunningSums:
    """The moments of one range. What all ranges say of a row adds up to its answer."""

    def __init__(self, moments: Moments, cuts: Cuts, number: int) -> None:
        self._cuts, self._number, self._times = cuts, number, np.append(moments.times, np.inf)
        is_new = np.append(True, moments.keys[1:] != moments.keys[:-1])
        self._keys, self._firsts = moments.keys[is_new], np.flatnonzero(is_new)
        self._bits = min(62 - len(self._keys).bit_length(), 52)
        finite = moments.times[np.isfinite(moments.times)]
        self._origin, self._span = finite.min(), np.ptp(finite) or 1.0
        self._places = np.append(self._place(np.cumsum(is_new) - 1, moments.times), 2**62)
        self._running = np.zeros((len(moments.tallies), len(moments) + 1), np.int64)
        np.cumsum(moments.tallies, axis=1, out=self._running[:, 1:])

    def _place(self, ranks: np.ndarray, times: np.ndarray) -> np.ndarray:
        """One integer that rises with the key's rank and the time. Close times may share it."""
        ticks = (times - self._origin).clip(0, self._span) * (2 ** (self._bits - 1) / self._span)
        return ranks << self._bits | ticks.astype(np.int64)

    def _before(self, ranks: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """The index of each key's first moment that is not before its limit."""
        places = self._place(ranks, limits)
        found = np.searchsorted(self._places, places)
        tied = np.flatnonzero(self._places.take(found) == places)
        while len(tied := tied[self._times[found[tied]] < limits[tied]]):
            found[tied] += 1
            tied = tied[self._places[found[tied]] == places[tied]]
        return found

    def sums(
        self, keys: np.ndarray, times: np.ndarray, wanted: Sequence[tuple[int, float | None]]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """For each wanted tally and window, its sum from `times` - window to just before `times`;
        the window None is the latest moment. Then the age of that moment, or 0 with none."""
        ranks = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        first, is_known = self._firsts.take(ranks), self._keys.take(ranks) == keys

        def before(limits: np.ndarray) -> np.ndarray:
            is_here = is_known & self._cuts.holds(self._number, keys, limits)
            return np.where(is_here, self._before(ranks, limits), first)

        end = before(times)
        starts = {
            window: np.maximum(end - 1, first) if window is None else before(times - window)
            for window in {window for _, window in wanted}
        }
        at_end = {tally: self._running[tally].take(end) for tally in {t for t, _ in wanted}}
        sums = [at_end[tally] - self._running[tally].take(starts[w]) for tally, w in wanted]
        return sums, np.where(end > first, times - self._times[end - 1], 0)

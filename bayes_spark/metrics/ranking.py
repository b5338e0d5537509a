"""How one class's probability ranks the rows: the source of both areas, the curves and lift.

Each probability has an order-preserving integer key. Low bits are dropped until the distinct
keys fit, so the result is exact for few scores and never depends on order or partitioning.
"""

from dataclasses import dataclass

import numpy as np

_HALF = np.float64(0.5).view(np.uint64)
_ONE = np.uint64(1)


@dataclass(frozen=True)
class Ranking:
    """`keys` ascend and lack their `shift` low bits; `counts` is (others and members, keys)."""

    keys: np.ndarray
    shift: int
    counts: np.ndarray
    limit: int

    @classmethod
    def of(
        cls, probability: np.ndarray, is_member: np.ndarray, weights: np.ndarray | None, limit: int
    ) -> "Ranking":
        # With membership in the lowest bit, unweighted rows need only a plain sort.
        marked = _keys(probability) << _ONE | is_member
        if weights is None:
            marked.sort()
        else:
            order = np.argsort(marked)
            marked, weights = marked[order], weights[order]
        members = (marked & _ONE).astype(np.float64)
        counts = np.stack([1 - members, members])
        if weights is not None:
            counts *= weights
        return cls(marked >> _ONE, 0, counts, limit).within(limit)

    def merge(self, other: "Ranking") -> "Ranking":
        shift = max(self.shift, other.shift)
        keys = np.concatenate(
            [part.keys >> np.uint64(shift - part.shift) for part in (self, other)]
        )
        order = np.argsort(keys, kind="stable")
        counts = np.hstack([self.counts, other.counts]).take(order, axis=1)
        return Ranking(keys[order], shift, counts, self.limit).within(other.limit)

    def within(self, limit: int) -> "Ranking":
        """Equal keys joined, and then neighbours, until at most `limit` remain."""
        limit = min(limit, self.limit)
        if not len(self.keys):
            return Ranking(self.keys, self.shift, self.counts, limit)
        differences = self.keys[1:] ^ self.keys[:-1]
        extra = 0
        if np.count_nonzero(differences) >= limit:
            extra = int(np.partition(differences, -limit)[-limit]).bit_length()
        starts = np.append(0, np.flatnonzero(differences >= np.uint64(1 << extra)) + 1)
        counts = np.add.reduceat(self.counts, starts, axis=1)
        return Ranking(self.keys[starts] >> np.uint64(extra), self.shift + extra, counts, limit)

    def descending(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each threshold from the highest down, and the weight of others and members at it."""
        others, members = self.counts[:, ::-1]
        return _probabilities(self.keys[::-1] << np.uint64(self.shift)), others, members

    @property
    def auc(self) -> float | None:
        """The chance that a member ranks above another row; a tie counts half."""
        others, members = self.counts
        pairs = others.sum() * members.sum()
        return float(members @ (np.cumsum(others) - others / 2) / pairs) if pairs else None

    @property
    def ks(self) -> float | None:
        """The widest gap between the members' and the others' distributions of the probability."""
        reached = np.cumsum(self.counts, axis=1)
        if not self.counts.any(axis=1).all():
            return None
        return float(np.abs(np.subtract(*reached / reached[:, -1:])).max())

    @property
    def average_precision(self) -> float | None:
        """The mean, over the members, of the precision at each one's own threshold."""
        others, members = self.counts[:, ::-1]
        if not members.any():
            return None
        return float(members @ (np.cumsum(members) / np.cumsum(others + members)) / members.sum())


def _keys(probability: np.ndarray) -> np.ndarray:
    """The bits of p below one half and of 1 - p above it, so that both ends are finely cut."""
    bits = np.minimum(probability, 1 - probability).view(np.uint64)
    return np.where(probability > 0.5, _HALF + _HALF - bits, bits)


def _probabilities(keys: np.ndarray) -> np.ndarray:
    nearer_end = np.minimum(keys, _HALF + _HALF - keys).view(np.float64)
    return np.where(keys > _HALF, 1 - nearer_end, nearer_end)

"""Where to cut a number into bins, given its counts by class at ascending values."""

import heapq
from math import log2

import numpy as np

#: The log likelihood ratio from which a value is odd. Chance gives it once in a million values.
_ODD = 12


def mdl_splits(counts: np.ndarray, max_bins: int) -> list[int]:
    """Fayyad and Irani's (1993) recursive splits of `counts`, (classes, values).

    Split `i` falls between values `i - 1` and `i`. Under the cap, the largest gains come first.
    """
    running = np.concatenate([np.zeros((len(counts), 1)), np.cumsum(counts, axis=1)], axis=1)
    candidates: list[tuple[float, int, int, int]] = []

    def consider(start: int, stop: int) -> None:
        if best := _best_split(running[:, start : stop + 1] - running[:, start, None]):
            heapq.heappush(candidates, (-best[0], start + best[1], start, stop))

    consider(0, counts.shape[1])
    splits: list[int] = []
    while candidates and len(splits) + 1 < max_bins:
        _, split, start, stop = heapq.heappop(candidates)
        splits.append(split)
        consider(start, split)
        consider(split, stop)
    return sorted(splits)


def quantile_splits(counts: np.ndarray, max_bins: int) -> list[int]:
    """Splits into bins of about equal weight. A few distinct values get a bin each."""
    weights = counts.sum(axis=0)
    if len(weights) <= max_bins:
        return list(range(1, len(weights)))
    running = np.cumsum(weights)
    splits: list[int] = []
    start = 0
    # Each bin takes its share of what is left, so one heavy value does not use up the bins.
    for bins_left in range(max_bins, 1, -1):
        used = running[start - 1] if start else 0.0
        gaps = np.abs(running[start:-1] - used - (running[-1] - used) / bins_left)
        if not len(gaps):
            break
        start += int(np.argmin(np.round(gaps / running[-1], 12))) + 1
        splits.append(start)
    return splits


def odd_splits(counts: np.ndarray, ranks: np.ndarray, most: int) -> np.ndarray:
    """Splits around the values, such as special codes, whose classes are unlike those of the rest
    of their sixteenth of the rows. `ranks` are the values' places among the rows, from 0 to 1."""
    parts = (ranks * 16).astype(int)
    near = np.array([np.bincount(parts, own) for own in counts])[:, parts] - counts + 0.5
    expected = near / near.sum(axis=0) * counts.sum(axis=0)
    ratios = counts.clip(1e-12) / expected.clip(1e-12)
    surprise = ((counts * np.log(ratios)).sum(axis=0) - len(counts)).round(6)
    odd = np.argsort(-surprise, kind="stable")[:most]
    odd = odd[surprise[odd] > _ODD]
    return np.union1d(odd, odd + 1)


def _best_split(running: np.ndarray) -> tuple[float, int] | None:
    """The bits saved and the place, if the best split pays for its own description."""
    whole, left = running[:, -1:], running[:, 1:-1]
    rows, places = float(whole.sum()), left.shape[1]
    if places == 0 or rows < 2:
        return None
    right = whole - left
    bits = _bits(left) + _bits(right)
    place = int(np.argmin(np.round(bits / rows, 12)))
    gain = float(_bits(whole)[0] - bits[place])

    def classes_and_entropy(side: np.ndarray) -> tuple[int, float]:
        return int((side > 1e-9).sum()), float(_bits(side)[0] / max(side.sum(), 1e-300))

    (k, entropy), (k_left, on_left), (k_right, on_right) = map(
        classes_and_entropy, (whole, left[:, [place]], right[:, [place]])
    )
    if k < 2:
        return None
    tables = log2(3**k - 2) - (k * entropy - k_left * on_left - k_right * on_right)
    return (round(gain, 6), place + 1) if gain > max(log2(rows - 1) + tables, 1e-9) else None


def _bits(counts: np.ndarray) -> np.ndarray:
    """Rows times class entropy, for each column of `counts`."""

    def n_log_n(n: np.ndarray) -> np.ndarray:
        return n * np.log2(np.maximum(n, 1e-300))

    return n_log_n(counts.sum(axis=0)) - n_log_n(counts).sum(axis=0)


def isotonic(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The nearest values that never fall along the last axis, for all lines at once.

    Each is the greatest, over the starts before it, of the least mean of a run that covers it.
    """
    found = np.full(values.shape, -np.inf)
    for start in range(values.shape[-1]):
        means = np.cumsum((values * weights)[..., start:], axis=-1) / np.cumsum(weights[start:])
        least = np.minimum.accumulate(means[..., ::-1], axis=-1)[..., ::-1]
        found[..., start:] = np.maximum(found[..., start:], least)
    return found

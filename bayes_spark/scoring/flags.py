"""The `flagged` column: the rows above a threshold, or exactly the highest few of a whole run.

Rows are ranked by their probability, then by a hash of their values, and last by their place in
the input. The cut in that order is found as in a radix select: tasks count the keys within a
range, with low bits dropped if there are too many to send, and the range narrows to one count.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_spark.engine.runner import Input
from bayes_spark.errors import BayesError
from bayes_spark.features.hashing import hash_rows
from bayes_spark.features.schema import SIMPLE
from bayes_spark.features.values import is_unsigned_64
from bayes_spark.model.model import Model
from bayes_spark.options.scoring import Scoring
from bayes_spark.scoring.scorer import Scored, Scorer, TaskResult

#: The most keys that all tasks together send in one pass.
MOST_KEYS = 2**23
_HIGHEST = 2**64 - 1


@dataclass(frozen=True)
class Flag:
    """Flags the rows whose keys reach `cut`: the bits of a probability, and perhaps a hash.

    `copies` is how many of the rows that equal the cut each task flags, if not all of them.
    `wanted` is how many rows that makes in all, under `top`.
    """

    positive: int
    cut: tuple[int, ...] = ()
    columns: tuple[str, ...] = ()
    copies: Mapping[int, int] | None = None
    wanted: int | None = None

    fields = (pa.field("flagged", pa.bool_()),)

    @classmethod
    def of(cls, model: Model, options: Scoring) -> "Flag":
        """Under `top`, the cut is left for `with_top` to find."""
        if options.threshold is not None and options.top is not None:
            raise BayesError("--threshold and --top both choose the rows to flag. Give only one.")
        positive = model.positive_index(options.positive)
        if positive is None:
            raise BayesError(
                f"The model has {len(model.classes)} classes. Name the one to flag with --positive."
            )
        if options.threshold is None:
            return cls(positive)
        return cls(positive, (int(np.float64(abs(options.threshold)).view(np.uint64)),))

    def arrays(self, scored: Scored) -> Sequence[pa.Array]:
        flagged, tied = self.split(scored)
        task = scored.task
        if self.copies is not None:
            tied = tied[: self.copies.get(task.number, 0) - task.flagged_copies]
            task.flagged_copies += len(tied)
        flagged[tied] = True
        task.flagged += int(flagged.sum())
        return [pa.array(flagged)]

    def split(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row is above the cut, and the positions of those that equal it."""
        above, tied = np.zeros(len(scored.batch), bool), np.arange(len(scored.batch))
        for level, cut in enumerate(map(np.uint64, self.cut)):
            keys = self.keys(scored, level, tied)
            above[tied[keys > cut]] = True
            tied = tied[keys == cut]
        return above, tied

    def keys(self, scored: Scored, level: int, rows: np.ndarray) -> np.ndarray:
        """A double that is not negative sorts as its bits do."""
        if level == 0 or not len(rows):
            return scored.posterior[self.positive].take(rows).view(np.uint64)
        return hash_rows(scored.batch.take(rows), self.columns)


def flag_of(scorer: Scorer) -> Flag | None:
    return next((output for output in scorer.outputs if isinstance(output, Flag)), None)


def with_top(scorer: Scorer, rows: Input, top: float | None) -> Scorer:
    """The scorer that flags the `top` of these rows, if that is asked for."""
    if top is None or (unset := flag_of(scorer)) is None:
        return scorer
    kept = [f for f in rows.schema.fields.values() if f.path[0] in scorer.kept.names]
    names = [field.name for field in kept if field.kind in SIMPLE and not field.fault]
    binding = scorer.binding.with_columns(rows.schema, names, "--top")
    # No number holds every unsigned id exactly.
    as_text = dict.fromkeys((f.name for f in kept if is_unsigned_64(f.type)), "string")
    kinds: Any = {**binding.kinds, **as_text, **scorer.binding.kinds}
    scorer = replace(scorer, binding=replace(binding, kinds=kinds))
    most = max(MOST_KEYS // rows.tasks, 2**8)

    def count(flag: Flag, low: int, high: int) -> dict[int, _Keys]:
        # The same columns as in the last pass give the same batches, and so the very same sums.
        return dict(rows.gather(scorer.roots, partial(_count, scorer, flag, low, high, most)))

    flag = _select(replace(unset, columns=tuple(scorer.binding.fields)), top, count)
    outputs = tuple(flag if output is unset else output for output in scorer.outputs)
    return replace(scorer, outputs=outputs)


def check_flagged(scorer: Scorer, tasks: Sequence[TaskResult]) -> None:
    if (flag := flag_of(scorer)) and flag.wanted not in (None, sum(t.flagged for t in tasks)):
        raise _changed_rows()


@dataclass(frozen=True)
class _Keys:
    """Distinct keys in ascending order, less their lowest `shift` bits, and their rows."""

    values: np.ndarray
    counts: np.ndarray
    shift: int = 0


def _select(flag: Flag, top: float, count: Callable[[Flag, int, int], dict[int, _Keys]]) -> Flag:
    low, high = 0, _HIGHEST
    by_task = count(flag, low, high)
    total = sum(int(keys.counts.sum()) for keys in by_task.values())
    left = min(round(top * total if top < 1 else top), total)
    flag = replace(flag, wanted=left)
    if not left:
        return replace(flag, cut=(_HIGHEST,))
    while True:
        keys = _joined(by_task.values())
        from_top = np.cumsum(keys.counts[::-1])
        rank = int(np.searchsorted(from_top, left))
        key, size = keys.values[-1 - rank], int(keys.counts[-1 - rank])
        left -= int(from_top[rank]) - size
        low, high = int(key) << keys.shift, ((int(key) + 1) << keys.shift) - 1
        if left == size:
            return replace(flag, cut=(*flag.cut, low))
        if low == high:
            flag, low, high = replace(flag, cut=(*flag.cut, low)), 0, _HIGHEST
        if len(flag.cut) == 2:
            held = np.array([own.counts[own.values == key].sum() for own in by_task.values()])
            copies = np.diff(np.minimum(np.cumsum(held), left), prepend=0)
            return replace(flag, copies=dict(zip(by_task, copies.tolist(), strict=True)))
        by_task = count(flag, low, high)
        if sum(int(own.counts.sum()) for own in by_task.values()) != size:
            raise _changed_rows()


def _changed_rows() -> BayesError:
    return BayesError(
        "--top reads the input more than once, and its rows changed in between. Nothing was "
        "changed. Run this again when nothing is writing to the input."
    )


def _count(
    scorer: Scorer,
    flag: Flag,
    low: int,
    high: int,
    most: int,
    task: int,
    batches: Iterator[pa.RecordBatch],
) -> tuple[int, _Keys]:
    held = [_Keys(np.zeros(0, np.uint64), np.zeros(0, np.int64))]
    for _, scored in scorer.scored(batches, TaskResult(task)):
        keys = flag.keys(scored, len(flag.cut), flag.split(scored)[1])
        keys = keys[(keys >= np.uint64(low)) & (keys <= np.uint64(high))]
        held.append(_Keys(*np.unique(keys, return_counts=True)))
        if sum(len(part.values) for part in held) > 2 * most:
            held = [_at_most(_joined(held), most)]
    return task, _at_most(_joined(held), most)


def _at_most(keys: _Keys, most: int) -> _Keys:
    while len(keys.values) > most:
        keys = _joined([keys], keys.shift + 4)
    return keys


def _joined(parts: Iterable[_Keys], shift: int = 0) -> _Keys:
    parts = list(parts)
    shift = max(shift, *(part.shift for part in parts))
    values = np.concatenate([part.values >> np.uint64(shift - part.shift) for part in parts])
    order = np.argsort(values, kind="stable")  # It merges sorted runs quickly.
    values, counts = values[order], np.concatenate([part.counts for part in parts])[order]
    starts = np.flatnonzero(np.diff(values, prepend=~values[:1]))
    return _Keys(values[starts], np.add.reduceat(counts, starts), shift)

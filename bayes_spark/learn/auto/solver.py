"""Fits a sum of tables to the rows in hand and to the sums of all others, one table at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayes_spark.learn.auto import constants, kernels
from bayes_spark.learn.auto.drift import Drift
from bayes_spark.learn.auto.kernels import F
from bayes_spark.learn.auto.overlap import Overlap
from bayes_spark.learn.auto.table import Table
from bayes_spark.stats.cell_sums import Cells, count_classes, find, occupied
from bayes_spark.stats.coded import Coded, Term, View, of
from bayes_spark.stats.kernel import log_softmax

#: The scores of many classes move at once, and two of them may speak of the same log odds.
_DAMPING = 1.3


@dataclass(eq=False)
class Fit:
    """`weights` are the rows' after fading, and `offsets`, (channels,), make up for classes that
    were drawn at different rates. A `variance` holds for every table, in place of its own. `given`
    are the sums of the rows that are not in hand."""

    views: Mapping[int, View]
    rows: Coded
    weights: np.ndarray
    offsets: np.ndarray
    variance: float | None = None
    given: Mapping[Term, Cells] = field(default_factory=dict)
    overlap: Overlap | None = None
    #: The variance of a row's score that is owed to tables which were removed for lack of evidence.
    omitted: float = 0.0
    tables: dict[Term, Table] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.channels, self.classes = len(self.offsets), max(len(self.offsets), 2)
        self.scores = self.offsets.astype(F)[:, None].repeat(len(self.rows), axis=1)
        self.errors, self.curvatures, self.variances = np.zeros((3, *self.scores.shape), F)
        # A row that stands for several observations has their squared pulls, not its sum's square.
        self.spreads = (1 / np.maximum(self.rows.copies, 1e-9)).astype(F)
        self.weights = self.weights.astype(F)
        self._pulls: np.ndarray | None = None
        self._refresh()

    def add(self, term: Term, start: float | np.ndarray = 0) -> Table:
        """The table starts from the anchors of its `given` sums, or else from `start`."""
        views, stored = of(self.views, term), self.given.get(term)
        keys, factors, size = self.rows.placed(views)
        keys, cells = occupied(keys, size)
        if stored:
            keys, own = np.sort(np.append(stored.keys, keys[find(stored.keys, keys) < 0])), keys
            cells, stored = np.searchsorted(keys, own).take(cells), _spread(stored, keys)
        means, doubts = np.zeros((2, self.channels, len(keys)), F)
        cells = cells.astype(np.uint16 if len(keys) <= 2**16 else np.uint32)
        table = self.tables[term] = Table(views, keys, cells, factors, stored, means, doubts)
        if table.spell:
            table.drift = Drift.of(keys, table.spell.size, is_level=len(term) == 1)
        if not term or table.is_offer:
            fixed = constants.WEIGHT_VARIANCE if term else constants.CONSTANT_VARIANCE
        else:
            fixed = self.variance or (stored.variance if stored else 0)
        table.variance, table.is_settled = fixed, bool(fixed)
        first = np.where(stored.sums[1] > 0, stored.sums[2], start) if stored else means + start
        if first.any():
            self._move(table, first, doubts)
        if self.overlap:
            self.overlap.join(table)
        return table

    def remove(self, term: Term) -> None:
        table = self.tables.pop(term)
        self._move(table, -table.means, np.zeros_like(table.doubts))

    def sweep(self, times: int) -> None:
        for table in [*self.tables.values()] * times:
            self.refit(table)

    def refit(self, table: Table) -> None:
        """One Newton step for its cells, under the prior variance that their sums make likely."""
        state = self.errors, self.curvatures, self.variances, self.weights, self.spreads
        sums = kernels.fitted_sums(table.cells, table.factors, state, table.means, table.doubts)
        if table.stored and self.overlap:
            sums[..., 0] += self.overlap.gradient(table)
            sums[..., 1:] += table.stored.sums[1, ..., None]
        means = table.means
        if table.is_offer:
            sums, means = sums.sum(axis=0, keepdims=True), means[:1]
        sums[..., 0] += sums[..., 1] * means
        drift = table.drift
        if drift and len(table.views) == 1:
            table.evidence = drift.choose_variances(sums)
        elif table.views:
            variances = np.array([table.variance]) if table.is_settled else constants.VARIANCES
            found = self._evidence(sums, drift.links[:, 0] if drift else None, variances)
            odds = np.exp(found - found.max())
            table.evidence, table.variance = found.max(), float(odds @ variances / odds.sum())
            if drift:
                drift.choose_persistence(sums, table.variance)
        if drift:
            target, doubts = drift.posterior(sums, means)
        else:
            freedom = constants.FREEDOM if table.views and not table.is_offer else np.inf
            target, doubts = kernels.heavy_tailed(sums, means, table.variance, freedom)
        if table.is_offer:
            step = np.broadcast_to((target.clip(0) - means).clip(-0.3, 0.3), table.means.shape)
            return self._move(table, step, np.zeros_like(table.doubts))
        step = (target - means) / (_DAMPING if self.channels > 1 else 1)
        return self._move(table, step.clip(-1, 1), doubts)

    def gain(self, term: Term, rows: int | None = None) -> float:
        """The evidence for a new table, in the first so many rows."""
        if self._pulls is None:
            self._pulls = np.empty((*self.errors.shape, 3), F)
            self._pulls[..., 0], self._pulls[..., 2] = self.errors, self.errors**2 * self.spreads
            self._pulls[..., 1] = self.weights / (1 / self.curvatures + self.variances)
        views = of(self.views, term)
        cells, factors, size = self.rows.placed(views, slice(rows))
        spells = views[-1].size if views[-1].kind == "spell" else 1
        if size > (room := 4 * len(cells) + 1000):
            # Cells that collide add noise, and the table is fitted exactly if it is taken.
            size = (room // spells | 1) * spells
            cells = (cells % size).astype(np.uint32)
        sums = kernels.candidate_sums(cells, factors, self._pulls, size)
        ways: list[np.ndarray | None] = [None]
        among = constants.VARIANCES[1::2].copy()
        if spells > 1:
            ways += [np.tile(constants.PERSISTENCES[0] * (np.arange(spells) > 0), size // spells)]
        return float(max(self._evidence(sums, links, among).max() for links in ways))

    def cells(self) -> int:
        return sum(table.means.size for table in self.tables.values())

    def finished(self) -> "Fit":
        """The fit without the tables that are hardly likelier than none, and never were.

        The level has several variances to choose, and so needs as much evidence as a table of
        several views. One that separates the classes has no curvature left to show its evidence."""
        self.sweep(constants.SWEEPS)
        needed = 1.25 * self.loss() + constants.LEAST_JOINT
        for term, table in list(self.tables.items()):
            least = constants.LEAST_JOINT if table.spell and not term[1:] else constants.LEAST_KEPT
            if table.evidence < least and not (table.stored and table.stored.sums[2].any()):
                means, rows = table.means, self.counts(table).sum(axis=0) + 1e-9
                doubt = float(table.doubts.mean(axis=0) @ rows / max(rows.sum(), 1e-9))
                self.remove(term)
                if self.loss() > needed:
                    self.add(term, means)
                else:
                    self.omitted += doubt
        self.sweep(constants.SWEEPS)
        return self

    def loss(self) -> float:
        """The log loss of the rows in hand."""
        own = log_softmax(self.by_class(self.scores))[self.rows.labels, np.arange(len(self.rows))]
        return -float(np.sum(own * self.weights, dtype=float))

    def by_class(self, scores: np.ndarray) -> np.ndarray:
        """With one channel, the other class has the score 0."""
        return scores if self.channels > 1 else np.concatenate([np.zeros_like(scores), scores])

    def counts(self, table: Table) -> np.ndarray:
        """The weight of all rows in each cell: (classes, cells)."""
        own = count_classes(table.cells, len(table.keys), self.rows, self.classes)
        return own + table.stored.counts if table.stored else own

    def _evidence(
        self, sums: np.ndarray, links: np.ndarray | None, among: np.ndarray
    ) -> np.ndarray:
        """The scores of many classes have one degree of freedom fewer than their number."""
        share = 1 if len(sums) == 1 else 1 - 1 / len(sums)
        return share * kernels.evidence(sums, links, among, constants.SANDWICH)

    def _move(self, table: Table, step: np.ndarray, doubts: np.ndarray) -> None:
        step, doubts = step.astype(F, order="C"), doubts.astype(F)
        change = doubts - table.doubts
        kernels.shift(table.cells, table.factors, step, self.scores, change, self.variances)
        table.means, table.doubts = table.means + step, doubts
        if self.overlap:
            self.overlap.shift(table, step)
        self._refresh()

    def _refresh(self) -> None:
        kernels.residuals(self.scores, self.rows.labels, self.weights, self.errors, self.curvatures)
        self._pulls = None


def _spread(cells: Cells, keys: np.ndarray) -> Cells:
    """The same sums over more keys."""
    places = find(cells.keys, keys)
    sums, counts = (
        np.concatenate([own, np.zeros((*own.shape[:-1], 1))], axis=-1).take(places, axis=-1)
        for own in (cells.sums, cells.counts)
    )
    return Cells(keys, sums, counts, cells.variance)

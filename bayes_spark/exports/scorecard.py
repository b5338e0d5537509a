"""A model of two classes as a scorecard: a CSV file of points, which add up to a row's score."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from itertools import product
from math import isfinite, log, prod

import numpy as np

from bayes_spark.errors import BayesError, listed
from bayes_spark.explanations.wording import feature_name, value_names
from bayes_spark.features.crossed import Crossed
from bayes_spark.features.encoding import Bins, Categories, Feature, Groups
from bayes_spark.features.schema import NUMBERS
from bayes_spark.formats.csv_output import guarded
from bayes_spark.limits import RARE_ROWS
from bayes_spark.model.block import Block
from bayes_spark.model.model import Model
from bayes_spark.model.tables import Table, tables_of
from bayes_spark.options.accepting import Guard
from bayes_spark.options.exporting import Exporting
from bayes_spark.stats.value_counts import add_columns

_HEADER = ("column", "bin", "from", "to", "rows", "observed_rate", "weight_of_evidence", "points")
#: As many rows as a spreadsheet holds.
_MOST_ROWS = 2**20 - 1
_RARE = f"(values with fewer than {RARE_ROWS} rows)"


def scorecard(model: Model, options: Exporting) -> str:
    """A row's score is `base_points` where the odds against `positive` are `base_odds`, and rises
    by `double_odds` each time that they double."""
    base_points, base_odds, step = options.base_points, options.base_odds, options.double_odds
    if len(model.classes) != 2:
        raise BayesError(
            f"A scorecard weighs one class against another, and this model has "
            f"{len(model.classes) if model.options.label else 'no'} classes. Train it on a label "
            "with two."
        )
    if not (isfinite(base_points) and 0 < base_odds < np.inf and 0 < abs(step) < np.inf):
        raise BayesError(
            f"--base-points, --base-odds and --double-odds are {base_points:g}, {base_odds:g} and "
            f"{step:g}; expected finite numbers, odds above 0, and a step that is not 0."
        )
    bad = model.positive_index(options.positive)
    assert bad is not None
    tables = _by_column([t for block in model.blocks for t in _characteristics(block)], model)
    _check(tables)
    hides = "rare-values" not in options.accept
    rare = {f: _rare_codes(f, model) for table in tables for f in table.features}
    options.guard(dict.fromkeys(fault for table in tables for fault in _unpooled(table, rare)))

    factor, totals = step / log(2), model.class_counts
    base = base_points + factor * (model.log_prior[1 - bad] - model.log_prior[bad] - log(base_odds))
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\r\n")
    writer.writerow(_HEADER)
    writer.writerow(["(base)", "", "", "", *_observed(totals, totals, bad), _number(base)])
    lines = {("(base)", "")}
    for table in tables:
        name = guarded(" & ".join(map(feature_name, table.features)))
        points = factor * (table.terms[1 - bad] - table.terms[bad])
        for words, cells in _lines(table, model.options.scorecard, rare if hides else {}):
            words, cell, counts = guarded(words), cells[0], table.counts
            if table.counts is not None:
                counts = np.sum([np.moveaxis(table.counts, 0, -1)[own] for own in cells], axis=0)
                # A table counts sampling weights in a unit of its own.
                counts = counts * (totals.sum() / table.counts.sum() if model.options.weight else 1)
            if (name, words) in lines:
                raise BayesError(
                    f'The scorecard would have two lines "{words}" under "{name}", which could not '
                    "be told apart. Rename one of those values or columns, and train again."
                )
            lines.add((name, words))
            figures = [*_edges(table.features, cell), *_observed(counts, totals, bad)]
            writer.writerow([name, words, *figures, _number(points[cell])])
    return out.getvalue()


def _unknown(feature: Feature) -> str:
    known = feature.categories if isinstance(feature, Groups) else feature
    return known.apart("(unknown)") if isinstance(known, Categories) else "(unknown)"


def _rare_codes(feature: Feature, model: Model) -> np.ndarray:
    """For each code, 0 too, whether its words would name a rare value."""
    if isinstance(feature, Crossed):
        pairs = zip((feature.first, feature.second), feature.pairs, strict=True)
        return np.append(False, np.logical_or(*(_rare_codes(f, model)[at] for f, at in pairs)))
    known = feature.categories if isinstance(feature, Groups) else feature
    if not isinstance(known, Categories):
        return np.zeros(feature.size + 1, bool)
    margin = next(m for m in model.margins if m.feature.column == known.column)
    is_rare = np.append(False, model.rare_values(margin))[known.translate(margin.feature)]
    return np.append(is_rare[: feature.size], False) if known is not feature else is_rare


def _unpooled(table: Table, rare: Mapping[Feature, np.ndarray]) -> Iterator[tuple[Guard, str]]:
    """Rare values can go unnamed only where they have the points of an unknown one."""
    points = table.terms[1] - table.terms[0]
    for axis, feature in enumerate(table.features):
        own = points.compress(rare[feature], axis)
        if not np.allclose(own, points.take([0], axis), rtol=0, atol=1e-9):
            yield (
                "rare-values",
                f'The scorecard would name values of "{feature_name(feature)}" that have fewer '
                f"than {RARE_ROWS} rows and points of their own, and so could give a person away. "
                "Train with --scorecard, which pools them.",
            )


def _lines(
    table: Table, is_short: bool, rare: Mapping[Feature, np.ndarray]
) -> Iterator[tuple[str, list[tuple[int, ...]]]]:
    """Each line's words and cells. In a short card, the values of a group share a line."""
    labels = [[_unknown(feature), *_names(feature)] for feature in table.features]
    hidden = [{*np.flatnonzero(rare.get(feature, False)).tolist()} for feature in table.features]
    for own, codes in zip(labels, hidden, strict=True):
        own[:] = [_RARE if code in codes else name for code, name in enumerate(own)]
    lines: dict[object, list[tuple[int, ...]]] = {}
    feature = table.features[0]
    is_grouped = is_short and isinstance(feature, Categories)
    for cell in product(*([*range(1, len(own)), 0] for own in labels)):
        may_join = (
            is_grouped and cell[0] not in (0, feature.missing_code) and cell[0] not in hidden[0]
        )
        place = tuple(-1 if code in own else code for code, own in zip(cell, hidden, strict=True))
        if not (
            is_short and isinstance(feature, Bins) and feature.missing_is_value and cell == (0,)
        ):
            lines.setdefault(table.terms[1, cell[0]] if may_join else place, []).append(cell)
    for cells in lines.values():
        words = [" & ".join(own[code] for own, code in zip(labels, c, strict=True)) for c in cells]
        if is_grouped:
            words = [
                json.dumps(w, ensure_ascii=False) if {*w} & {*';"'} or not w else w for w in words
            ]
        yield "; ".join(dict.fromkeys(words)), cells


def _names(feature: Feature) -> list[str]:
    if isinstance(feature, Crossed):
        return feature.paired(_names(feature.first), _names(feature.second))
    return feature.exact_ranges() if isinstance(feature, Bins) else value_names(feature)


def _characteristics(block: Block) -> list[Table]:
    if (tables := tables_of(block)) is None:
        columns = listed(block.columns)
        raise BayesError(
            f"A scorecard has fixed points for each bin, and this model's evidence from {columns} "
            "is no such table. Use --classifier auto, naive, selective or kdb, with no Gaussian, "
            "text or sequence column. For a short one, train with --scorecard."
        )
    return tables


def _by_column(tables: list[Table], model: Model) -> list[Table]:
    """One table for each column's values or ranges, in the model's order, and then the others."""
    alone: dict[str, list[Table]] = {}
    others = []
    for table in tables:
        if len(table.features) == 1 and isinstance(table.features[0], Bins | Categories | Groups):
            alone.setdefault(table.features[0].column, []).append(table)
        else:
            others.append(table)
    joined = [_joined(alone[name], model) for name in model.features if name in alone]
    return joined + sorted(others, key=lambda table: len(table.features))


def _joined(tables: list[Table], model: Model) -> Table:
    """A column's tables as one, which tells apart all that any of them does."""
    features = [table.features[0] for table in tables]
    finest = max(features, key=lambda feature: feature.size)
    if isinstance(finest, Bins):
        bins = [feature for feature in features if isinstance(feature, Bins)]
        cuts = tuple(sorted({cut for own in bins for cut in own.cuts}))
        finest = Bins(finest.column, cuts, finest.kind, any(own.missing_is_value for own in bins))
    terms = sum(table.terms[:, finest.translate(table.features[0])] for table in tables)
    counts = next(
        (t.counts for t in tables if t.features == (finest,) and t.counts is not None), None
    )
    margin = next(m for m in model.margins if m.feature.column == finest.column)
    if counts is None and set(getattr(finest, "cuts", ())) <= set(
        getattr(margin.feature, "cuts", ())
    ):
        counts = add_columns(margin.counts, margin.feature.translate(finest), finest.size + 1)
    return Table((finest,), np.asarray(terms), finest, counts)


def _check(tables: list[Table]) -> None:
    if (rows := sum(prod(table.terms.shape[1:]) for table in tables)) >= _MOST_ROWS:
        raise BayesError(
            f"The scorecard would have {rows:,} rows, and a spreadsheet holds {_MOST_ROWS:,}. "
            "Train with --scorecard."
        )
    for table in tables:
        if not np.isfinite(table.terms).all():
            raise BayesError(
                f'A value of "{table.features[-1].column}" rules a class out, so its points would '
                "be infinite. Train with another --smoothing."
            )


def _edges(features: tuple[Feature, ...], cell: tuple[int, ...]) -> list[str]:
    """A number is in a bin from the first figure up to, and not including, the second."""
    bins, code = features[0], cell[0]
    if len(cell) > 1 or not isinstance(bins, Bins) or bins.kind not in NUMBERS:
        return ["", ""]
    return ["", *map(repr, bins.cuts), "", ""][code - 1 : code + 1] if code else ["", ""]


def _observed(counts: np.ndarray | None, totals: np.ndarray, bad: int) -> list[str]:
    """Rows, their rate of the positive class, and ln(share of the others / share of that class)."""
    if counts is None or (rows := counts.sum()) < 1e-9 * totals.sum():
        return ["" if counts is None else "0", "", ""]
    # Half a row of each class keeps the weight finite where a bin has only one.
    shares = (counts + 0.5 * (not counts.all())) / totals
    return [_number(x) for x in (rows, counts[bad] / rows, log(shares[1 - bad] / shares[bad]))]


def _number(value: float) -> str:
    return f"{round(float(value), 6) + 0.0:.15g}"

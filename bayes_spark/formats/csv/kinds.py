"""Choose each column's type: the model's, that of its role, or the one that its values fit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.cells import missing_markers, read_cells
from bayes_spark.features.parsing.conventions import ruled_out
from bayes_spark.features.parsing.counts import FormCounts, are_names, infer_kind
from bayes_spark.features.parsing.forms import Form, has
from bayes_spark.features.schema import Hints, Kind, fold
from bayes_spark.network.columns import categories_for
from bayes_spark.options.reading import CsvOptions

_FRACTIONS = (Form.FRACTION_IF_POINT, Form.FRACTION_IF_COMMA)


@dataclass(frozen=True)
class Wanted(Hints):
    """Beside expected columns, the others are left as text."""

    inferred: Collection[str] = ()  # those others that are to be typed all the same
    folders: tuple[str, ...] = ()  # partition columns, whose values come from the path

    @property
    def known(self) -> list[str]:
        return list(self.expected or ())


def choose_kinds(
    names: Mapping[str, str], counts: Mapping[str, FormCounts], options: CsvOptions, wanted: Wanted
) -> dict[str, str]:
    inferred, categories, numbers, labels, texts = (
        set(map(fold, group))
        for group in (
            wanted.inferred,
            wanted.categories,
            wanted.numbers,
            wanted.labels,
            wanted.texts,
        )
    )
    states = {fold(name): values for name, values in wanted.values.items()}
    contrary = [sign for sign, _ in ruled_out(options).values()]
    kinds = {}
    for key, name in names.items():
        is_names = key in labels and _holds_names(counts[key])
        is_contrary = key in categories and any(map(counts[key].count, contrary))
        if wanted.expected is not None and name in wanted.expected:
            kinds[key] = wanted.expected[name].replace("decimal", "float")
        elif key in numbers and not counts[key].count(Form.DATE):
            kinds[key] = "integer"
        elif key in texts or is_names or is_contrary:
            kinds[key] = "string"
        elif wanted.expected is None or key in inferred:
            kind = infer_kind(counts[key], mixed=key in categories)
            if key in states and kind == "integer" and counts[key].count(*_FRACTIONS):
                kind = "float"
            kinds[key] = kind if key not in states or _can_hold(kind, states[key]) else "string"
        else:
            kinds[key] = "verbatim"
    return kinds


def spared_markers(
    counts: Mapping[str, FormCounts], options: CsvOptions, wanted: Wanted
) -> dict[str, tuple[str, ...]]:
    """By column, the markers of a missing value that are values there."""
    governed = set(map(fold, [*wanted.known, *wanted.texts]))
    spared: dict[str, tuple[str, ...]] = {
        key: ("NA",)
        for key, found in counts.items()
        if key not in governed and found.count(Form.NA) and found.holds_codes
    }
    markers = pa.array(filter(None, missing_markers(options.null_values)), pa.string())
    for name, values in wanted.values.items():
        key, known = fold(name), values.filter(pc.is_in(values, markers)).to_pylist()
        # By the model's values, so that a row's score does not depend on the rows beside it.
        has_na = name in wanted.known and key in counts and counts[key].count(Form.NA)
        spared[key] = (*known, "NA") if has_na and _are_codes(values) else tuple(known)
    return spared


def _holds_names(found: FormCounts) -> bool:
    """Whether any type but text would lose or change a label."""
    return bool(found.count(Form.NUMBER)) and are_names(found.styles)


def _can_hold(kind: Kind, states: pa.Array) -> bool:
    """Whether each of a variable's states is a value of this kind, and no two are the same."""
    try:
        categories_for("", kind, states.to_pylist())
    except BayesError:
        return False
    return True


def _are_codes(values: pa.Array) -> bool:
    flags = read_cells(values.drop_null()[:1000], None).flags
    return 2 * int(has(flags, Form.CAPITALS).sum()) > len(flags)

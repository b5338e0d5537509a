"""How many of a column's fields have each form, and the kind of column that this makes it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.parsing.cells import Readings
from bayes_spark.features.parsing.forms import Form, has, matches
from bayes_spark.features.parsing.numbers import UNITS
from bayes_spark.features.schema import Kind

_DECORATED, _EXPONENT = "decorated", "e"
_PLAIN = r"[-+]?\d+(?:[.,]\d+)?"
_SCIENTIFIC = r"-?\d(?:[.,]\d+)?[eE][-+]\d+|-?\d\.\d+E\d+"  # as programs write it, unlike 1E5
_UNSURE = (Form.UNSURE_POINT, Form.UNSURE_COMMA, Form.UNSURE_SLASHES, Form.UNSURE_DOTS)
_NOT_WORDS = (Form.MISSING, Form.NA, Form.DASH, Form.NUMBER, Form.DATE)


@dataclass(frozen=True)
class FormCounts:
    """The forms of one column's fields. They add."""

    rows: int
    counts: np.ndarray  # (forms,)
    variety: int  # one of 64 bits for each distinct number: tells a few codes from a measure
    word: str  # an example of a field that is no number or date, or ""
    unsure: str  # an example of one that has two readings, and its file, or ""
    styles: frozenset[str]  # in a column of labels, how its numbers, dates and booleans are spelt

    def merge(self, other: "FormCounts") -> "FormCounts":
        return FormCounts(
            self.rows + other.rows,
            self.counts + other.counts,
            self.variety | other.variety,
            min(filter(None, (self.word, other.word)), default=""),
            min(filter(None, (self.unsure, other.unsure)), default=""),
            self.styles | other.styles,
        )

    def count(self, *forms: Form) -> int:
        return sum(int(self.counts[form]) for form in forms)

    def strays(self, form: Form) -> int:
        """The fields that are neither of this form nor missing."""
        return self.rows - self.count(form, Form.MISSING, Form.NA, Form.DASH)

    @property
    def units(self) -> list[str]:
        return [symbol for form, symbol in UNITS.items() if self.count(form)]

    @property
    def holds_codes(self) -> bool:
        """Whether NA is Namibia or North America here: most other values are codes like it."""
        return 2 * self.count(Form.CAPITALS) >= self.rows - self.count(Form.MISSING, Form.NA) > 0


def count_forms(
    cells: Readings, columns: Iterable[np.ndarray], are_labels: Iterable[bool], place: str = ""
) -> list[FormCounts]:
    """For each column, given as positions in `cells`. `place` follows an example that is unsure."""
    combinations, combination_of = np.unique(cells.flags, return_inverse=True)
    bits = (combinations[:, None] >> np.arange(len(Form)) & 1).astype(np.int64)
    # Fibonacci hashing: the top six bits of the product choose one bit of 64.
    value = cells.numbers.by_mark["point"].view(np.uint64)
    hashed = (value ^ value >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58)
    variety = has(cells.flags, Form.NUMBER).astype(np.uint64) << hashed
    words, unsure = ~has(cells.flags, *_NOT_WORDS), has(cells.flags, *_UNSURE)

    def example(column: np.ndarray, wanted: np.ndarray, where: str = "") -> str:
        found = np.flatnonzero(np.bincount(column[wanted[column]]))
        return f'"{pc.min(cells.text.take(found)).as_py()[:60]}"{where}' if len(found) else ""

    def styles(column: np.ndarray) -> frozenset[str]:
        used = np.flatnonzero(np.bincount(column))
        return styles_of(cells.text.take(used), cells.flags[used])

    return [
        FormCounts(
            len(column),
            np.bincount(combination_of[column], minlength=len(combinations)) @ bits,
            int(np.bitwise_or.reduce(variety[column])),
            example(column, words),
            example(column, unsure, place),
            styles(column) if is_label else frozenset(),
        )
        for column, is_label in zip(columns, are_labels, strict=True)
    ]


def infer_kind(found: FormCounts, mixed: bool) -> Kind:
    """A column with a few strays keeps its type, so that they are reported and not learned."""
    if mixed and (found.unsure or len(found.units) > 1):
        return "string"
    kinds: dict[Form, Kind] = {
        Form.NUMBER: "integer",
        Form.DATE: "timestamp" if found.count(Form.TIME) else "date",
        Form.BOOLEAN: "boolean",
    }
    for form, kind in kinds.items():
        fitting, strays = found.count(form), found.strays(form)
        if not fitting or (form is Form.NUMBER and found.count(Form.CODE)):
            continue
        measure = form is Form.DATE or found.variety.bit_count() > 10
        few = strays * (9 if measure else 999) <= fitting or (strays == 1 and fitting >= 3)
        if not strays or (few and not mixed and form is not Form.BOOLEAN):
            return kind
    return "string"


def styles_of(text: pa.Array, flags: np.ndarray) -> frozenset[str]:
    """Spellings less their values: 7 gives "", 7.0 ".0", 7.25 ".99", 7.10 ".90" and True "Aa"."""
    numbers = text.filter(pa.array(has(flags, Form.NUMBER)))
    plain, scientific = matches(numbers, _PLAIN), matches(numbers, _SCIENTIFIC)
    others = text.filter(pa.array(has(flags, Form.DATE, Form.BOOLEAN)))
    return frozenset(
        _rewritten(numbers.filter(pa.array(plain)), {r"^[-+]?\d+(.*)": r"\1", r"[1-9]|0\B": "9"})
        + _rewritten(others, {r"\d": "9", "[a-z]+": "a", "[A-Z]+": "A"})
        + ([_EXPONENT] if scientific.any() else [])
        + ([] if (plain | scientific).all() else [_DECORATED])
    )


def are_names(styles: Collection[str]) -> bool:
    """Whether numbers in these styles say more than their values: 1-, 1E5, or 1.10 beside 1.1."""
    padded = any(len(style) > 2 and style.endswith("0") for style in styles)
    return _DECORATED in styles or (padded and len(set(map(len, styles))) > 1)


def may_merge(styles: Collection[str], numbers: bool) -> bool:
    """Whether two fields in these styles can have one value, as 1 and 1.0 or True and TRUE do."""
    if not numbers:
        return len(styles) > 1
    marks = {style[0] for style in styles if style}
    return len(marks) > 1 or ("" in styles and any(s.endswith(("0", _EXPONENT)) for s in styles))


def _rewritten(text: pa.Array, rules: dict[str, str]) -> list[str]:
    for pattern, replacement in rules.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text.unique().to_pylist()

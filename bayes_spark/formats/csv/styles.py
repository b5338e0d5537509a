"""Whether reading a column of labels as numbers, dates or booleans would merge two of them.

A field's style is its spelling less its value, so a column has few styles however long it is.
"""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.formats.csv.forms import Form, has, matches

_DECORATED, _EXPONENT = "decorated", "e"
_PLAIN = r"[-+]?\d+(?:[.,]\d+)?"
_SCIENTIFIC = r"-?\d(?:[.,]\d+)?[eE][-+]\d+|-?\d\.\d+E\d+"  # as programs write it, unlike 1E5


def styles_of(text: pa.Array, flags: np.ndarray) -> frozenset[str]:
    """7 gives "", 7.0 gives ".0", 7.25 gives ".99", 7.10 gives ".90" and True gives "Aa"."""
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

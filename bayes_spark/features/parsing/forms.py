"""What a field can be seen to be, before its column has a type."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

#: What may stand around a value and is no part of it.
PADDING = " \t\n\0\u00a0\u2007\u202f\u3000\u200b\ufeff"


class Form(IntEnum):
    """A bit in a field's flags. A field has as many as apply."""

    EMPTY = 0
    MISSING = 1  # empty, or a marker such as NULL
    NA = 2  # missing, unless its column holds codes such as US and DE
    DASH = 3  # such as - and None: a value among words, missing among anything else
    CAPITALS = 4  # such as US and EMEA
    BOOLEAN = 5
    NUMBER = 6
    CODE = 7  # a number with a leading zero, or with too many digits to be a quantity
    POINT = 8  # can only have a decimal point: 12.5 or 1,234,567
    COMMA = 9  # can only have a decimal comma
    UNSURE_POINT = 10  # 1.234
    UNSURE_COMMA = 11  # 1,234
    FRACTION_IF_POINT = 12
    FRACTION_IF_COMMA = 13
    DOLLAR = 14
    EURO = 15
    POUND = 16
    YEN = 17
    UNIT = 18  # 12 kg
    DATE = 19
    TIME = 20  # a date with a time other than midnight, or with a zone
    DAY_FIRST = 21  # 31/01/2026
    MONTH_FIRST = 22
    UNSURE_SLASHES = 23  # 01/02/2026
    UNSURE_DOTS = 24  # 01.02.2026
    PERCENT = 25
    BARE = 26  # a number other than 0 that is no percentage
    GROUPED = 27  # has commas, which can separate thousands
    DIGITS = 28  # a whole number as a program writes it
    ZONED = 29  # a time with a zone


def flag(form: Form, where: np.ndarray) -> np.ndarray:
    return where.astype(np.uint32) << np.uint32(form)


def has(flags: np.ndarray, *forms: Form) -> np.ndarray:
    return flags & np.uint32(sum(1 << form for form in forms)) != 0


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Where the whole text fits the pattern."""
    if not len(text):  # Arrow compiles a pattern at every call, which can take milliseconds.
        return np.zeros(0, bool)
    return pc.match_substring_regex(text, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def among(text: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    return pc.is_in(text, pa.array(words, pa.string())).to_numpy(zero_copy_only=False)

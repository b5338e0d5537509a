"""Every reading of a block's distinct fields, worked out once for all of its columns."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.parsing.conventions import FORM_OF, fractions
from bayes_spark.features.parsing.dates import MICROS_A_DAY, Dates, read_dates
from bayes_spark.features.parsing.forms import Form, among, flag, has, matches
from bayes_spark.features.parsing.numbers import Numbers, read_numbers
from bayes_spark.features.values import TYPES

MARKERS = ("?", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "(null)", "\\N", "NaN", "nan", "NaT")
DASHES = ("-", "--", ".", "\u2013", "\u2014", "None", "none", "Null", "na", "n.a.", "N/a", "NAN")
TRUE = ("true", "t", "yes", "y", "on", "1", "1.0", "wahr", "vrai", "verdadero")
FALSE = ("false", "f", "no", "n", "off", "0", "0.0", "falsch", "faux", "falso")


@dataclass(frozen=True)
class Readings:
    text: pa.Array
    flags: np.ndarray  # a bit for each Form
    numbers: Numbers
    dates: Dates

    def marked(self, null_values: tuple[str, ...] | None) -> "Readings":
        """With these values flagged as missing, and as nothing else. None is the usual ones."""
        markers = dict.fromkeys(missing_markers(null_values), 1 << Form.MISSING)
        if null_values is None:
            markers |= {"NA": 1 << Form.NA} | dict.fromkeys(DASHES, 1 << Form.DASH)
        markers[""] = 1 << Form.MISSING | 1 << Form.EMPTY
        which = pc.index_in(self.text, pa.array(markers, pa.string())).fill_null(-1).to_numpy()
        flags = self.flags.copy()
        flags[which >= 0] = np.array(list(markers.values()), np.uint32)[which[which >= 0]]
        return replace(self, flags=flags)


def missing_markers(null_values: tuple[str, ...] | None) -> tuple[str, ...]:
    """The text that means missing even among words."""
    if null_values is None:
        return (*MARKERS, "NA")
    # A column with fractions has -999 as -999.0. Three zeros could be a group of thousands.
    wholes = [m[1] for text in null_values if (m := re.fullmatch(r"(-?\d+)(\.00?)?", text))]
    return (*null_values, *(n + end for n in wholes for end in ("", ".0", ".00", ",0", ",00")))


def read_cells(text: pa.Array) -> Readings:
    numbers = read_numbers(text)
    words = ~has(numbers.flags, Form.NUMBER)
    dates = read_dates(text, words)
    flags = numbers.flags | dates.flags | flag(Form.ZONED, dates.zoned)
    words &= ~has(dates.flags, Form.DATE)
    some = text.filter(pa.array(words))
    flags[words] |= (
        flag(Form.BOOLEAN, among(pc.ascii_lower(some), ("true", "false")))
        | flag(
            Form.CAPITALS, matches(some, "[A-Z]{2}|EMEA|APAC|LATAM") & ~among(some, ("NO", "OK"))
        )
        | flag(Form.UNIT, matches(some, r"-?\d[\d.,]* ?[\pL°][\pL/²³]{0,7}"))
    )
    return Readings(text, flags, numbers, dates)


def typed_cells(cells: Readings, kind: str, spelling: str | None) -> tuple[pa.Array, np.ndarray]:
    """The fields as `kind`, and where one is neither that nor missing. An offset gives UTC."""
    flags = cells.flags
    missing = has(flags, Form.MISSING, Form.NA, Form.DASH)
    if kind == "boolean":
        lower = pc.ascii_lower(cells.text)
        values = among(lower, TRUE)
        valid = values | among(lower, FALSE)
    elif FORM_OF[kind] is Form.NUMBER:
        values, valid = _numbers(cells, kind, spelling or "point")
    else:
        values, valid = cells.dates.by_order[spelling or "dmy"], has(flags, Form.DATE)
        if kind == "date":
            values, valid = (
                (values // MICROS_A_DAY).astype(np.int32),
                valid & ~has(flags, Form.TIME),
            )
    return pa.array(values, TYPES[kind], mask=missing | ~valid), ~(valid | missing)


def _numbers(cells: Readings, kind: str, mark: str) -> tuple[np.ndarray, np.ndarray]:
    values, valid = cells.numbers.by_mark[mark], has(cells.flags, Form.NUMBER)
    if kind != "integer":
        return values, valid
    valid &= ~has(cells.flags, fractions(mark))
    whole = np.where(valid, values, 0).astype(np.int64)
    return np.where(cells.numbers.digits, cells.numbers.exact, whole), valid

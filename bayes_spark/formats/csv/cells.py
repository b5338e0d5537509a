"""Every reading of a block's distinct fields, worked out once for all of its columns."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.formats.csv.dates import Dates, read_dates
from bayes_spark.formats.csv.forms import Form, among, flag, has, matches
from bayes_spark.formats.csv.numbers import Numbers, read_numbers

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


def missing_markers(null_values: tuple[str, ...] | None) -> tuple[str, ...]:
    """The text that means missing even among words."""
    if null_values is None:
        return (*MARKERS, "NA")
    # A column with fractions has -999 as -999.0. Three zeros could be a group of thousands.
    wholes = [m[1] for text in null_values if (m := re.fullmatch(r"(-?\d+)(\.00?)?", text))]
    return (*null_values, *(n + end for n in wholes for end in ("", ".0", ".00", ",0", ",00")))


def read_cells(text: pa.Array, null_values: tuple[str, ...] | None) -> Readings:
    numbers = read_numbers(text)
    words = ~has(numbers.flags, Form.NUMBER)
    dates = read_dates(text, words)
    flags = numbers.flags | dates.flags
    some = text.filter(pa.array(words))
    flags[words] |= (
        flag(Form.BOOLEAN, among(pc.ascii_lower(some), ("true", "false")))
        | flag(
            Form.CAPITALS, matches(some, "[A-Z]{2}|EMEA|APAC|LATAM") & ~among(some, ("NO", "OK"))
        )
        | flag(Form.UNIT, matches(some, r"-?\d[\d.,]* ?[\pL°][\pL/²³]{0,7}"))
    )
    flags[among(text, missing_markers(null_values))] = 1 << Form.MISSING
    if null_values is None:
        flags[among(text, ("NA",))] = 1 << Form.NA
        flags[among(text, DASHES)] = 1 << Form.DASH
    flags[among(text, ("",))] = 1 << Form.MISSING | 1 << Form.EMPTY
    return Readings(text, flags, numbers, dates)

"""Numbers as they are written: either decimal mark, grouped thousands, signs and currencies."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.parsing.forms import Form, flag, has, matches

UNITS = {Form.DOLLAR: "$", Form.EURO: "€", Form.POUND: "£", Form.YEN: "¥", Form.PERCENT: "%"}

#: As programs write numbers, less those with two readings: 1.234, and codes such as 007.
_USUAL = r"-?(?:0|[1-9]\d{0,17})(?:\.(?:\d\d?|\d{4,}))?"
_MAYBE = r"[^A-Za-z]+(?:[eE][^A-Za-z]+)?|[-+]?(?i:inf|infinity)"
_GAP = "[ \u00a0\u202f\u2009'\u2019]"
_EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
_POINT = rf"-?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d\d\d?)*,\d{{3}})(?:\.\d+)?|\.\d+){_EXPONENT}|-?inf"
_COMMA = rf"-?(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?{_EXPONENT}|-?inf"
_DECORATED = rf"[-+(\x{{2212}}$€£¥ ]*[\d.,]+(?:{_GAP}\d{{3}})*(?:[.,]\d+)?{_EXPONENT}"
_DECORATED += rf"{_GAP}?[$€£¥%]?[-)]?|[-+]?(?i:inf|infinity)"
_ACCOUNTING_ZERO = rf"[$€£¥]{_GAP}*-|-{_GAP}*[$€£¥]"
_DECORATED += f"|{_ACCOUNTING_ZERO}"
_UNDRESS = (
    (f"^(?:{_ACCOUNTING_ZERO})$", "0"),
    (r"\x{2212}", "-"),
    (rf"[$€£¥]|{_GAP}|^\+", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*)-$", r"-\1"),
    (r"%$", "e-2"),
    (r"(?i)inf(inity)?", "inf"),
)


@dataclass(frozen=True)
class Numbers:
    """Arrays with one entry for each text; NaN where it is no number."""

    flags: np.ndarray
    by_mark: dict[str, np.ndarray]  # the value if the decimal mark is "point", or "comma"
    digits: np.ndarray  # where the text is bare digits, which a double might round
    exact: np.ndarray  # their int64 value


def read_numbers(text: pa.Array) -> Numbers:
    # One test spares the usual numbers all the others, and one more does the same for words.
    usual = matches(text, _USUAL)
    unusual = ~usual
    unusual[unusual] = matches(text.filter(pa.array(unusual)), _MAYBE)
    first, second = _read_usual(text.filter(pa.array(usual))), _read(text.filter(pa.array(unusual)))

    def join(of_usual: np.ndarray, of_unusual: np.ndarray, otherwise: float = 0) -> np.ndarray:
        everywhere = np.full(len(text), otherwise, of_usual.dtype)
        everywhere[usual], everywhere[unusual] = of_usual, of_unusual
        return everywhere

    return Numbers(
        join(first.flags, second.flags),
        {mark: join(first.by_mark[mark], second.by_mark[mark], np.nan) for mark in first.by_mark},
        join(first.digits, second.digits),
        join(first.exact, second.exact),
    )


def _read_usual(text: pa.Array) -> Numbers:
    value = text.cast(pa.float64()).to_numpy()
    digits = pc.find_substring(text, ".").to_numpy() < 0
    flags = flag(Form.NUMBER, np.ones(len(text), bool)) | flag(Form.POINT, ~digits)
    flags |= flag(Form.DIGITS, digits)
    return _numbers(text, flags, value, value, digits)


def _read(text: pa.Array) -> Numbers:
    flags = np.zeros(len(text), np.uint32)
    text = _undress(text, ~matches(text, r"-?\d+(?:\.\d+)?"), flags)
    as_point, as_comma = matches(text, _POINT), matches(text, _COMMA)
    point = _doubles(text, as_point, ((",", ""),))
    comma = _doubles(text, as_comma, ((".", ""), (",", ".")))
    point, comma = np.where(as_point, point, comma), np.where(as_comma, comma, point)
    number, unsure = as_point | as_comma, as_point & as_comma & (point != comma)
    for form, where in {
        Form.NUMBER: number,
        Form.CODE: number & matches(text, r"0\d.*|\d{19,}"),
        Form.POINT: as_point & ~as_comma,
        Form.GROUPED: as_point & matches(text, ".*,.*"),
        Form.COMMA: as_comma & ~as_point,
        Form.UNSURE_POINT: unsure & (np.abs(point) < np.abs(comma)),
        Form.UNSURE_COMMA: unsure & (np.abs(point) > np.abs(comma)),
    }.items():
        flags |= flag(form, where)
    return _numbers(text, flags, point, comma, matches(text, r"-?\d{1,18}"))


def _numbers(
    text: pa.Array, flags: np.ndarray, point: np.ndarray, comma: np.ndarray, digits: np.ndarray
) -> Numbers:
    """Adds the exact value of bare digits, and flags the fractions."""
    exact = np.zeros(len(text), np.int64)
    exact[digits] = text.filter(pa.array(digits)).cast(pa.int64()).to_numpy()
    for form, value in ((Form.FRACTION_IF_POINT, point), (Form.FRACTION_IF_COMMA, comma)):
        whole = digits | ((value == np.round(value)) & (np.abs(value) < 2**53))
        flags |= flag(form, has(flags, Form.NUMBER) & ~whole)
    flags |= flag(Form.BARE, has(flags, Form.NUMBER) & ~has(flags, Form.PERCENT) & (point != 0))
    return Numbers(flags, {"point": point, "comma": comma}, digits, exact)


def _undress(text: pa.Array, unusual: np.ndarray, flags: np.ndarray) -> pa.Array:
    """Rewrite such numbers as ($1 234) with digits, marks and a leading minus alone."""
    dressed = unusual.copy()
    dressed[unusual] = matches(text.filter(pa.array(unusual)), _DECORATED)
    if not dressed.any():
        return text
    some = text.filter(pa.array(dressed))
    for form, symbol in UNITS.items():
        flags[dressed] |= flag(form, matches(some, f".*[{symbol}].*"))
    for pattern, replacement in _UNDRESS:
        some = pc.replace_substring_regex(some, pattern, replacement)
    return pc.replace_with_mask(text, pa.array(dressed), some)


def _doubles(text: pa.Array, valid: np.ndarray, swaps: tuple[tuple[str, str], ...]) -> np.ndarray:
    some = text.filter(pa.array(valid))
    for old, new in swaps:
        some = pc.replace_substring(some, old, new)
    values = np.full(len(text), np.nan)
    values[valid] = some.cast(pa.float64()).to_numpy()
    return values

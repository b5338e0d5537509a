"""Numbers as they are written: either decimal mark, grouped thousands, signs and currencies."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_spark.features.parsing.forms import Form, flag, matches

CURRENCIES = {Form.DOLLAR: "$", Form.EURO: "€", Form.POUND: "£", Form.YEN: "¥"}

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
    # One cheap test spares a column of unique words all the others.
    maybe = matches(text, r"[^A-Za-z]+(?:[eE][^A-Za-z]+)?|[-+]?(?i:inf|infinity)")
    found = _read(text.filter(pa.array(maybe)))

    def spread(values: np.ndarray, otherwise: float = 0) -> np.ndarray:
        everywhere = np.full(len(text), otherwise, values.dtype)
        everywhere[maybe] = values
        return everywhere

    by_mark = {mark: spread(values, np.nan) for mark, values in found.by_mark.items()}
    return Numbers(spread(found.flags), by_mark, spread(found.digits), spread(found.exact))


def _read(text: pa.Array) -> Numbers:
    flags = np.zeros(len(text), np.uint32)
    plain = matches(text, r"-?\d+(?:\.\d+)?")
    if not plain.all():
        text = _undress(text, ~plain, flags)
    as_point, as_comma = matches(text, _POINT), matches(text, _COMMA)
    point = _doubles(text, as_point, ((",", ""),))
    comma = _doubles(text, as_comma, ((".", ""), (",", ".")))
    point, comma = np.where(as_point, point, comma), np.where(as_comma, comma, point)
    number, unsure = as_point | as_comma, as_point & as_comma & (point != comma)
    for form, where in {
        Form.NUMBER: number,
        Form.CODE: number & matches(text, r"0\d.*|\d{19,}"),
        Form.POINT: as_point & ~as_comma,
        Form.COMMA: as_comma & ~as_point,
        Form.UNSURE_POINT: unsure & (np.abs(point) < np.abs(comma)),
        Form.UNSURE_COMMA: unsure & (np.abs(point) > np.abs(comma)),
    }.items():
        flags |= flag(form, where)
    digits = matches(text, r"-?\d{1,18}")
    exact = np.zeros(len(text), np.int64)
    exact[digits] = text.filter(pa.array(digits)).cast(pa.int64()).to_numpy()
    for form, value in ((Form.FRACTION_IF_POINT, point), (Form.FRACTION_IF_COMMA, comma)):
        whole = digits | ((value == np.round(value)) & (np.abs(value) < 2**53))
        flags |= flag(form, number & ~whole)
    return Numbers(flags, {"point": point, "comma": comma}, digits, exact)


def _undress(text: pa.Array, unusual: np.ndarray, flags: np.ndarray) -> pa.Array:
    """Rewrite such numbers as ($1 234) with digits, marks and a leading minus alone."""
    dressed = unusual.copy()
    dressed[unusual] = matches(text.filter(pa.array(unusual)), _DECORATED)
    if not dressed.any():
        return text
    some = text.filter(pa.array(dressed))
    for form, symbol in CURRENCIES.items():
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

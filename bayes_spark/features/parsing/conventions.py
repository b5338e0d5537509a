"""The decimal mark, the order of day and month, and the unit: the forms that show or defy each."""

import numpy as np

from bayes_spark.features.parsing.forms import Form, has
from bayes_spark.features.parsing.numbers import UNITS
from bayes_spark.features.schema import NUMBERS, Notation

FORM_OF: dict[str, Form] = {
    "boolean": Form.BOOLEAN,
    "date": Form.DATE,
    "timestamp": Form.DATE,
    **dict.fromkeys(NUMBERS, Form.NUMBER),
}
EVIDENCE = {
    Form.NUMBER: {"point": Form.POINT, "comma": Form.COMMA},
    Form.DATE: {"dmy": Form.DAY_FIRST, "mdy": Form.MONTH_FIRST},
}
UNSURE = {
    Form.NUMBER: (Form.UNSURE_POINT, Form.UNSURE_COMMA),
    Form.DATE: (Form.UNSURE_SLASHES, Form.UNSURE_DOTS),
}
QUESTIONS = {
    Form.NUMBER: "whose mark may stand before decimals or between thousands. "
    "Pass --decimal point or --decimal comma.",
    Form.DATE: "which may have the day or the month first. "
    "Pass --date-order dmy or --date-order mdy.",
}


def convention(notation: Notation, form: Form | None) -> str | None:
    return notation.decimal if form is Form.NUMBER else notation.date_order


def fractions(decimal: str | None) -> Form:
    return Form.FRACTION_IF_COMMA if decimal == "comma" else Form.FRACTION_IF_POINT


def ruled_out(given: Notation, only: Form | None = None) -> dict[Form, str]:
    """The forms that contradict the options, each with what is wrong with it."""
    return {
        sign: f"contradicts --{'decimal' if form is Form.NUMBER else 'date-order'} {chosen}"
        for form, signs in EVIDENCE.items()
        if only in (None, form) and (chosen := convention(given, form))
        for each, sign in signs.items()
        if each != chosen
    }


def other_units(unit: str) -> dict[Form, str]:
    """The same for numbers in this unit. Among percentages, a bare 1 could be 1% or 100%."""
    wrong = {form: f"is in {each}" for form, each in UNITS.items() if unit not in ("", each)}
    wrong |= {Form.BARE: "has no % sign"} if unit == "%" else {}
    return {form: f"{fault}, and training had {unit}" for form, fault in wrong.items()}


def unsettled(flags: np.ndarray, form: Form, chosen: str | None) -> np.ndarray:
    """The fields that have two readings, if nothing chooses one or other fields defy the choice."""
    usual = chosen or next(iter(EVIDENCE[form]))
    if has(flags, *(sign for each, sign in EVIDENCE[form].items() if each != usual)).any():
        return has(flags, *UNSURE[form])
    return has(flags, Form.UNSURE_COMMA if form is Form.NUMBER else Form.UNSURE_SLASHES) & (
        not chosen
    )

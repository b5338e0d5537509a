"""Settle what 1.234 and 01/02/2026 mean, from the values around them or not at all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.counts import FormCounts
from bayes_spark.features.parsing.forms import Form, has
from bayes_spark.options.reading import CsvOptions

Spelling = str  # "point" or "comma" for numbers, "dmy" or "mdy" for dates

_EVIDENCE = {
    Form.NUMBER: {"point": Form.POINT, "comma": Form.COMMA},
    Form.DATE: {"dmy": Form.DAY_FIRST, "mdy": Form.MONTH_FIRST},
}
_UNSURE = {
    Form.NUMBER: (Form.UNSURE_POINT, Form.UNSURE_COMMA),
    Form.DATE: (Form.UNSURE_SLASHES, Form.UNSURE_DOTS),
}
QUESTIONS = {
    Form.NUMBER: "whose mark may stand before decimals or between thousands. "
    "Pass --decimal point or --decimal comma.",
    Form.DATE: "which may have the day or the month first. "
    "Pass --date-order dmy or --date-order mdy.",
}
_NOTICES = {
    "comma": "Numbers have a decimal comma",
    "thousands": "Commas in numbers separate thousands",
    "dmy": "Dates have the day first",
    "mdy": "Dates have the month first",
}


def ruled_out(options: CsvOptions) -> dict[Form, tuple[Form, str]]:
    """For numbers and for dates, the form that contradicts an option, and that option."""
    given = {
        Form.NUMBER: ("--decimal", options.decimal),
        Form.DATE: ("--date-order", options.date_order),
    }
    return {
        form: (sign, f"{flag} {chosen}")
        for form, (flag, chosen) in given.items()
        for spelling, sign in _EVIDENCE[form].items()
        if chosen and spelling != chosen
    }


def settle_spellings(
    counts: Mapping[tuple[str, str], FormCounts],
    forms: Mapping[str, Form],
    names: Mapping[str, str],
    options: CsvOptions,
    notices: list[str],
) -> dict[str, dict[str, Spelling]]:
    """For each column of numbers or dates in `forms`, its spelling under each separator."""
    typed = {at: forms[at[1]] for at in counts if forms.get(at[1]) in _EVIDENCE}
    shown = {at: _shown(counts[at], form) for at, form in typed.items()}
    nearby: dict[tuple[str, Form], set[Spelling]] = defaultdict(set)
    for (separator, key), form in typed.items():
        nearby[separator, form] |= shown[separator, key]

    spellings: dict[str, dict[str, Spelling]] = defaultdict(dict)
    noted = defaultdict(list)
    for (separator, key), form in typed.items():
        found, own = counts[separator, key], shown[separator, key]
        given = options.decimal if form is Form.NUMBER else options.date_order
        spelling = given or _settle(found, form, separator, own, nearby[separator, form])
        if spelling is None:
            raise BayesError(f'Column "{names[key]}" holds {found.unsure}, {QUESTIONS[form]}')
        spellings[key][separator] = spelling
        if not given and (own or found.count(*_UNSURE[form])):
            grouped = spelling == "point" and found.count(Form.UNSURE_COMMA)
            noted["thousands" if grouped else spelling].append(f'"{names[key]}"')
    notices += [
        f"{_NOTICES[note]} in {', '.join(columns[:5])}{' and others' * (len(columns) > 5)}."
        for note, columns in noted.items()
        if note in _NOTICES
    ]
    return spellings


def convention_of(
    name: str, found: FormCounts, form: Form, others: Iterable[FormCounts], given: Spelling | None
) -> Spelling | None:
    """For text outside a CSV file, as in a comma-separated one. None where any will do."""
    if not found.count(*_EVIDENCE[form].values(), *_UNSURE[form]):
        return given
    nearby = set().union(*(_shown(other, form) for other in others))
    if chosen := given or _settle(found, form, ",", _shown(found, form), nearby):
        return chosen
    raise BayesError(f'Column "{name}" holds {found.unsure}, {QUESTIONS[form]}')


def unsettled(flags: np.ndarray, form: Form, chosen: Spelling | None) -> np.ndarray:
    """The fields that have two readings, if nothing chooses one or other fields defy the choice."""
    usual = chosen or next(iter(_EVIDENCE[form]))
    if has(flags, *(sign for each, sign in _EVIDENCE[form].items() if each != usual)).any():
        return has(flags, *_UNSURE[form])
    return has(flags, Form.UNSURE_COMMA if form is Form.NUMBER else Form.UNSURE_SLASHES) & (
        not chosen
    )


def _shown(found: FormCounts, form: Form) -> set[Spelling]:
    return {spelling for spelling, sign in _EVIDENCE[form].items() if found.count(sign)}


def _settle(
    found: FormCounts, form: Form, separator: str, own: set[Spelling], nearby: set[Spelling]
) -> Spelling | None:
    """Go by the column's other values, then by the other columns, then by firm custom."""
    if len(own) == 1:
        return min(own)
    if not found.count(*_UNSURE[form]):
        return next(iter(_EVIDENCE[form]))  # every value has one reading, so either will do
    if own:
        return None
    if form is Form.DATE:
        custom = None if found.count(Form.UNSURE_SLASHES) else "dmy"
    elif separator == "," or (separator != ";" and not found.count(Form.UNSURE_COMMA)):
        custom = "point"
    else:
        custom = None
    if len(nearby) != 1:
        return None if nearby else custom
    # A comma-separated 1.234 is too likely a plain decimal for a neighbour to overrule it.
    contested = separator == "," and nearby == {"comma"} and found.count(Form.UNSURE_POINT)
    return None if contested else min(nearby)

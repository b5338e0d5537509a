"""What text spells, and in which notation: one decision, for a CSV file as for any other input.

It rests on the forms of all of a column's values. What 1.234 and 01/02/2026 mean is settled by the
values around them, by the model, or not at all.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import pyarrow as pa

from bayes_spark.errors import BayesError
from bayes_spark.features.parsing.conventions import (
    EVIDENCE,
    FORM_OF,
    QUESTIONS,
    UNSURE,
    convention,
    fractions,
    ruled_out,
)
from bayes_spark.features.parsing.counts import FormCounts, are_names, infer_kind
from bayes_spark.features.parsing.forms import Form
from bayes_spark.features.schema import Kind, Notation
from bayes_spark.network.columns import categories_for

#: What the options ask of a column. Of "names", 1.1 and 1.10 are two; "mixed" may hold words too.
Asked = Literal["", "numbers", "names", "mixed", "text"]


def kind_for(
    found: FormCounts, asked: Asked, given: Notation, states: pa.Array | None = None
) -> Kind:
    """Any numbers are "integer" until their notation is known. A network may declare `states`."""
    if asked == "numbers" and not found.count(Form.DATE):
        return "integer"
    are_labels = asked == "names" and found.count(Form.NUMBER) and are_names(found.styles)
    is_mixed = asked in ("names", "mixed")
    if asked == "text" or are_labels or (is_mixed and found.count(*ruled_out(given))):
        return "string"
    kind = infer_kind(found, is_mixed)
    if states is None:
        return kind
    if kind == "integer" and found.count(fractions("point"), fractions("comma")):
        kind = "float"
    try:
        categories_for("", kind, states.to_pylist())
    except BayesError:
        return "string"
    return kind


@dataclass(frozen=True)
class Written:
    """Columns of text from one source, which are taken to share their conventions.

    `stored` is how a model has had them written. Text outside a file counts as comma-separated.
    """

    forms: Mapping[str, FormCounts]
    stored: Mapping[str, Notation] = field(default_factory=dict)
    separator: str = ","

    def read(self, name: str, kind: Kind, given: Notation) -> tuple[Kind, Notation]:
        """The column's exact kind and its notation. What the options have `given` stands."""
        found, form = self.forms[name], FORM_OF.get(kind)
        notation = replace(given, decimal=None, date_order=None)
        if form is Form.DATE:
            return kind, replace(notation, date_order=given.date_order or self._settle(name, form))
        if form is not Form.NUMBER:
            return kind, notation
        decimal = given.decimal or self._settle(name, form)
        kind = "float" if found.count(fractions(decimal)) else kind
        return kind, replace(notation, decimal=decimal, unit=self._unit(name))

    def _unit(self, name: str) -> str:
        found = self.forms[name]
        if unit := self.stored.get(name, Notation()).unit:
            return unit
        if len(units := found.units) > 1:
            raise BayesError(
                f'Column "{name}" mixes currencies or units: {" and ".join(units)}. '
                "Convert its amounts to one, or put the unit in a column of its own."
            )
        return "" if units == ["%"] and found.count(Form.BARE) else "".join(units)

    def _settle(self, name: str, form: Form) -> str | None:
        """Go by the column's other values, by a change in the other columns, by the model, and
        then by the other columns or firm custom. None is where any convention will do."""
        found, own = self.forms[name], self._shown(name, form)
        nearby, changed = self._nearby[form]
        if len(own) == 1:
            return min(own)
        if not found.count(*UNSURE[form]):
            # Whole numbers now may have thousands later.
            return min(nearby) if form is Form.NUMBER and len(nearby) == 1 else None
        if not own and not changed and (before := self._before(name, form)):
            return before
        if chosen := None if own else self._by_others(found, form, nearby):
            return chosen
        raise BayesError(f'Column "{name}" holds {found.unsure}, {QUESTIONS[form]}')

    def _by_others(self, found: FormCounts, form: Form, nearby: set[str]) -> str | None:
        if nearby:
            # A comma-separated 1.234 is too likely a plain decimal for a neighbour to overrule it.
            is_plain = self.separator == "," and found.count(Form.UNSURE_POINT)
            return None if len(nearby) > 1 or (is_plain and "comma" in nearby) else min(nearby)
        if form is Form.DATE:
            return None if found.count(Form.UNSURE_SLASHES) else "dmy"
        has_commas = self.separator == ";" or found.count(Form.UNSURE_COMMA)
        return "point" if self.separator == "," or not has_commas else None

    @cached_property
    def _nearby(self) -> dict[Form, tuple[set[str], bool]]:
        """The conventions that the columns show, and whether one departs from the model's."""
        found = {}
        for form in EVIDENCE:
            alike = [n for n, own in self.forms.items() if own.count(form) > own.strays(form)]
            shown = {(each, self._before(n, form)) for n in alike for each in self._shown(n, form)}
            changed = any(before not in (None, each) for each, before in shown)
            found[form] = {each for each, _ in shown}, changed
        return found

    def _shown(self, name: str, form: Form) -> set[str]:
        return {each for each, sign in EVIDENCE[form].items() if self.forms[name].count(sign)}

    def _before(self, name: str, form: Form) -> str | None:
        return convention(self.stored.get(name, Notation()), form)

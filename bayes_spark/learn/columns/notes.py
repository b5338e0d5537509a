"""The notes on columns that later steps act on. Models store them, so their words never change."""

from collections.abc import Iterable, Iterator

from bayes_spark.features.schema import Column

EMPTY, CONSTANT = "every value is missing", "constant"
ROW_INDEX = "a saved row index"
ROUNDED = "told apart by their first 15 digits"
#: This one ends with the name of the type.
ITS_TYPE = "its type is "

_ADVICE = {
    ROUNDED: "is a decimal whose values are {}. If some differ only later, cast it to a string.",
    ROW_INDEX: "is {}, and is left out. To use it, name it in --numeric.",
    ITS_TYPE: "is left out: {}. To learn from it, {}.",
}
_FOR_KIND = {"list": "name it in --text or --sequence", "vector": "name it in --text"}


def column_notices(columns: Iterable[Column]) -> Iterator[str]:
    """What to do about each column that is not read as the user may expect."""
    for column in columns:
        way_out = _FOR_KIND.get(column.kind, "cast it to text or a number")
        for note in filter(column.note.startswith, _ADVICE):
            yield f'Column "{column.name}" {_ADVICE[note].format(column.note, way_out)}'

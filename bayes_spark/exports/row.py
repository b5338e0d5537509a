"""The leaves of the tree: a row's numbers, and each feature's code."""

from bayes_spark.exports.expressions import (
    Expr,
    NotExact,
    axis,
    call,
    constant,
    is_missing,
    named,
    vector,
    when,
)
from bayes_spark.features.encoding import Bins, Categories, Feature, Groups


class Row:
    """As `Batch`, but of expressions. `c` is the axis of the classes."""

    def __init__(self, classes: int) -> None:
        self.c = axis("c", classes)
        self._known: dict[object, Expr] = {}

    def number(self, column: str) -> Expr:
        """The column as `Batch.numbers` has it."""
        return self._known.setdefault(column, named("number", Expr("number", "real", data=column)))

    def code(self, feature: Feature) -> Expr:
        if feature not in self._known:
            self._known[feature] = named("code", self.encode(feature))
        return self._known[feature]

    def by_class(self, prefix: str, body: Expr) -> Expr:
        return named(prefix, vector(self.c, body))

    def encode(self, feature: Feature) -> Expr:
        if isinstance(feature, Categories):
            return Expr("category", "int", data=feature)
        if isinstance(feature, Groups):
            return call("least", self.code(feature.categories), feature.size)
        if isinstance(feature, Bins):
            number = self.number(feature.column)
            found = Expr("bin", "int", (number,), feature.cuts) if feature.cuts else constant(1)
            return when(is_missing(number), feature.missing_code, found)
        raise NotExact(f'derives a feature from "{feature.column}" that has no formula')

"""What a winner must keep of the current version, to take its place."""

from collections.abc import Iterator

from bayes_spark.errors import BayesError
from bayes_spark.features.schema import fold
from bayes_spark.features.values import text
from bayes_spark.model.model import Model
from bayes_spark.options.accepting import Guard


def promotion_faults(current: Model, winner: Model) -> Iterator[tuple[Guard, str]]:
    wins, ours, theirs = f"Version {winner.version} wins, but", current.options, winner.options
    if current.positive in winner.classes and winner.positive != current.positive:
        raise BayesError(
            f"{wins} its positive class is not the current version's, "
            f'"{text(current.positive)}", so other rows would be flagged. Nothing was promoted. '
            f"Train it again with --positive {text(current.positive)}, or use `promote`."
        )
    read = set(map(fold, winner.features))
    if winner.recipe:
        links = winner.recipe.only(winner.derived).links
        read |= {fold(column.name) for link in links for column in (link.key, *link.columns)}
    for name in ours.protected:
        if fold(name) in read:
            yield "protected-column", f'{wins} it uses "{name}", which the current one protects.'
    ways = {fold(name): way for name, way in theirs.monotone.items()}
    for name, way in ours.monotone.items():
        if fold(name) in read and ways.get(fold(name)) != way:
            yield "dropped-constraint", f"{wins} it lacks the current --monotone {name}={way}."

"""Options for text and sequence columns."""

from dataclasses import dataclass
from typing import Literal

from bayes_spark.options.declare import option

EventModel = Literal["multinomial", "complement", "bernoulli"]


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    text: tuple[str, ...] = option(
        (), "Columns to read as words: strings, arrays of tokens or MLlib count vectors."
    )
    event_model: EventModel = option("multinomial", "How the words of a text are modelled.")
    word_pairs: bool = option(False, "Also count each pair of adjacent words in a text.")
    sequence: tuple[str, ...] = option(
        (), "Columns whose order matters: arrays of symbols, or strings of characters."
    )
    hidden_states: int | None = option(
        None, "States of each class's hidden Markov model. Default: a Markov chain.", at_least=1
    )

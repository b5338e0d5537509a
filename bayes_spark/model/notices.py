"""What training tells the user. The text is for people, and code goes by the kind."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from bayes_spark.codec import TRANSIENT

#: `finding`: what the learner chose or met. `column`: how one is read. `limit`: what a limit cost.
#: `leak`: a column gives the label away. `weights`: how they count. `ignored`: an idle option.
#: `retrain`: what an update cannot mend.
NoticeKind = Literal["finding", "column", "limit", "leak", "weights", "ignored", "retrain"]


@dataclass(frozen=True)
class Notice:
    """`text` quotes no value, since it is stored and shown. `quoting` is the same with examples,
    for whoever runs the training, and is neither stored nor pickled."""

    kind: NoticeKind
    text: str
    quoting: str = field(default="", compare=False, repr=False, metadata=TRANSIENT)

    def __reduce__(self) -> Any:
        return Notice, (self.kind, self.text)


def quoting(text: str, quote: str, instead: str) -> Notice:
    """A notice about a column, whose `text` may `quote` its values."""
    return Notice("column", text.replace(quote, instead), text)


def notices_of(kind: NoticeKind, texts: Iterable[str]) -> tuple[Notice, ...]:
    return tuple(Notice(kind, text) for text in texts)

"""What training tells the user. The text is for people, and code goes by the kind."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

#: `finding`: what the learner chose or met. `column`: how one is read. `limit`: what a limit cost.
#: `leak`: a column gives the label away. `weights`: how they count. `ignored`: an idle option.
#: `retrain`: what an update cannot mend.
NoticeKind = Literal["finding", "column", "limit", "leak", "weights", "ignored", "retrain"]


@dataclass(frozen=True)
class Notice:
    kind: NoticeKind
    text: str


def notices_of(kind: NoticeKind, texts: Iterable[str]) -> tuple[Notice, ...]:
    return tuple(Notice(kind, text) for text in texts)

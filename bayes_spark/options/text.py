"""Options for text and sequence columns."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    pass

"""The failures that a user can act on, each with its exit status."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class BayesError(Exception):
    """An expected failure. The message names the cause and ends with the next step."""

    exit_status = 2


class GuardError(BayesError):
    """A data-quality guard tripped, and nothing was published."""

    exit_status = 3


class ConflictError(BayesError):
    """Another run published first. Running again is safe."""

    exit_status = 1


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists the first few."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."


def listed(names: Sequence[str], most: int = 5, quote: str = "") -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(quote + name + quote for name in names[:most]) + more

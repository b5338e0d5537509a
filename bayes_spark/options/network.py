"""Options for general Bayesian networks."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    pass

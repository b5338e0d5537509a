"""`Network`: a Bayesian network of named, discrete variables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from bayes_spark.errors import BayesError, suggest
from bayes_spark.features.batch import batch_rows
from bayes_spark.inference import graph
from bayes_spark.inference.cpts import Tables
from bayes_spark.inference.elimination import posterior
from bayes_spark.inference.sampling import estimate, forward_sample
from bayes_spark.limits import MAX_QUERY_STATES
from bayes_spark.network.bif_writer import format_bif
from bayes_spark.network.columns import code_of
from bayes_spark.network.files import read_variables
from bayes_spark.network.variables import (
    DefinitionError,
    Variable,
    declare,
    definitions_of,
    find_name,
)


@dataclass(frozen=True)
class Synthetic:
    """`columns` give each column's variable, and the value of each of that variable's states."""

    tables: Tables
    columns: Mapping[str, tuple[int, pa.Array]]
    seed: int

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, values.type) for name, (_, values) in self.columns.items()])

    def batches(self, rows: range) -> Iterator[pa.RecordBatch]:
        step = batch_rows(len(self.tables.sizes))
        for start in range(0, len(rows), step):
            codes = forward_sample(self.tables, rows[start : start + step], self.seed)
            arrays = [values.take(codes[v] - 1) for v, values in self.columns.values()]
            yield pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    def table(self, rows: range) -> pa.Table:
        return pa.Table.from_batches(self.batches(rows), self.schema)


SAMPLERS = ("likelihood-weighting", "rejection")
Names: TypeAlias = str | Iterable[str]


class Posterior(dict):
    """State to probability; for several targets, a tuple of states to probability.

    A sampled answer also has `standard_errors`, with the same keys, and `effective_samples`.
    """

    standard_errors: dict | None = None
    effective_samples: float | None = None


class Network:
    """A directed acyclic graph of discrete variables, with a probability table for each.

    >>> network = Network({
    ...     "rain": {"states": ["yes", "no"], "table": [0.2, 0.8]},
    ...     "grass": {
    ...         "states": ["wet", "dry"],
    ...         "parents": ["rain"],
    ...         "table": {"yes": [0.9, 0.1], "no": [0.1, 0.9]},
    ...     },
    ... })
    >>> round(network.query("rain", given={"grass": "wet"})["yes"], 3)
    0.692
    """

    def __init__(self, variables: Mapping[str, Mapping[str, Any]]) -> None:
        if isinstance(variables, str | Path):
            raise BayesError(f"To read a file, call Network.read({str(variables)!r}).")
        self._variables = {variable.name: variable for variable in declare(variables)}
        self._positions = {name: i for i, name in enumerate(self._variables)}
        parents, tables = [], []
        for variable in self._variables.values():
            if variable.table is None:
                problem = "it has no table. Give one, or fit it with train --classifier network."
                raise DefinitionError(variable.name, problem)
            parents.append(tuple(map(self._position, variable.parents)))
            tables.append(variable.table)
        self.tables = Tables(tuple(parents), tuple(tables))

    @classmethod
    def read(cls, path: str | Path) -> "Network":
        """Read a BIF file, or a TOML file if the name ends in `.toml`."""
        return network_from(read_variables(path))

    def definitions(self) -> dict[str, dict[str, Any]]:
        """What the constructor takes: change a copy of this to make another network."""
        return definitions_of(self._variables.values())

    def to_bif(self) -> str:
        return format_bif(list(self._variables.values()))

    def write(self, path: str | Path) -> None:
        """Write a BIF file."""
        if str(path).lower().endswith((".toml", ".gz")):
            raise BayesError(f"Networks are written as BIF, and {path} is not. End it in .bif.")
        try:
            Path(path).expanduser().write_text(self.to_bif(), encoding="utf-8")
        except OSError as error:
            raise BayesError(f"Cannot write {path}: {error.strerror}. Check the path.") from None

    @property
    def variables(self) -> list[str]:
        return list(self._variables)

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """[(parent, child), ...]"""
        return [(parent, v.name) for v in self._variables.values() for parent in v.parents]

    def __getitem__(self, name: str) -> Variable:
        """A variable's `states`, `parents` and `table`."""
        found = find_name(name, self._variables)
        if found is None:
            hint = suggest(str(name), self._variables)
            raise BayesError(f'The network has no variable "{name}". {hint}')
        return self._variables[found]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __contains__(self, name: object) -> bool:
        return find_name(name, self._variables) is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self.to_bif() == other.to_bif()

    def __repr__(self) -> str:
        return f"<Network of {len(self._variables)} variables and {len(self.arcs)} arcs>"

    def markov_blanket(self, name: str) -> list[str]:
        """The variables that, once known, leave all others irrelevant to this one."""
        blanket = graph.markov_blanket(self.tables.parents, self._position(name))
        return [other for other, i in self._positions.items() if i in blanket]

    def d_separated(self, first: Names, second: Names, given: Names | None = ()) -> bool:
        """Whether the graph alone makes two variables, or two sets, independent given others."""
        firsts, seconds, known = (
            {self._position(name) for name in ([names] if isinstance(names, str) else names)}
            for names in (first, second, () if given is None else given)
        )
        pairs = product(firsts, seconds)
        return all(graph.d_separated(self.tables.parents, a, b, known) for a, b in pairs)

    def query(
        self,
        target: str | Sequence[str],
        given: Mapping[str, Any] | None = None,
        *,
        samples: int | None = None,
        sampler: str = SAMPLERS[0],
        seed: int = 0,
    ) -> Posterior:
        """The posterior of one variable, or the joint posterior of a list of them.

        It is exact, unless `samples` asks for an estimate. A value of None or NaN is unknown.
        """
        names = [target] if isinstance(target, str) else list(target)
        targets = self._targets(names)
        evidence = self._evidence({} if given is None else given)
        states = [self[name].states for name in names]
        keys = states[0] if isinstance(target, str) else list(product(*states))
        if sampler not in SAMPLERS:
            raise BayesError(f'There is no sampler "{sampler}". {suggest(sampler, SAMPLERS)}')

        def keyed(values: np.ndarray) -> Posterior:
            return Posterior(zip(keys, values.ravel().tolist(), strict=True))

        if samples is None:
            return keyed(self._exact(targets, evidence))
        result = estimate(
            self.tables,
            targets,
            evidence,
            samples=whole_number("samples", samples, least=1),
            seed=whole_number("seed", seed, least=0),
            reject=sampler == "rejection",
        )
        answer = keyed(result.probabilities)
        answer.standard_errors = dict(keyed(result.standard_errors))
        answer.effective_samples = result.effective_samples
        return answer

    def sample(self, rows: int, *, seed: int = 0, start: int = 0) -> pa.Table:
        """Synthetic rows of state names: those from number `start` in the seed's endless table."""
        start = whole_number("start", start, least=0)
        numbers = range(start, start + whole_number("rows", rows, least=0))
        return synthetic_from(self, seed).table(numbers)

    def _position(self, name: str) -> int:
        """A variable's number in `tables`."""
        return self._positions[self[name].name]

    def _targets(self, names: Sequence[str]) -> list[int]:
        targets = [self._position(name) for name in names]
        if not targets or len(set(targets)) < len(targets):
            raise BayesError(f"The targets are {list(names)}. Name at least one, and each once.")
        combinations = prod(self.tables.sizes[v] for v in targets)
        if combinations > MAX_QUERY_STATES:
            raise BayesError(
                f"The targets have {combinations:,} joint states, and the limit is "
                f"{MAX_QUERY_STATES:,}. Ask for fewer, or draw rows with sample."
            )
        return targets

    def _evidence(self, given: Mapping[str, Any]) -> dict[int, int]:
        if not isinstance(given, Mapping):
            raise BayesError(f"`given` is {given!r}. Map each known variable to its state.")
        codes = {self._position(name): code_of(self[name], value) for name, value in given.items()}
        if len(codes) < len(given):
            raise BayesError(f"The evidence names {list(given)}. Name each variable once.")
        return {position: code for position, code in codes.items() if code}

    def _exact(self, targets: Sequence[int], evidence: Mapping[int, int]) -> np.ndarray:
        codes = np.zeros((len(self._variables), 1), np.intp)
        codes[list(evidence), 0] = list(evidence.values())
        probabilities, possible = posterior(self.tables, codes, targets)
        if not possible[0]:
            variables = list(self._variables.values())
            stated = ", ".join(
                f"{variables[v].name}={variables[v].states[code - 1]}"
                for v, code in evidence.items()
            )
            raise BayesError(
                f"The evidence is impossible: the network gives {stated} probability 0. "
                "Correct or remove one of these values."
            )
        return probabilities


def network_from(variables: Iterable[Variable]) -> Network:
    return Network(
        {v.name: {"states": v.states, "parents": v.parents, "table": v.table} for v in variables}
    )


def synthetic_from(network: Network, seed: int) -> Synthetic:
    states = (pa.array(network[name].states, pa.string()) for name in network)
    columns = dict(zip(network, enumerate(states), strict=True))
    return Synthetic(network.tables, columns, whole_number("seed", seed, least=0))


def whole_number(name: str, value: Any, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BayesError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)

"""A hash of a set of rows, by which a retry is told from a correction."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bayes_spark.engine.plan import Request
from bayes_spark.engine.rows import Rows
from bayes_spark.features.hashing import hash_rows, hash_values, mix


@dataclass(frozen=True)
class Fingerprint:
    total: int

    def merge(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint((self.total + other.total) % 2**48)


@dataclass(frozen=True)
class TakeFingerprint(Request[Fingerprint]):
    names: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def measure(self, rows: Rows) -> Fingerprint:
        labels = hash_values(pa.array(map(str, rows.classes), pa.string()))[rows.labels]
        weights = mix(rows.weights_or_ones.astype(np.float32).view(np.uint32).astype(np.uint64))
        hashes = mix(hash_rows(rows.batch, self.names) + labels + weights)
        return Fingerprint(int(hashes.sum()) % 2**48)

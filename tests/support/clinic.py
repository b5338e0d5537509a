"""A made-up network with integer, boolean and string columns, and rows drawn from it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import bayes_spark as bs

TRUTH = bs.Network(
    {
        "age": {"states": [1, 2, 3], "table": [0.5, 0.3, 0.2]},
        "smokes": {"states": [True, False], "table": [0.3, 0.7]},
        "ill": {
            "states": ["yes", "no"],
            "parents": ["age", "smokes"],
            "table": [[p, 1 - p] for p in (0.4, 0.1, 0.6, 0.2, 0.9, 0.4)],
        },
        "cough": {
            "states": ["dry", "wet", "none"],
            "parents": ["ill"],
            "table": [[0.3, 0.6, 0.1], [0.1, 0.1, 0.8]],
        },
        "fever": {"states": ["high", "low"], "parents": ["ill"], "table": [[0.8, 0.2], [0.1, 0.9]]},
    }
)


def sampled(rows, seed=0):
    table = TRUTH.sample(rows, seed=seed)
    return table.cast(
        table.schema.set(0, pa.field("age", pa.int32())).set(1, pa.field("smokes", pa.bool_()))
    )


def blanked(table, name, where):
    return table.set_column(
        table.column_names.index(name), name, pc.if_else(where, None, table[name])
    )


def with_gaps(table, share):
    random = np.random.default_rng(1)
    for name in table.column_names:
        table = blanked(table, name, random.random(len(table)) < share)
    return table

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from measuring import measure_in_parts

from bayes_spark.engine.rows import Rows
from bayes_spark.features.encoding import Bins
from bayes_spark.stats.counts import CountFamilies
from bayes_spark.stats.kernel import count_each, count_families

SIZES = [2, 2, 3, 5, 2, 7, 40, 300, 4]


@pytest.mark.parametrize(("rows", "weighted"), [(50, False), (60_000, False), (60_000, True)])
def test_packed_counts_equal_plain_counting(rows, weighted):
    rng = np.random.default_rng(rows)
    codes = [rng.integers(0, size + 1, rows) for size in SIZES]
    labels, weights = rng.integers(0, 3, rows), rng.random(rows) if weighted else np.ones(rows)
    columns = {f"x{i}": pa.array(c, mask=c == 0) for i, c in enumerate(codes)}
    table = pa.table(columns | {"y": labels, "w": weights})
    features = tuple(Bins(f"x{i}", tuple(np.arange(1, size) + 0.5)) for i, size in enumerate(SIZES))
    families = (*combinations(range(len(SIZES)), 2), (3,), (5, 0, 2))

    request = CountFamilies(features, families)
    counts = measure_in_parts(request, table, [1, 20], weight="w" if weighted else None)

    for family in (*families, (7, 1), (0, 2, 5)):
        expected = np.zeros((3, *(SIZES[i] + 1 for i in family)))
        np.add.at(expected, (labels, *(codes[i] for i in family)), weights)
        np.testing.assert_allclose(counts[family], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "families",
    [
        [(0, 1)],
        [(1, 0), (4, 2), (8, 3)],
        [(hub, i) for hub in (0, 1) for i in range(hub + 1, len(SIZES))],
    ],
)
def test_some_pairs_and_each_feature_equal_plain_counting(families):
    rng, sizes = np.random.default_rng(0), [size + 1 for size in SIZES]
    codes = [rng.integers(0, size, 60_000).astype(np.min_scalar_type(size)) for size in sizes]
    rows = Rows(None, (0, 1, 2), rng.integers(0, 3, 60_000), None)

    def plainly(*family):
        table = np.zeros((3, *(sizes[i] for i in family)))
        np.add.at(table, (rows.labels, *(codes[i] for i in family)), 1)
        return table.reshape(3, -1)

    expected = np.hstack([plainly(*family) for family in families])
    np.testing.assert_array_equal(count_families(rows, codes, sizes, families), expected)
    alone = dict(count_each(rows, codes, sizes))
    for i in range(len(sizes)):
        np.testing.assert_array_equal(alone[i], plainly(i))

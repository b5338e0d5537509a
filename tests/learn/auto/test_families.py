import numpy as np
import pyarrow as pa
import pytest

from bayes_spark.engine.rows import Rows
from bayes_spark.features.batch import Batch, Binding
from bayes_spark.features.encoding import Bins
from bayes_spark.features.schema import Schema
from bayes_spark.learn.auto.families import FamilyTable
from bayes_spark.learn.weighting.sample import FittingSample

SHARP, BLURRED = Bins("a", (-0.5, 0.5)), Bins("b", (-1.0, -0.5, 0.0, 0.5, 1.0))
THIRD = Bins("c", (0.0,), missing_is_value=True)


@pytest.mark.parametrize(
    "features", [[SHARP], [BLURRED], [SHARP, BLURRED], [BLURRED, THIRD, SHARP]], ids=len
)
def test_a_held_out_term_is_that_of_the_table_without_the_row(features):
    rng, size = np.random.default_rng(0), 600
    labels, weights = rng.integers(0, 3, size), rng.uniform(0.5, 2, size).astype(np.float32)
    records = pa.RecordBatch.from_pydict(
        {name: pa.array(rng.normal(labels - 1), mask=rng.random(size) < 0.1) for name in "abc"}
    )
    batch = Batch(records, Binding.of(Schema(records.schema)))
    tuning = FittingSample(
        Rows(batch, (0, 1, 2), labels, weights), None, None, None, weights, None, None
    )
    codes = [batch.codes(feature) for feature in features]
    counts = np.zeros((3, *(feature.size + 1 for feature in features)))
    np.add.at(counts, (labels, *codes), weights)

    table = FamilyTable.of(features, counts, 1.0)
    held_out = table.held_out(tuning)
    errors, leaks = [], []
    for row in range(60):
        cell, rest = tuple(code[row] for code in codes), counts.copy()
        rest[(labels[row], *cell)] -= weights[row]
        expected = FamilyTable.of(features, rest, 1.0).evidence()[(slice(None), *cell)]
        errors.append(np.ptp(held_out[:, row] - expected))
        leaks.append(np.ptp(table.evidence()[(slice(None), *cell)] - expected))
    # Only the shares of the whole table, which one row hardly moves, still include the row.
    assert max(errors) < 0.015
    assert max(leaks) > 4 * max(errors)

import numpy as np
import pyarrow as pa
import pytest

import bayes_spark as bs


@pytest.mark.parametrize("complete_rows", [0, 6])
def test_arcs_are_found_though_hardly_a_row_is_complete(complete_rows):
    rng, rows = np.random.default_rng(0), np.arange(900)
    a = rng.random(900) < 0.5
    b = a ^ (rng.random(900) < 0.1)
    columns = {"a": a, "b": b, "c": b ^ (rng.random(900) < 0.1)}
    blanked = {
        name: pa.array(values, mask=(rows % 3 == i) & (rows >= complete_rows))
        for i, (name, values) in enumerate(columns.items())
    }
    models = [bs.train(pa.table(t), classifier="network", missing="em") for t in (blanked, columns)]
    found, twin = (bs.query(model=model, target="a", given={"b": True}) for model in models)
    assert found == pytest.approx(twin, abs=0.05)

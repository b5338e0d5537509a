"""Synthetic rows from a network or a model."""

import os
from typing import Any

from bayes_spark.api.models import Address
from bayes_spark.api.networks import Source, either
from bayes_spark.network.convert import synthetic_of
from bayes_spark.options.declare import build, takes
from bayes_spark.options.network import Sampling
from bayes_spark.spark.failures import plain_errors
from bayes_spark.spark.session import quiet_pyspark, session
from bayes_spark.storage.files import redacted


@takes(Sampling)
def sample(
    network: Source | None = None,
    *,
    model: Source | None = None,
    output: Address | None = None,
    **options: Any,
) -> Any:
    """Draw rows. The options are those of `bayes-spark sample`.

    With `output`, Spark writes them to that new place and the run's summary is returned.
    Otherwise the same rows are made in process, and returned as a pyarrow.Table.
    """
    sampling, source = build(Sampling, options), either(network, model)
    seed = sampling.seed
    synthetic = synthetic_of(source, seed)
    if output is None:
        return synthetic.table(range(sampling.rows))

    from bayes_spark.spark.progress import progress
    from bayes_spark.spark.sampling import synthetic_frame
    from bayes_spark.spark.write.outputs import write_new_table

    with plain_errors(), quiet_pyspark():
        spark = session()
        frame = synthetic_frame(spark, synthetic, sampling.rows, sampling.tasks)
        with progress(spark, "Sampling"):
            write_new_table(frame, os.fspath(output), sampling.output_format)
    return {
        "rows": sampling.rows,
        "columns": synthetic.schema.names,
        "seed": seed,
        "output": redacted(os.fspath(output)),
    }

"""Synthetic rows from a network or a model, and the tutorial's table."""

import os
from typing import Any

from bayes_spark.api.models import Address
from bayes_spark.api.networks import Source, either
from bayes_spark.api.simulated import payments, write_simulated
from bayes_spark.errors import BayesError
from bayes_spark.network.convert import synthetic_of
from bayes_spark.network.network import Synthetic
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
    """Simulate rows. The options are those of `bayes-spark sample`.

    With `output`, they are written to that new place and the run's summary is returned.
    Otherwise the same rows are made in process, and returned as a pyarrow.Table.
    """
    sampling = build(Sampling, options)
    given = {name for name, value in options.items() if value is not None}
    if sampling.example:
        if (network, model) != (None, None) or given & {"rows", "tasks", "output_format"}:
            raise BayesError("--example takes only --days, --seed and --output.")
        table = payments(sampling.days, sampling.seed)
        if output is None:
            return table
        write_simulated(table, os.fspath(output))
        rows, columns = len(table), table.column_names
    elif "days" in given:
        raise BayesError("--days is for --example. For a network, give --rows.")
    else:
        synthetic = synthetic_of(either(network, model), sampling.seed)
        if output is None:
            return synthetic.table(range(sampling.rows))
        _write_with_spark(synthetic, sampling, os.fspath(output))
        rows, columns = sampling.rows, synthetic.schema.names
    place = redacted(os.fspath(output))
    return {"rows": rows, "columns": columns, "seed": sampling.seed, "output": place}


def _write_with_spark(synthetic: Synthetic, sampling: Sampling, output: str) -> None:
    from bayes_spark.spark.progress import progress
    from bayes_spark.spark.sampling import synthetic_frame
    from bayes_spark.spark.write.outputs import write_new_table

    with plain_errors(), quiet_pyspark():
        spark = session()
        frame = synthetic_frame(spark, synthetic, sampling.rows, sampling.tasks)
        with progress(spark, "Sampling"):
            write_new_table(frame, output, sampling.output_format)

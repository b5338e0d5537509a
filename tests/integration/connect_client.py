"""A night's work from a Spark Connect client, which cannot share a process with a JVM.

Usage: connect_client.py URL BUNDLE INPUT FOLDER. Prints what it found as JSON.
"""

import json
import sys

from pyspark.sql import SparkSession

import bayes_spark as bs
from tests.integration.cases import DAY_1, DAY_2, TRAINING, rows_of
from tests.support.reading import read

url, bundle, table, folder = sys.argv[1:]
spark = SparkSession.builder.remote(url).getOrCreate()
spark.addArtifact(bundle, pyfile=True)
frame = spark.read.parquet(table)

store = "s3a://lake/connect/model"
trained = bs.train(frame, **TRAINING, update_by=["dt"], where=f"dt <= '{DAY_2}'")
bs.save(trained, store)
updated = bs.update(store, table, partition={"dt": "2026-01-03"})

outputs = {
    f"{folder}/parquet": "parquet",
    f"{folder}/delta": "delta",
    f"{folder}/iceberg": "iceberg",
    "s3a://lake/connect/scores": "parquet",
}
for output, format in outputs.items():
    for _ in range(2):
        bs.score(store, table, output=output, output_format=format, partition={"dt": DAY_1})

try:
    bs.train(frame, **TRAINING, where="agee > 1")
except bs.BayesError as error:
    mistake = str(error)

spark.sql("CREATE TABLE ice.db.remote USING iceberg AS SELECT 1 AS id, 'old' AS a")
seen = [read("table:ice.db.remote").tuples]
spark.sql("ALTER TABLE ice.db.remote DROP COLUMN a")
spark.sql("ALTER TABLE ice.db.remote ADD COLUMN a STRING")
seen.append(read("table:ice.db.remote").tuples)

found = {
    "altered": seen,
    "has_jvm": hasattr(spark, "_jvm"),
    "versions": [trained.version, updated.version],
    "lazy": rows_of(bs.score(updated, frame, partition={"dt": DAY_1})),
    "outputs": outputs,
    "accuracy": bs.evaluate(updated, frame).accuracy,
    "snapshot": bs.train(f"{folder}/delta", **TRAINING, features=["plan"]).trained_on["snapshot"],
    "mistake": mistake,
    "filtered": [
        (found.trained_on["source"], found.version)
        for found in (
            bs.train(table, **TRAINING, where="age > 30", reader=reader)
            for reader in ("auto", "bytes")
        )
    ],
}
print(json.dumps(found))

"""Evidence, reasons and their wording.

The package is not named `explain`, because importing it would hide `bayes_spark.explain`.
"""

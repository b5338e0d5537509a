"""spark-submit --py-files bayes_spark.zip jobs/update.py, with the flags of `bayes-spark update`."""

from bayes_spark.cli.main import main

if __name__ == "__main__":
    main("update")

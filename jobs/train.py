"""spark-submit --py-files bayes_spark.zip jobs/train.py, with the flags of `bayes-spark train`."""

from bayes_spark.cli.main import main

if __name__ == "__main__":
    main("train")

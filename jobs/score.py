"""spark-submit --py-files bayes_spark.zip jobs/score.py, with the flags of `bayes-spark score`."""

from bayes_spark.cli.main import main

if __name__ == "__main__":
    main("score")

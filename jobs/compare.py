"""spark-submit --py-files bayes_spark.zip jobs/compare.py FLAGS"""

from bayes_spark.cli.main import main

if __name__ == "__main__":
    main("compare")

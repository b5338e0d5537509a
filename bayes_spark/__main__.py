from bayes_spark.cli.main import main

main()

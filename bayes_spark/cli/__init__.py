"""The `bayes-spark` command."""

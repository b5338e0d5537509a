"""The scan plan, and Parquet, ORC and CSV to and from Arrow."""

"""Stages scores with Spark, for files and for tables."""

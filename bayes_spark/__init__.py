"""Bayesian classification for data lakes, on Apache Spark."""

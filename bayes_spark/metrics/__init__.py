"""Mergeable measures of a model and of the rows that it meets."""

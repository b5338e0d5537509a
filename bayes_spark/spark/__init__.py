"""Spark schedules the work; Arrow and NumPy do it."""

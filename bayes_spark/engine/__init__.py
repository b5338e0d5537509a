"""Requests for statistics, the plans that make them, and the in-process runner."""

"""Learners: plans that ask for statistics and return a model's blocks."""

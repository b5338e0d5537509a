"""Graphs, exact inference and sampling, on arrays of state codes."""

"""Bayesian networks with named variables: definition, files, queries and structure search."""

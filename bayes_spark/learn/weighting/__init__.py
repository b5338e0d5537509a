"""Weights on terms, fitted for conditional likelihood on a sample."""

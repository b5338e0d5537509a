"""Weights on the evidence of a model, fitted on rows that it has not learned."""

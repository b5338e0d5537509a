"""Folds, cross-validation and the comparison of classifiers."""

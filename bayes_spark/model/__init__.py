"""A model is a prior plus blocks of terms. This package holds it, and its file format."""

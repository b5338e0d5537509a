"""Measurements beside peers. Run them with scripts/bench, on a quiet machine."""

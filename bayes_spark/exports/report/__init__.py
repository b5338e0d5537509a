"""The evidence report: one HTML file that needs no network."""

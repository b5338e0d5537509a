"""Catalog tables, and the Delta Lake and Iceberg connectors."""

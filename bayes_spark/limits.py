"""Limits, set well above ordinary use. docs/limits.md lists them, and those of networks."""

#: Columns that one model reads, and columns of a CSV file.
MAX_COLUMNS = 10_000
MAX_FIELD_BYTES = 2**24
MAX_CLASSES = 1_000
#: Classes times distinct values, while one column is being counted.
MAX_COLUMN_CELLS = 100_000_000
#: Values of one column that have a group of their own in pairs; the rest share one more.
MAX_OWN_GROUPS = 63
#: The pair budget. Past either figure, only the most informative columns may be parents.
MAX_PAIRS = 20_000
MAX_PAIR_CELLS = 16_000_000
#: A config or cost file.
MAX_TOML_BYTES = 2**22

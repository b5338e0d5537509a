"""Limits, set well above ordinary use. docs/limits.md lists them."""

#: Columns that one model reads, and columns of a CSV file.
MAX_COLUMNS = 10_000
MAX_FIELD_BYTES = 2**24
MAX_CLASSES = 1_000
#: Classes times distinct values, while one column is being counted.
MAX_COLUMN_CELLS = 100_000_000
#: Values of one column that have a group of their own in pairs; the rest share one more.
MAX_OWN_GROUPS = 63
#: A value with fewer rows is rare: it may be one person's, so nothing made for reading names it.
RARE_ROWS = 10
#: The pair budget. Past either figure, only the most informative columns may be parents.
MAX_PAIRS = 20_000
MAX_PAIR_CELLS = 16_000_000
#: A config or cost file.
MAX_TOML_BYTES = 2**22

#: Gaussian columns under a full or tied covariance.
MAX_CORRELATED_COLUMNS = 1_000
#: Combinations of values in a joint table, and those times the classes or times the columns.
MAX_COMBINATIONS = 1_000_000
MAX_COMBINATION_CELLS = 32_000_000
MAX_HIDDEN_STATES = 256
#: The tables of one sequence column, over all classes. Past it, only the commonest symbols stay.
MAX_SEQUENCE_CELLS = 2**22

#: Groups of `evaluate --by`.
MAX_EVALUATED_GROUPS = 1_000
MAX_FOLDS = 100
#: Values of `--time-column`.
MAX_PERIODS = 20_000

MAX_NETWORK_BYTES = 64 * 2**20
#: One table of a network. NumPy 1 allows an array 32 axes.
MAX_TABLE_ENTRIES = 10_000_000
MAX_TABLE_PARENTS = 24
#: Variables whose structure is learned: each round counts about the square of this many families.
MAX_LEARNED_VARIABLES = 300
#: Joint states of a query's targets.
MAX_QUERY_STATES = 1_000_000
#: Table entries that exact inference may use for one row: under a second and under a gigabyte.
MAX_INFERENCE_ENTRIES = 50_000_000

#: What an exported query may hold.
MAX_SQL_CORRELATED_COLUMNS = 64
MAX_SQL_COMBINATIONS = 4096

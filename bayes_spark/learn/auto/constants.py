"""Every statistical constant of `auto`. `scripts/bench accuracy --part ablation` varies them."""

import numpy as np

# The prior of a cell.
#: The variances that the marginal likelihood chooses among. Candidates are judged on every other.
VARIANCES = np.geomspace(1e-4, 9, 16)
#: A cell's prior is Student's t with this freedom, so that a few cells may stand far out.
FREEDOM = 3.0
#: The variances of the constant, and of the weight of another model's evidence.
CONSTANT_VARIANCE, WEIGHT_VARIANCE = 100.0, 0.25
#: How far the evidence discounts what single rows say of a cell's spread, which is nothing.
SANDWICH = 1.0

# The search.
#: The log Bayes factor that admits a table of one view, one of several, and one in an update.
LEAST_ALONE, LEAST_JOINT, LEAST_IN_UPDATE = 0.7, 3.0, 10.0
#: A table whose evidence has fallen below this is removed.
LEAST_KEPT = 0.1
MOST_VIEWS, MOST_TABLES = 5, 200
#: Where the driver holds so many rows for each cell, one pass over the others is enough.
ROWS_A_CELL = 20
#: Passes over all tables: at the start, and before and after the idle ones are removed.
SWEEPS = 4

# The views of a number.
ROWS_A_BIN, MOST_BINS = 200, 4096
#: At most so many bins are cut where the class changes.
SUPERVISED_BINS = 8
#: A normal score has steps of this size.
SCORE_STEP = 1 / 8
#: Missing is a value of its own past this share of the rows.
OFTEN_MISSING = 0.1

# Time.
#: The correlations of a cell's values in consecutive spells, among which the marginal likelihood
#: chooses. Candidates are judged on the first, and on none.
PERSISTENCES = (0.9, 0.01, 0.6, 0.98)
#: The memories of the level's parts, in spells, of which it has those up to `LONGEST` histories.
MEMORIES, LONGEST = np.array([0.01, 2, 8, 32, 128, 512, 2048]), 16
#: A part's variance has a log-normal prior with this median, and this deviation of its log.
PART_VARIANCE = 0.01, 2.5
#: In judging how fast things change, a spell counts half after this share of the history.
RECENT = 0.2
#: Spells come in lengths four times apart, down to this share of the history and so many rows.
#: What changes much faster than the horizon cannot be forecast, and is better left as noise.
SHORTEST_SPELL, ROWS_A_SPELL = 2**-6, 120
#: A number whose rank has this correlation with the time's is only another clock.
CLOCK = 0.98
#: The month is offered once the history has so many days, and so has about every month twice.
SEASON_DAYS = 700
#: The forecast is for the rows of the coming stretch of time, as a share of the history.
HORIZON = 0.04
#: Those rows are so many spells later still than the latest rows that are known.
LAG = 0.3
#: The forecast's variance tempers the log odds as if it were this many times as large, since real
#: changes have heavier tails than the normal.
TEMPER = 3.0
#: The shift that keeps the mean score is measured under these tempers, and interpolated.
TEMPERS = (0.25, 0.5, 0.75, 1.0)

# Other models' evidence.
#: Naive Bayes is offered up to so many rows; past them its counts add nothing to the tables.
COUNTED_ROWS = 2**14
#: The forms of the linear and the quadratic discriminant.
DISCRIMINANTS = ((1.0, 100.0), (0.0, 6.0))
#: Past `COUNTED_ROWS`, or with two classes, where they rule out a scorecard, they are kept only if
#: they remove this share of the loss that the tables leave.
DISCRIMINANT_GAIN = 0.02

# Sums in place of rows.
#: Tables overlap by at most this share, and by half of it in a cell that has so many stand-in rows.
OVERLAP, OVERLAP_ROWS = 0.95, 3.0

# Intervals.
#: Tables that were never found add the doubt of so many cells that each hold every row.
OMITTED_DOUBT = 5.0

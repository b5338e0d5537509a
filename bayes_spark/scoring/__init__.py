"""From terms to the posterior, decisions and score columns."""
